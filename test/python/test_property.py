"""Any legal mapping of any homomorphism gives the reference's answer, and that is NumPy's.

    pytest test/python/test_property.py --draws 2000 --seed 0 --shard 1/2

A seed fixes the op, its data and the options that it is compiled with.
"""

import random
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from random_homs import draw, write_function
from random_homs.values import DTYPES
from sources import KINDS, Built

DEFAULT_DRAWS = {"test_reference": 100, "test_mappings": 30, "test_devices": 20, "test_sources": 6}
# The reference runs this many ops in one function, to start fewer processes.
BATCH = 10
REFERENCE = ["--target", "reference"]


def pytest_generate_tests(metafunc):
    option = metafunc.config.option
    end = option.seed + (option.draws or DEFAULT_DRAWS[metafunc.function.__name__])
    batches = [range(first, min(first + BATCH, end)) for first in range(option.seed, end, BATCH)]
    shard, shards = map(int, option.shard.split("/"))
    metafunc.parametrize("seeds", batches[shard - 1 :: shards], ids=lambda r: f"{r[0]}-{r[-1]}")


def draw_options(seed):
    choose = random.Random(seed).choice
    options = ["--schedule", choose([f"random:{seed}"] * 16 + ["model"] * 3 + ["naive"])]
    options += ["--threads", choose("12233347")]
    if " avx2 " in Path("/proc/cpuinfo").read_text():
        options += ["--target", choose(["cpu", "cpu", "x86-64-v3"])]
    return options


def draw_device_options(seed, target):
    schedule = random.Random(seed).choice([f"random:{seed}"] * 16 + ["model"] * 4)
    return ["--schedule", schedule, "--target", target]


class Fault(Exception):
    """What went wrong, and how to see it again."""


@pytest.fixture
def check(bin_dir, tmp_path_factory, monkeypatch):
    """check(draws, options, expected) runs `draws` as one function, and returns its results."""
    monkeypatch.setenv("MDHC_CACHE_CODE", "0")

    def run(draws, options, expected):
        folder = tmp_path_factory.mktemp(f"seed{draws[0].seed}_")
        program = write_function(draws)
        (folder / "program.mlir").write_text(program)
        command = [str(bin_dir / "mdhc"), "run", "program.mlir", *options]
        for n, argument in enumerate(a for each in draws for a in each.arguments):
            np.save(folder / f"in{n}.npy", argument.data.astype(DTYPES[argument.element]))
            command += ["--input", f"in{n}.npy"]
        for n in range(len(expected)):
            command += ["--output", f"out{n}.npy"]

        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, timeout=120, check=False
            )
            assert done.returncode == 0, f"exit status {done.returncode}\n{done.stderr[:3000]}"
            results = [np.load(folder / f"out{n}.npy") for n in range(len(expected))]
            return list(map(compare, results, expected))
        except (AssertionError, subprocess.TimeoutExpired) as error:
            reproducer = f"cd {shlex.quote(str(folder))}; {shlex.join(command)}"
            raise Fault(f"seed {draws[0].seed}: {error}\n{program}{reproducer}\n") from None

    return run


def compare(result, expected):
    if result.dtype.kind == "V":
        result = result.view(DTYPES["bf16"])
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    wide = np.int64 if result.dtype.kind in "bi" else np.float64
    np.testing.assert_array_equal(result.astype(wide), expected.astype(wide))
    return result


def answers(draws):
    return [result.data.astype(DTYPES[result.element]) for each in draws for result in each.results]


def check_reference(check, draws):
    try:
        return check(draws, REFERENCE, answers(draws))
    except Fault:
        # Report one op, if one is enough.
        for each in draws:
            check([each], REFERENCE, answers([each]))
        raise


def test_reference(check, seeds):
    check_reference(check, list(map(draw, seeds)))


def check_mappings(check, seeds, options_for):
    draws = list(map(draw, seeds))
    reference = iter(check_reference(check, draws))
    faults = []
    for each in draws:
        try:
            check([each], options_for(each.seed), [next(reference) for _ in each.results])
        except Fault as fault:
            faults.append(str(fault))
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_mappings(check, seeds):
    check_mappings(check, seeds, draw_options)


@pytest.mark.parametrize("target", ["cuda-emulated", "opencl"])
def test_devices(check, seeds, target):
    check_mappings(check, seeds, lambda seed: draw_device_options(seed, target))


@pytest.mark.parametrize("kind", KINDS)
def test_sources(cli, tmp_path, seeds, kind):
    for each in map(draw, seeds):
        options = ["--schedule", f"random:{each.seed}", "--emit", kind]
        source = cli("compile", "-", *options, input=write_function([each])).stdout
        inputs = [argument.data.astype(DTYPES[argument.element]) for argument in each.arguments]
        print("seed", each.seed)
        results = Built(source, kind, tmp_path).call_program(inputs, answers([each]))
        assert not isinstance(results, str), results
        for result, expected in zip(results, answers([each]), strict=True):
            compare(result, expected)
