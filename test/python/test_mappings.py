"""Written mappings, one for each way in which the decomposition can go, against NumPy."""

import numpy as np
import pytest

REGISTER_TILE = """temporal(i, 6), temporal(j, 16), stage(acc, registers), temporal(k, 1),
    temporal(i, 1) unroll, temporal(j, 8) unroll, cluster(lane, 8), spatial(j, 1)"""

PRODUCT_MAPPINGS = {
    "packed": f"""spatial(j, 32), temporal(k, 16), stage(b, l2, [j / 16, k, j % 16]),
        {REGISTER_TILE}""",
    "wider than the host": """spatial(j, 128), temporal(k, 256), stage(b, l2, [j / 64, k, j % 64]),
        temporal(i, 6), temporal(j, 64), stage(acc, registers), temporal(k, 1),
        temporal(i, 1) unroll, temporal(j, 16) unroll, cluster(lane, 16), spatial(j, 1)""",
    "pipelined": f"temporal(k, 5), stage(a, l1, depth 3), stage(b, l1, depth 2), {REGISTER_TILE}",
    "staged twice": "stage(b, l3, [j, k]), spatial(j, 7), stage(b, l1, [k, (j + k) % 7])",
    "reduction on threads and lanes": """spatial([i, k], [4, 20]), temporal(k, 16),
        temporal(k, 8) unroll, cluster(lane, 8), spatial(k, 1)""",
    "regrouped threads": "spatial(i, 5), temporal(k, 9), cluster(core, 2), spatial(k, 4)",
    "two dimensions on lanes": "temporal(j, 3), cluster(lane, 8), spatial([i, j], [2, 1])",
    "merged": "merge([i, j]), spatial(i, 100), stage(acc, l1), cluster(lane, 8), spatial(i, 1)",
    "vast staged tile": f"temporal(i, {2**32}), temporal(k, {2**32}), stage(a, l2)",
    "vast accumulator": f"temporal(i, {2**48}), temporal(k, {2**48}), spatial(k, 1)",
}

PRODUCT = """
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x37xf32>, %c: tensor<?x37xf32>)
    -> tensor<?x37xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x?xf32>
  %depth = tensor.dim %b, %c0 : tensor<?x37xf32>
  %r = mdh.hom [i = %m concat, j = 37 concat, k = %depth reduce add]
      ins(%a[i, k] : tensor<?x?xf32>, %b[k, j] : tensor<?x37xf32>) {
  ^bb0(%x: f32, %y: f32):
    %p = arith.mulf %x, %y : f32
    mdh.yield %p : f32
  } init(%c[i, j] : tensor<?x37xf32>) finish {
  ^bb0(%sum: f32):
    %square = arith.mulf %sum, %sum : f32
    mdh.yield %square : f32
  } -> [i, j] : tensor<?x37xf32>
  return %r : tensor<?x37xf32>
}"""

# Composing x -> a * x + b is associative, but not commutative.
RECURRENCE = """
func.func @main(%a: tensor<3x101xi32>, %b: tensor<3x101xi32>) -> tensor<SHAPExi32> {
  %r = mdh.hom [i = 3 concat, k = 101 KIND compose]
      ins(%a[i, k] : tensor<3x101xi32>, %b[i, k] : tensor<3x101xi32>) {
  ^bb0(%x: i32, %y: i32):
    mdh.yield %x, %y : i32, i32
  } combiner compose associative identity(1 : i32, 0 : i32) {
  ^bb0(%a0: i32, %b0: i32, %a1: i32, %b1: i32):
    %scale = arith.muli %a0, %a1 : i32
    %scaled = arith.muli %b0, %a1 : i32
    %shift = arith.addi %scaled, %b1 : i32
    mdh.yield %scale, %shift : i32, i32
  } finish {
  ^bb0(%scale: i32, %shift: i32):
    mdh.yield %shift : i32
  } -> [INDICES] : tensor<SHAPExi32>
  return %r : tensor<SHAPExi32>
}"""

# A branch, and a loop whose trip count differs from lane to lane.
CONTROL_FLOW = """
func.func @main(%x: tensor<21xi32>) -> tensor<21xi32> {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %hundred = arith.constant 100 : i32
  %r = mdh.hom [i = 21 concat] ins(%x[i] : tensor<21xi32>) {
  ^bb0(%n: i32):
    %positive = arith.cmpi sgt, %n, %zero : i32
    %v = scf.if %positive -> i32 {
      %quotient = arith.divsi %hundred, %n : i32
      %sum = scf.for %t = %zero to %n step %one iter_args(%s = %quotient) -> i32 : i32 {
        %next = arith.addi %s, %t : i32
        scf.yield %next : i32
      }
      scf.yield %sum : i32
    } else {
      scf.yield %n : i32
    }
    mdh.yield %v : i32
  } -> [i] : tensor<21xi32>
  return %r : tensor<21xi32>
}"""


def draw_recurrence(kind):
    """The program, its two inputs and its answer."""
    a, b = np.random.default_rng(0).integers(0, 50, (2, 3, 101), dtype=np.int32) * 2 + 1
    states = np.zeros((3, 102), np.int32)
    for k in range(101):
        states[:, k + 1] = states[:, k] * a[:, k] + b[:, k]
    shape, indices, expected = {
        "reduce": ("3", "i", states[:, -1]),
        "scan": ("3x101", "i, k", states[:, 1:]),
    }[kind]
    program = RECURRENCE.replace("KIND", kind).replace("SHAPE", shape).replace("INDICES", indices)
    return program, a, b, expected


@pytest.fixture
def run_mapped(run_mlir, tmp_path):
    def run(program, mapping, *arrays):
        path = tmp_path / "mapping"
        path.write_text(mapping)
        return run_mlir(program, *arrays, flags=["--schedule", path, "--threads", 4])[0]

    return run


@pytest.mark.parametrize("name", PRODUCT_MAPPINGS)
@pytest.mark.parametrize(("rows", "depth"), [(13, 41), (2, 0)])
def test_product_counts_init_and_finish_once(run_mapped, name, rows, depth):
    random = np.random.default_rng(0)
    shapes = (rows, depth), (depth, 37), (rows, 37)
    a, b, c = (random.integers(-4, 5, shape).astype(np.float32) for shape in shapes)
    result = run_mapped(PRODUCT, PRODUCT_MAPPINGS[name], a, b, c)
    np.testing.assert_array_equal(result, (c + a @ b) ** 2)


@pytest.mark.parametrize(
    ("kind", "mapping"),
    [
        ("reduce", "spatial(k, 9), cluster(lane, 3), spatial(k, 1)"),
        ("reduce", "stage(acc, registers), cluster(lane, 8), spatial(k, 5)"),
        ("scan", "spatial([k, i], [30, 2]), cluster(lane, 8), spatial(k, 1)"),
        ("scan", "spatial(k, 7), temporal(k, 2), stage(acc, l1), cluster(lane, 4), spatial(i, 1)"),
    ],
)
def test_units_keep_the_order_of_a_combiner(run_mapped, kind, mapping):
    program, a, b, expected = draw_recurrence(kind)
    np.testing.assert_array_equal(run_mapped(program, mapping, a, b), expected)


def test_lanes_follow_their_own_control_flow(run_mapped):
    x = np.arange(-6, 15, dtype=np.int32)
    expected = [100 // n + n * (n - 1) // 2 if n > 0 else n for n in x]
    result = run_mapped(CONTROL_FLOW, "cluster(lane, 8), spatial(i, 1)", x)
    np.testing.assert_array_equal(result, expected)


def test_a_loop_does_not_run_outside_where(run_mapped):
    # Outside, it would take 2^48 steps.
    program = """
    func.func @main(%x: tensor<4xi64>) -> tensor<4xi64> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %low = arith.constant 0xFFFFFFFFFFFF : index
      %r = mdh.hom [i = 4 concat, k = 4 reduce add] where (k <= i) ins(%x[k] : tensor<4xi64>) {
      ^bb0(%base: i64):
        %i = mdh.index i
        %k = mdh.index k
        %distance = arith.subi %i, %k : index
        %steps = arith.andi %distance, %low : index
        %power = scf.for %t = %c0 to %steps step %c1 iter_args(%v = %base) -> i64 {
          %square = arith.muli %v, %v : i64
          scf.yield %square : i64
        }
        mdh.yield %power : i64
      } -> [i] : tensor<4xi64>
      return %r : tensor<4xi64>
    }"""
    x = np.arange(3, 7)
    expected = [sum(x[k] ** 2 ** (i - k) for k in range(i + 1)) for i in range(4)]
    result = run_mapped(program, "temporal(k, 1), temporal(i, 1)", x)
    np.testing.assert_array_equal(result, expected)


def test_idle_lanes_may_overflow_a_constraint(run_mapped):
    program = """
    func.func @main(%x: tensor<21xi32>, %n: index) -> tensor<i32> {
      %r = mdh.hom [k = 21 reduce add] where (k >= %n) ins(%x[k] : tensor<21xi32>) {
      ^bb0(%v: i32):
        mdh.yield %v : i32
      } -> [] : tensor<i32>
      return %r : tensor<i32>
    }"""
    x = np.arange(21, dtype=np.int32)
    result = run_mapped(program, "cluster(lane, 8), spatial(k, 1)", x, np.int64(21 - 2**63))
    assert result == x.sum()


def test_a_stage_leaves_out_the_gaps_of_a_window(run_mapped):
    program = """
    func.func @main(%x: tensor<9xi32>) -> tensor<3x7xi32> {
      %r = mdh.hom [n = 3 concat, y = 7 concat, r = 3 reduce add]
          ins(%x[1000000000000 * n + y + r] else 7 : tensor<9xi32>) {
      ^bb0(%v: i32):
        mdh.yield %v : i32
      } -> [n, y] : tensor<3x7xi32>
      return %r : tensor<3x7xi32>
    }"""
    x = np.arange(9, dtype=np.int32)
    result = run_mapped(program, "stage(a, l1)", x)
    np.testing.assert_array_equal(result, [x[:-2] + x[1:-1] + x[2:], [21] * 7, [21] * 7])


@pytest.mark.parametrize(("op", "reference"), [("minimumf", np.minimum), ("maximumf", np.maximum)])
@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_extremes_on_lanes_keep_nans_and_order_zeros(run_mapped, op, reference, element, dtype):
    x = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -3.0], dtype)
    program = f"""
    func.func @main(%x: tensor<8x{element}>) -> tensor<8x8x{element}> {{
      %r = mdh.hom [i = 8 concat, j = 8 concat]
          ins(%x[i] : tensor<8x{element}>, %x[j] : tensor<8x{element}>) {{
      ^bb0(%a: {element}, %b: {element}):
        %m = arith.{op} %a, %b : {element}
        mdh.yield %m : {element}
      }} -> [i, j] : tensor<8x8x{element}>
      return %r : tensor<8x8x{element}>
    }}"""
    result = run_mapped(program, "cluster(lane, 8), spatial(j, 1)", x)
    np.testing.assert_array_equal(result, reference(x[:, None], x))
    mixed = op == "minimumf"
    assert np.signbit(result[4:6, 4:6]).tolist() == [[False, mixed], [mixed, True]]


def test_open_sizes_are_filled_in(cli, root, tmp_path):
    (tmp_path / "open").write_text(
        "spatial(y, ?), temporal(x, ?), temporal(f, ?), stage(acc, registers), temporal(r, 1),"
        "temporal(s, 1), temporal(c, 1), temporal(x, 1) unroll, cluster(lane, ?), spatial(f, 1)"
    )
    flags = [root / "examples" / "convolution.mlir", "--schedule", tmp_path / "open"]
    cli("run", *flags, "--check")
    mapped = cli("compile", *flags, "--emit", "mapped", "--target", "x86-64-v3").stdout
    assert "?" not in mapped
    assert int(mapped.split("cluster(lane, ")[1].split(")")[0]) >= 8
