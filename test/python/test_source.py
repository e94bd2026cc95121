"""`--emit cuda-c`, `opencl-c` and `openmp-c`. test_property.py has random ops for them."""

import re
import signal

import ml_dtypes
import numpy as np
import pytest

import mdhc
from sources import KINDS, Built, compile_with_nvcc

FLOAT_OPS = """absf acos asinh atan cbrt ceil cos erf erfc exp exp2 expm1 floor log log1p log2 round
    roundeven rsqrt sin sqrt tanh trunc"""
FLOAT_PAIRS = """arith.remf arith.maximumf arith.minimumf arith.maxnumf arith.minnumf arith.divf
    math.powf math.atan2 math.copysign"""
INTEGER_PAIRS = """addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui shli shrsi
    shrui minui maxsi"""
PREDICATES = "oeq one olt oge ord ueq une ult uge uno"


def elementwise(size, inputs, results):
    """One op on the arguments %a, %b, ... with the types `inputs`; `results` has text and type."""
    names = "abcdefgh"[: len(inputs)]
    tensors = [f"tensor<{size}x{type_}>" for type_ in inputs]
    outputs = [f"tensor<{size}x{type_}>" for _, type_ in results]
    parameters = ", ".join(f"%{n}s: {t}" for n, t in zip(names, tensors, strict=True))
    return f"""func.func @main({parameters}) -> ({", ".join(outputs)}) {{
      %r:{len(results)} = mdh.hom [i = {size} concat]
          ins({", ".join(f"%{n}s[i] : {t}" for n, t in zip(names, tensors, strict=True))}) {{
      ^bb0({", ".join(f"%{n}: {t}" for n, t in zip(names, inputs, strict=True))}):
        {" ".join(f"%r{n} = {text}" for n, (text, _) in enumerate(results))}
        mdh.yield {", ".join(f"%r{n}" for n in range(len(results)))}
            : {", ".join(type_ for _, type_ in results)}
      }} -> {", ".join(f"[i] : {type_}" for type_ in outputs)}
      return {", ".join(f"%r#{n}" for n in range(len(results)))} : {", ".join(outputs)}
    }}"""


@pytest.fixture
def check(cli, tmp_path):
    """Compares a program's source with the reference, and gives the text."""

    def check(program, kind, inputs, *options, tolerance=0):
        expected = mdhc.compile(program, "reference")(*inputs)
        expected = expected if isinstance(expected, tuple) else [expected]
        source = cli("compile", "-", "--emit", kind, *options, input=program).stdout
        results = Built(source, kind, tmp_path).call_program(inputs, expected)
        assert not isinstance(results, str), results
        for n, (got, wanted) in enumerate(zip(results, map(np.asarray, expected), strict=True)):
            if wanted.dtype.kind in "ib":
                np.testing.assert_array_equal(got, wanted, err_msg=f"result {n}")
            else:
                wide = [np.asarray(array).astype(np.float64) for array in (got, wanted)]
                np.testing.assert_allclose(*wide, tolerance, tolerance, err_msg=f"result {n}")
        return source

    return check


@pytest.mark.parametrize("kind", KINDS)
def test_floats(check, kind):
    values = np.array([0, -0.0, 0.5, -1.5, 2.5, 3, np.inf, -np.inf, np.nan], np.float32)
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    results = [(f"math.{op} %a : f32", "f32") for op in FLOAT_OPS.split()]
    results += [(f"{op} %a, %b : f32", "f32") for op in FLOAT_PAIRS.split()]
    results += [(f"arith.cmpf {each}, %a, %b : f32", "i1") for each in PREDICATES.split()]
    results += [(f"math.{op} %a : f32", "i1") for op in ("isnan", "isinf", "isfinite")]
    check(elementwise(81, ["f32"] * 2, results), kind, [a, b], tolerance=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_integers_wrap_around(check, kind):
    inputs, results = [], []
    for (a, b), bits in zip(["ab", "cd", "ef", "gh"], [8, 16, 32, 64], strict=True):
        limits, type_ = np.iinfo(f"i{bits // 8}"), f"i{bits}"
        grids = np.meshgrid([limits.min, limits.max, -7, 0, 9], [1, 2, 7])
        inputs += [grid.ravel().astype(limits.dtype) for grid in grids]
        results += [(f"arith.{op} %{a}, %{b} : {type_}", type_) for op in INTEGER_PAIRS.split()]
        results += [
            (f"math.{op} %{a} : {type_}", type_) for op in ("absi", "ctlz", "cttz", "ctpop")
        ]
        results += [(f"arith.uitofp %{a} : {type_} to f64", "f64")]
    types = [f"i{8 * array.itemsize}" for array in inputs]
    check(elementwise(15, types, results), kind, inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_every_half(check, kind):
    bits = np.arange(1 << 16, dtype=np.uint16)
    halves = bits.view(np.float16)
    # Ties, and the numbers beside them.
    singles = (halves.astype(np.float32).view(np.uint32) + 0xFFF + bits % 3).view(np.float32)
    results = [("arith.extf %a : f16 to f32", "f32"), ("arith.extf %b : bf16 to f32", "f32")]
    results += [(f"arith.truncf %c : f32 to {type_}", type_) for type_ in ("f16", "bf16")]
    program = elementwise(1 << 16, ["f16", "bf16", "f32"], results)
    with np.errstate(invalid="ignore"):
        check(program, kind, [halves, bits.view(ml_dtypes.bfloat16), singles])


CONTROL = """
func.func @iterate(%state: tensor<?xf32>, %limit: f32) -> (tensor<?xf32>, tensor<?xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %weights = arith.constant dense<[0.5, 0.25, 0.75]> : tensor<3xf32>
  %n = tensor.dim %state, %c0 : tensor<?xf32>
  %last:3 = scf.while (%x = %state, %y = %state) : (tensor<?xf32>, tensor<?xf32>)
      -> (tensor<?xf32>, tensor<?xf32>, f32) {
    %first = tensor.extract %x[%c0] : tensor<?xf32>
    %more = arith.cmpf olt, %first, %limit : f32
    scf.condition(%more) %x, %y, %first : tensor<?xf32>, tensor<?xf32>, f32
  } do {
  ^bb0(%x: tensor<?xf32>, %y: tensor<?xf32>, %first: f32):
    %next = mdh.hom [i = %n concat, k = 3 reduce add]
        ins(%y[i + k - 1] else 1.0 : tensor<?xf32>, %weights[k] : tensor<3xf32>) {
    ^bb0(%value: f32, %weight: f32):
      %product = arith.mulf %value, %weight : f32
      mdh.yield %product : f32
    } init(%x[i] : tensor<?xf32>) -> [i] : tensor<?xf32>
    scf.yield %next, %x : tensor<?xf32>, tensor<?xf32>
  }
  %half = arith.shrui %n, %c1 : index
  %odd = tensor.extract_slice %last#1[1] [%half] [2] : tensor<?xf32> to tensor<?xf32>
  return %last#0, %odd, %last#2 : tensor<?xf32>, tensor<?xf32>, f32
}"""


@pytest.mark.parametrize("kind", KINDS)
def test_control_flow_and_run_time_extents(check, kind):
    inputs = [np.linspace(1, 2, 37, dtype=np.float32), np.float32(500)]
    source = check(CONTROL, kind, inputs, tolerance=1e-5)
    assert "int iterate_run(const float *state, int64_t state_extent0, float limit," in source


@pytest.mark.parametrize("kind", KINDS)
def test_errors_at_run_time(cli, tmp_path, kind):
    program = elementwise(40, ["i32"] * 2, [("arith.divsi %a, %b : i32", "i32")])
    (path := tmp_path / '100% "odd"\n.mlir').write_text(program)
    built = Built(cli("compile", path, "--emit", kind).stdout, kind, tmp_path)
    a = np.arange(40, dtype=np.int32)
    assert re.search(r'100% "odd"\n.mlir:\d+:\d+: .*zero', built.call_program([a, a], [a]))


@pytest.mark.parametrize("type_", ["f16", "bf16", "i8"])
def test_nvcc_compiles_tensor_cores(cli, tmp_path, type_):
    wide, extend, multiply = ("i32", "extsi", "muli") if type_ == "i8" else ("f32", "extf", "mulf")
    a, c = f"tensor<1024x1024x{type_}>", f"tensor<1024x1024x{wide}>"
    program = f"""func.func @main(%a: {a}, %b: {a}) -> {c} {{
      %c = mdh.hom [i = 1024 concat, j = 1024 concat, k = 1024 reduce add]
          ins(%a[i, k] : {a}, %b[k, j] : {a}) {{
      ^bb0(%x: {type_}, %y: {type_}):
        %u = arith.{extend} %x : {type_} to {wide}
        %v = arith.{extend} %y : {type_} to {wide}
        %p = arith.{multiply} %u, %v : {wide}
        mdh.yield %p : {wide}
      }} -> [i, j] : {c}
      return %c : {c}
    }}"""
    compile_with_nvcc(
        cli("compile", "-", "--emit=cuda-c", input=program).stdout,
        tmp_path,
        "-arch=sm_80",
        "--keep",
    )
    ours = cli("compile", "-", "--emit=ptx", "--target=a100", input=program).stdout
    theirs = (tmp_path / "program.ptx").read_text()
    for instruction in (r"mma\.sync\S+", r"ldmatrix\S+"):
        assert set(re.findall(instruction, theirs)) == set(re.findall(instruction, ours))
    assert "mma.sync" in theirs


HISTOGRAM = """#include <stdint.h>
void count(uint8_t key[5000], int64_t weight[5000], int64_t sums[256], uint32_t tops[256]) {
  for (int i = 0; i < 5000; i++) {
    sums[key[i]] += weight[i];
    if ((uint32_t)weight[i] > tops[key[i]]) tops[key[i]] = (uint32_t)weight[i];
  }
}"""


@pytest.mark.parametrize("kind", ["opencl-c", "cuda-c"])
def test_atomics(cli, tmp_path, kind):
    (path := tmp_path / "count.c").write_text(HISTOGRAM)
    source = cli("compile", path, "--emit", kind).stdout
    assert re.search("atom_add|atomicAdd", source)
    draw = np.random.default_rng(0)
    arrays = [draw.integers(0, 256, 5000, np.uint8), draw.integers(-(2**40), 2**40, 5000)]
    arrays += [np.zeros(256, np.int64), np.zeros(256, np.uint32)]
    *_, sums, tops = Built(source, kind, tmp_path).call("count", arrays)
    np.add.at(arrays[2], arrays[0], arrays[1])
    np.maximum.at(arrays[3], arrays[0], arrays[1].astype(np.uint32))
    np.testing.assert_array_equal([sums, tops], arrays[2:])
    if kind == "cuda-c":
        compile_with_nvcc(source, tmp_path)


SHIFT = """
float gain = 3;
long shift(int n, const float *min, float *kernel) {
  for (int lane = 0; lane < n; lane++)
    kernel[lane] = gain * min[lane];
  return n + 1;
}"""
CALLER = """#include <stdio.h>
float gain = 2;
long shift(int n, const float *from, float *to);
int main(void) {
  float a[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  long value = shift(%d, a, a + %d);
  printf("%%ld %%g %%g", value, a[4], a[7]);
}"""


@pytest.mark.parametrize("kind", KINDS)
def test_the_entry_point_checks_sizes_and_overlap(cli, tmp_path, kind):
    (path := tmp_path / "shift.c").write_text(SHIFT)
    source = cli("compile", path, "--define", "n=4", "--emit", kind).stdout
    assert "long shift(int n, const float *" in source
    built = Built(source, kind, tmp_path)
    assert built.run_main(CALLER % (4, 4)).stdout == "5 2 2"
    assert built.run_main(CALLER % (4, 1)).stdout == "5 16 1"
    stopped = built.run_main(CALLER % (3, 4), check=False)
    assert (stopped.returncode, stopped.stderr) == (
        -signal.SIGABRT,
        "error: shift: it was ported for n = 4\n",
    )


def test_restrict_needs_no_check(cli, tmp_path):
    (path := tmp_path / "copy.c").write_text("void f(int *restrict to, int *from) { *to = *from; }")
    assert "overlap" not in cli("compile", path, "--emit", "openmp-c").stdout


def test_names_are_kept(cli, root):
    source = cli("compile", root / "benchmarks/c/jacobi-2d.c", "--emit", "cuda-c").stdout
    assert "for (int64_t t = 0; t < 100; ++t)" in source
    assert "jacobi_2d_B<<<" in source
    assert 'extern "C" void jacobi_2d(double A[1300][1300], double B[1300][1300])' in source


@pytest.mark.parametrize(("kind", "target"), [("cuda-c", "opencl-gpu"), ("openmp-c", "vta")])
def test_the_target_must_suit_the_language(cli, root, kind, target):
    error = cli(
        "compile", root / "examples/matmul.mlir", "--emit", kind, "--target", target, status=1
    )
    assert f"does not produce {kind}" in error.stderr
