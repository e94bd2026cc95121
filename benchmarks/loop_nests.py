"""Times the kernels of benchmarks/c: as ported, and as Clang and Polly compile the original."""

import argparse
import ctypes
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mdhc
from harness import describe_machine, print_cells, print_head, show_time

KERNELS = Path(__file__).resolve().parent / "c"
MDHC = KERNELS.parents[1] / "build" / "bin" / "mdhc"
POLLY = ["-mllvm", "-polly", "-mllvm", "-polly-parallel", "-mllvm", "-polly-omp-backend=LLVM"]
TYPES = {"f64": np.float64, "f32": np.float32, "i32": np.int32, "i8": np.int8}

Arrays = list[NDArray[Any]]
# Gives the seconds of one call, and the arrays that it leaves.
Contender = Callable[[Arrays], tuple[float, Sequence[NDArray[Any]]]]


def emit(kernel: Path, kind: str) -> str:
    command: list[str | Path] = [MDHC, "compile", kernel, "--emit", kind]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def make_inputs(parameters: str) -> Arrays:
    """They keep every kernel well conditioned, and free of subnormal numbers."""
    draw = np.random.default_rng(0)
    arrays = []
    for extents, element in re.findall(r": (?:tensor<)?((?:\d+x)*)(\w+)", parameters):
        shape = tuple(map(int, extents.split("x")[:-1]))
        values = np.asarray(draw.uniform(0.25, 4 if element[0] == "i" else 1, shape))
        if element[0] == "f" and len(shape) == 1:
            values /= shape[0]
        if element[0] == "f" and len(shape) == 2 and shape[0] == shape[1]:
            values = values + values.T + 2 * shape[0] * np.eye(shape[0])
        arrays.append(values.astype(TYPES[element]))
    return arrays


def build(source: str, name: str, library: Path, *flags: str) -> Contender:
    command: list[str | Path] = ["clang-22", "-O3", "-march=native", "-fopenmp", *flags]
    command += ["-fPIC", "-shared", "-xc", "-", "-o", library, "-lm"]
    subprocess.run(command, input=source, text=True, check=True)
    function = ctypes.CDLL(str(library))[name]

    def call(inputs: Arrays) -> tuple[float, Arrays]:
        arrays = [array.copy() for array in inputs]
        arguments = [
            ctypes.c_void_p(array.ctypes.data) if array.ndim else np.ctypeslib.as_ctypes(array)
            for array in arrays
        ]
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start, arrays

    return call


def port(function: mdhc.Function) -> Contender:
    def call(inputs: Arrays) -> tuple[float, Sequence[NDArray[Any]]]:
        arrays = [array.copy() for array in inputs]
        start = time.perf_counter()
        results = function(*arrays)
        return time.perf_counter() - start, results if isinstance(results, tuple) else [results]

    return call


def measure(contender: Contender, inputs: Arrays, expected: Arrays) -> float:
    """The median over half a second, after one call that is checked, and counts if it is long."""
    # The threads of the one before are still spinning.
    time.sleep(0.25)
    first, arrays = contender(inputs)
    for wanted in expected:
        slack = np.abs(wanted).max() * (1e-4 if wanted.dtype == np.float32 else 1e-8)
        if not any(a.shape == wanted.shape and np.abs(a - wanted).max() <= slack for a in arrays):
            raise SystemExit("error: a result differs from the original's")
    del arrays
    if first > 2:
        return first
    times: list[float] = []
    end = time.perf_counter() + 0.5
    while time.perf_counter() < end:
        times.append(contender(inputs)[0])
    return statistics.median(times)


def compare(kernel: Path, folder: Path, rounds: int) -> list[float]:
    """The seconds of the original, Polly, mdhc and its OpenMP source."""
    function = mdhc.compile(kernel)
    header = re.search(r"func @(\w+)\((.*?)\) ->", emit(kernel, "mdh"))
    assert header
    name, inputs, source = header[1], make_inputs(header[2]), kernel.read_text()
    contenders = [
        build(source, name, folder / f"{name}.so"),
        build(source, name, folder / f"{name}-polly.so", *POLLY),
        port(function),
        build(emit(kernel, "openmp-c"), name, folder / f"{name}-openmp.so"),
    ]
    after = contenders[0](inputs)[1]
    expected = [new for old, new in zip(inputs, after, strict=True) if not np.array_equal(old, new)]
    times = [[measure(each, inputs, expected) for each in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="such as gemm; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{describe_machine()}\n")
    print_head("Kernel", "Clang, ms", "Polly", "mdhc", "mdhc's OpenMP source")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.kernels or sorted(path.stem for path in KERNELS.glob("*.c")):
            try:
                original, *others = compare(KERNELS / f"{name}.c", Path(folder), options.rounds)
            except mdhc.Error:
                print_cells(name, "", "", "refused", "")
                continue
            rows.append([original / seconds for seconds in others])
            print_cells(name, show_time(original), *(f"{ratio:.2f}" for ratio in rows[-1]))
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    print_cells("Geometric mean", "", *(f"{mean:.2f}" for mean in means))


if __name__ == "__main__":
    main()
