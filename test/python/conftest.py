"""Fixtures that find the built tools and run programs through them.

The tools are taken from build/bin, or from the folder that MDHC_BIN_DIR names.
"""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("MDHC_BIN_DIR", ROOT / "build" / "bin")).resolve()

# The package under test is the one built beside the tools.
sys.path.insert(0, str(BIN_DIR.parent / "python"))


def pytest_addoption(parser):
    group = parser.getgroup("property", "random homomorphisms (test_property.py)")
    group.addoption("--draws", type=int, help="how many to draw")
    group.addoption("--seed", type=int, default=0, help="the first draw's seed")
    parser.addoption("--every-kernel", action="store_true", help="build each C kernel's source")
    group.addoption("--shard", default="1/1", metavar="K/N", help="run only the K-th of N shares")


def pytest_runtest_setup(item):
    # On x86-64, `make test` has installed a runtime, and its absence is a failure.
    if "opencl" in item.nodeid and platform.machine() != "x86_64":
        probe = [BIN_DIR / "mdhc", "targets", "opencl"]
        if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
            pytest.skip("no OpenCL device takes SPIR-V")


@pytest.fixture(scope="session", autouse=True)
def session_cache_dir(tmp_path_factory):
    """Keeps every test and fixture away from the user's cache, and from measured rates."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MDHC_CACHE_DIR", str(folder))
        patch.setenv("MDHC_CALIBRATE", "0")
        patch.setenv("MDHC_VALIDATE_SPIRV", "1")
        patch.delenv("MDHC_CACHE_CODE", raising=False)
        yield folder


@pytest.fixture(autouse=True)
def cache_dir(session_cache_dir, monkeypatch):
    """This test's own MDHC_CACHE_DIR, which starts empty."""
    folder = tempfile.mkdtemp(dir=session_cache_dir)
    monkeypatch.setenv("MDHC_CACHE_DIR", folder)
    return Path(folder)


@pytest.fixture(scope="session")
def root():
    """The top of the source tree."""
    return ROOT


@pytest.fixture(scope="session")
def bin_dir():
    """The folder that holds mdhc and mdh-opt."""
    if not (BIN_DIR / "mdhc").exists():
        pytest.fail(f"{BIN_DIR / 'mdhc'} is not built; run `make build` or set MDHC_BIN_DIR")
    return BIN_DIR


@pytest.fixture(scope="session")
def cli(bin_dir):
    """cli(*arguments, status=0) runs mdhc, checks its exit status and returns the process.

    `under` is a command to run it with. A preexec_fn is not safe beside the frameworks' threads.
    """

    def invoke(*arguments, status=0, under=(), **options):
        options = {"text": True, "timeout": 300, **options}
        command = [*under, bin_dir / "mdhc", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, check=False, **options)
        assert done.returncode == status, done.stderr
        return done

    return invoke


@pytest.fixture
def run_mlir(cli, tmp_path):
    """run_mlir(program, *arrays, flags=(), results=1) returns the list of what `mdhc run` gives.

    `program` is MLIR text or a Path.
    """

    def run(program, *arrays, flags=(), results=1):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        if not isinstance(program, Path):
            (folder / "program.mlir").write_text(program)
            program = folder / "program.mlir"
        arguments = ["run", program, *flags]
        for index, array in enumerate(arrays):
            np.save(folder / f"in{index}.npy", array)
            arguments += ["--input", folder / f"in{index}.npy"]
        outputs = [folder / f"out{index}.npy" for index in range(results)]
        for output in outputs:
            arguments += ["--output", output]
        cli(*arguments)
        loaded = map(np.load, outputs)
        return [a.view(ml_dtypes.bfloat16) if a.dtype.kind == "V" else a for a in loaded]

    return run
