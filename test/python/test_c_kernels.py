"""The usual kernels of polyhedral benchmarks, in benchmarks/c, at small and odd sizes."""

import re
from pathlib import Path

import numpy as np
import pytest

from sources import KINDS, Built, compile_with_nvcc

FOLDER = Path(__file__).resolve().parents[2] / "benchmarks" / "c"
PORTED = sorted({path.stem for path in FOLDER.glob("*.c")} - {"seidel-2d"})
# Between them, these have every kind of op and loop that the others do.
VARIED = ["3mm", "deriche", "floyd-warshall", "ludcmp"]
DTYPES = {"double": np.float64, "float": np.float32, "int": np.int32, "char": np.int8}


def pytest_generate_tests(metafunc):
    if "built_kernel" in metafunc.fixturenames:
        metafunc.parametrize(
            "built_kernel", PORTED if metafunc.config.option.every_kernel else VARIED
        )


def get_sizes(kernel):
    names = re.findall(r"#define (\w+)", (FOLDER / f"{kernel}.c").read_text())
    return {name: 3 if name == "STEPS" else 37 - 3 * n for n, name in enumerate(names)}


def shrink(kernel):
    defines = (f"--define={name}={size}" for name, size in get_sizes(kernel).items())
    return [FOLDER / f"{kernel}.c", *defines]


def test_there_are_thirty():
    assert len(PORTED) == 29


@pytest.mark.parametrize("target", ["cpu", "opencl", "cuda-emulated"])
@pytest.mark.parametrize("kernel", PORTED)
def test_matches_the_original(cli, kernel, target):
    done = cli("run", *shrink(kernel), "--target", target, "--check")
    assert done.stderr == ""
    assert "matches the original" in done.stdout
    assert "NaN" not in done.stdout


def test_gauss_seidel_is_refused(cli):
    error = cli("run", *shrink("seidel-2d"), status=1).stderr
    assert (
        "seidel-2d.c:10:7: error: cannot raise the loop over 'j': 'A[i][j - 1]' reads what "
        "'A[i][j]' wrote in an earlier iteration"
    ) in error


@pytest.mark.parametrize("kernel", ["lu", "cholesky", "floyd-warshall", "gramschmidt"])
def test_one_loop_stays_sequential(cli, kernel):
    assert cli("compile", *shrink(kernel), "--emit", "mdh").stdout.count("scf.for") == 1


@pytest.mark.parametrize("kernel", ["doitgen", "symm", "trmm", "deriche", "covariance"])
def test_no_loop_stays_sequential(cli, kernel):
    assert "scf.for" not in cli("compile", *shrink(kernel), "--emit", "mdh").stdout


def test_a_factorization_copies_its_matrix_once(cli):
    assert cli("compile", *shrink("lu"), "--emit", "tam").stdout.count("memref.copy") == 1


@pytest.mark.parametrize("kind", KINDS)
def test_source_replaces_the_original(cli, tmp_path, built_kernel, kind):
    text, sizes = (FOLDER / f"{built_kernel}.c").read_text(), get_sizes(built_kernel)
    name, parameters = re.search(r"^void (\w+)\((.*?)\)", text, re.MULTILINE | re.DOTALL).groups()
    draw, arguments = np.random.default_rng(0), []
    for parameter in parameters.split(","):
        shape = [sizes[extent] for extent in re.findall(r"\[(\w+)\]", parameter)]
        dtype = DTYPES[parameter.split()[0]]
        values = np.asarray(draw.uniform(0.1, 0.5 if dtype(0.5) else 4, shape))
        if len(shape) == 2 and shape[0] == shape[1]:
            values += shape[0] * np.eye(shape[0])
        if len(shape) == 1 and dtype(0.5):
            values /= shape[0]
        arguments.append(values.astype(dtype)[()])
    small = re.sub(
        r"#define (\w+) \d+", lambda macro: f"#define {macro[1]} {sizes[macro[1]]}", text
    )
    expected = Built(small, "openmp-c", tmp_path).call(name, arguments)

    source = cli("compile", *shrink(built_kernel), "--emit", kind).stdout
    for got, wanted in zip(
        Built(source, kind, tmp_path).call(name, arguments), expected, strict=True
    ):
        tolerance = np.abs(wanted).max() * (1e-5 if wanted.dtype == np.float32 else 1e-11)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)


def test_nvcc_compiles_the_full_size(cli, tmp_path, built_kernel):
    source = cli("compile", FOLDER / f"{built_kernel}.c", "--emit", "cuda-c").stdout
    compile_with_nvcc(source, tmp_path, "-arch=sm_80")
    assert (tmp_path / "program.o").stat().st_size > 0
