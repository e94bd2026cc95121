"""Code for tensor machines gives NumPy's answers, and costs what the model says."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import mdhc

EXAMPLES = Path(__file__).parents[2] / "examples"
PORTABLE = EXAMPLES / "dataflows" / "tensor-machine.mapping"
MACHINES = ["vta", "tpu-v1", "diannao"]
PRODUCT = """
  ^bb0(%x: i8, %w: i8):
    %wx = arith.extsi %x : i8 to i32
    %ww = arith.extsi %w : i8 to i32
    %p = arith.muli %wx, %ww : i32
    mdh.yield %p : i32
"""
# Its instruction has several rows, holds its first input, and shares one buffer.
ODD_MACHINE = """
version: 1
name: odd
vector_lanes: 3
memories:
  - {name: pad, kind: scratchpad, capacity: 6000 B, bytes_per_cycle: 2.5}
  - {name: memory, kind: main, capacity: 1 GiB, bytes_per_cycle: 7, latency_cycles: 11.5}
instructions:
  - name: tile
    function: mul
    combiner: add
    cycles: 2
    latency_cycles: 9
    dims: [{name: m, extent: 3}, {name: n, extent: 5}, {name: d, extent: 4}]
    operands:
      - {name: a, type: i16, dims: "m, d", memory: pad, load_cycles: 5}
      - {name: b, type: i8, dims: "d, n", memory: pad}
      - {name: acc, type: i32, dims: "m, n", memory: pad}
backend: tensor
"""


def matmul(m, n, k, more="", result="i32", arguments=""):
    a, b, c = f"tensor<{m}x{k}xi8>", f"tensor<{k}x{n}xi8>", f"tensor<{m}x{n}x{result}>"
    return f"""
    func.func @f(%a: {a}, %b: {b}{arguments}) -> {c} {{
      %c = mdh.hom [i = {m} concat, j = {n} concat, k = {k} reduce add]
          ins(%a[i, k] : {a}, %b[k, j] : {b}) {{ {PRODUCT} }} {more} -> [i, j] : {c}
      return %c : {c}
    }}"""


AWKWARD = f"""
func.func @f(%a: tensor<2x5x17x13xi8>, %b: tensor<2x7x5x3x2xi8>, %start: tensor<7x9xi32>,
             %bias: tensor<7xi16>, %shift: i32) -> tensor<2x6x9x7xi16> {{
  %c = mdh.hom [g = 2 concat, f = 7 concat, y = 9 concat, x = 6 concat,
                c = 5 reduce add, r = 3 reduce add, s = 2 reduce add]
      ins(%a[g, c, 2 * y + r - 1, x + 3 * s] else -3 : tensor<2x5x17x13xi8>,
          %b[g, f, c, 2 - r, s] : tensor<2x7x5x3x2xi8>) {{ {PRODUCT} }}
      init(%start[f, y] : tensor<7x9xi32>)
      finish ins(%bias[f + 1] else 9 : tensor<7xi16>, %shift : i32) {{
  ^bb0(%sum: i32, %narrow: i16, %by: i32):
    %wide = arith.extui %narrow : i16 to i32
    %less = arith.cmpi slt, %sum, %wide : i32
    %shifted = arith.shrsi %sum, %by : i32
    %chosen = arith.select %less, %shifted, %sum : i32
    %result = arith.trunci %chosen : i32 to i16
    mdh.yield %result : i16
  }} -> [g, x, y, f] : tensor<2x6x9x7xi16>
  return %c : tensor<2x6x9x7xi16>
}}"""


def draw(seed, *types):
    random = np.random.default_rng(seed)
    return [random.integers(np.iinfo(t).min, np.iinfo(t).max, s, t, True) for s, t in types]


def convolve(image, filters, bias):
    windows = sliding_window_view(np.pad(image, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
    sums = np.einsum("yxcrs,rscf->yxf", windows.astype(np.int32), filters, optimize=True)
    return np.clip((sums + bias) >> 10, 0, 127).astype(np.int8)


def get_case(name):
    i8 = np.int8
    if name == "matmul":
        a, b = draw(0, ((200, 300), i8), ((300, 250), i8))
        return [a, b], a.astype(np.int32) @ b
    if name == "convolution":
        image, filters, bias = draw(1, ((28, 28, 32), i8), ((3, 3, 32, 48), i8), (48, np.int16))
        inputs = [image, filters, bias.astype(np.int32)]
        return inputs, convolve(*inputs)
    shapes = [(32, 32, 3), (3, 3, 3, 32), 32, (3, 3, 32, 64), 64, (16, 16, 64, 10)]
    image, w1, b1, w2, b2, w3 = draw(2, *((shape, i8) for shape in shapes))
    b1, b2 = b1.astype(np.int32), b2.astype(np.int32)
    pooled = convolve(image, w1, b1).reshape(16, 2, 16, 2, 32).max((1, 3))
    scores = np.einsum("yxc,yxcf->f", convolve(pooled, w2, b2).astype(np.int32), w3)
    return [image, w1, b1, w2, b2, w3], scores


@pytest.fixture
def simulate(cli, tmp_path):
    """Gives what `bench` counts, once that is known to be what `explain` predicts."""

    def run(program, *flags):
        if not isinstance(program, Path):
            (tmp_path / "timed.mlir").write_text(program)
            program = tmp_path / "timed.mlir"
        counted = json.loads(cli("bench", program, "--json", *flags).stdout)
        ops = json.loads(cli("explain", program, "--json", *flags).stdout)["ops"]
        ops = [op for op in ops if op["accelerator"]]
        traffic = Counter()
        for level in (level for op in ops for level in op["levels"]):
            for key in ("read_bytes", "written_bytes"):
                traffic[level["memory"], key] += level[key]
        for level in counted["traffic"]:
            for key in ("read_bytes", "written_bytes"):
                assert level[key] == traffic[level["memory"], key], (level, ops[0]["mapping"])
        assert counted["cycles"] == sum(op["cycles"] for op in ops), ops[0]["mapping"]
        assert counted["device_macs"] == sum(op["macs"] for op in ops)
        return counted

    return run


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("name", ["matmul", "convolution", "cnn"])
@pytest.mark.parametrize("schedule", ["auto", PORTABLE], ids=["model", "portable"])
def test_one_source_runs_on_each_machine(run_mlir, simulate, machine, name, schedule):
    program, flags = EXAMPLES / "integer" / f"{name}.mlir", ["--target", machine]
    flags += ["--schedule", schedule]
    inputs, expected = get_case(name)
    np.testing.assert_array_equal(run_mlir(program, *inputs, flags=flags)[0], expected)
    counted = simulate(program, *flags)
    assert counted["device_macs"] >= 0.95 * counted["macs"]
    assert len(counted["host_ops"]) == (name == "cnn")


def test_files_whose_lines_end_in_carriage_returns(cli, tmp_path):
    machine = EXAMPLES.parent / "lib" / "Machine" / "Builtin" / "vta.yaml"
    for file in (machine, PORTABLE):
        (tmp_path / file.name).write_bytes(file.read_bytes().replace(b"\n", b"\r"))
    command = ["compile", EXAMPLES / "integer" / "matmul.mlir", "--emit", "mapped", "--target"]
    saved = cli(*command, tmp_path / machine.name, "--schedule", tmp_path / PORTABLE.name)
    assert saved.stdout == cli(*command, "vta", "--schedule", PORTABLE).stdout


def test_random_mappings(run_mlir, simulate, tmp_path, request):
    (tmp_path / "odd.yaml").write_text(ODD_MACHINE)
    types = [((2, 5, 17, 13), np.int8), ((2, 7, 5, 3, 2), np.int8), ((7, 9), np.int32)]
    inputs = [*draw(3, *types, (7, np.int16)), np.int32(3)]
    (expected,) = run_mlir(AWKWARD, *inputs, flags=["--target", "reference"])
    for seed in range(request.config.getoption("draws") or 12):
        flags = ["--target", [*MACHINES, *[tmp_path / "odd.yaml"] * 3][seed % 6]]
        flags += ["--schedule", f"random:{seed}"]
        np.testing.assert_array_equal(run_mlir(AWKWARD, *inputs, flags=flags)[0], expected, flags)
        assert simulate(AWKWARD, *flags)["device_macs"] == 2 * 7 * 9 * 6 * 5 * 3 * 2


def test_a_large_product_keeps_the_tensor_unit_busy(simulate):
    counted = simulate(matmul(512, 512, 1024), "--target", "vta")
    assert counted["device_macs"] / 256 >= 0.85 * counted["cycles"]


def test_directives_choose_im2col_and_pipelining(run_mlir, simulate, tmp_path):
    def measure(layout, depth):
        (tmp_path / "m").write_text(f"""
            temporal(y, 4), stage(acc, accumulators, depth {depth}), temporal(c, 8),
            stage(image, inputs, {layout}, depth {depth}), stage(filters, weights, depth {depth}),
            temporal(r, 1), temporal(s, 1), temporal(f, 16), temporal(y, 1), temporal(x, 1),
            tensorize(gemm)""")
        program = EXAMPLES / "integer" / "convolution.mlir"
        flags = ["--target", "vta", "--schedule", tmp_path / "m"]
        inputs, expected = get_case("convolution")
        np.testing.assert_array_equal(run_mlir(program, *inputs, flags=flags)[0], expected)
        counted = simulate(program, *flags)
        return counted["traffic"][0]["written_bytes"], counted["cycles"]

    halo, overlapped = measure("[y + r, x + s, c]", 2)
    assert halo == 7 * 6 * 30 * 32
    assert measure("[y, x, r, s, c]", 2)[0] == 28 * 28 * 9 * 32
    assert measure("[y + r, x, s, (c + x) % 8]", 2)[0] > halo
    assert measure("[y + r, x + s, c]", 1)[1] > overlapped


def test_run_time_extents():
    source = matmul("?", "?", "?").replace("i = ?", "i = %m").replace("j = ?", "j = %n")
    source = source.replace("k = ?", "k = %k").replace(
        "%c = mdh",
        """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %m = tensor.dim %a, %c0 : tensor<?x?xi8>
        %k = tensor.dim %a, %c1 : tensor<?x?xi8>
        %n = tensor.dim %b, %c1 : tensor<?x?xi8>
        %c = mdh""",
    )
    product = mdhc.compile(source, "diannao")
    for m, n, k in [(1, 1, 1), (33, 17, 300), (0, 4, 4), (3, 5, 0)]:
        a, b = draw(k, ((m, k), np.int8), ((k, n), np.int8))
        np.testing.assert_array_equal(product(a, b), a.astype(np.int32) @ b)


def test_linalg_is_offloaded(simulate, cli, tmp_path):
    (tmp_path / "p.mlir").write_text("""
    func.func @f(%a: tensor<20x40xi8>, %b: tensor<40x30xi8>, %c: tensor<20x30xi32>)
        -> tensor<20x30xi32> {
      %d = linalg.matmul ins(%a, %b : tensor<20x40xi8>, tensor<40x30xi8>)
                         outs(%c : tensor<20x30xi32>) -> tensor<20x30xi32>
      return %d : tensor<20x30xi32>
    }""")
    cli("run", tmp_path / "p.mlir", "--target", "vta", "--check")
    assert simulate(tmp_path / "p.mlir", "--target", "vta")["device_macs"] == 20 * 30 * 40


def test_the_host_finishes_what_the_vector_unit_cannot(run_mlir, simulate):
    finish = """finish ins(%s[j] : tensor<30xf32>) {
      ^bb0(%sum: i32, %scale: f32):
        %real = arith.sitofp %sum : i32 to f32
        %scaled = arith.mulf %real, %scale : f32
        mdh.yield %scaled : f32
      }"""
    program = matmul(20, 30, 40, finish, "f32", ", %s: tensor<30xf32>")
    a, b = draw(0, ((20, 40), np.int8), ((40, 30), np.int8))
    scales = np.linspace(0.5, 2, 30, dtype=np.float32)
    (result,) = run_mlir(program, a, b, scales, flags=["--target", "vta"])
    np.testing.assert_array_equal(result, (a.astype(np.int32) @ b).astype(np.float32) * scales)
    counted = simulate(program, "--target", "vta")
    assert (counted["device_macs"], len(counted["host_ops"])) == (20 * 30 * 40, 1)


def test_floats_run_on_the_host_and_are_listed(cli):
    done = cli("run", EXAMPLES / "convolution.mlir", "--target", "vta", "--check")
    assert re.search(r"convolution.mlir:10:10: remark: .* host: .* in i32, and .* f32", done.stderr)


@pytest.fixture
def program(cli, tmp_path):
    """The instructions of a product with several tiles in each buffer."""
    (tmp_path / "p.mlir").write_text(matmul(8, 64, 64))
    (tmp_path / "m").write_text("""
        temporal(j, 16), stage(acc, accumulators, depth 2), temporal(k, 16),
        stage(a, inputs, depth 2), stage(b, weights), temporal(i, 1), tensorize(gemm)""")
    flags = ["--target", "vta", "--schedule", tmp_path / "m", "--emit", "bound-tis"]
    return cli("compile", tmp_path / "p.mlir", *flags).stdout


def test_a_missing_token_is_caught(bin_dir, program):
    def run(lines):
        command = [bin_dir / "mdhc", "run", "-", "--target", "vta"]
        text = "\n".join(lines)
        return subprocess.run(command, input=text, capture_output=True, text=True, check=False)

    lines, faults = program.splitlines(), Counter()
    loop = next(number for number, line in enumerate(lines) if "scf.for" in line)
    for number in range(loop, len(lines)):
        if token := re.search(r"tis\.(wait|signal)", lines[number]):
            done = run(lines[:number] + lines[number + 1 :])
            fault = re.search(r"<stdin>:\d+:\d+: (missing dependence|deadlock)", done.stderr)
            faults[token[1], fault[1] if fault else done.stdout == run(lines).stdout] += 1
    # The tokens of b's single slot also order the loads of a, which come before.
    assert faults == {
        ("signal", "deadlock"): 6,
        ("wait", "missing dependence"): 4,
        ("wait", True): 2,
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r'at 0 (: memref<2x128xi8, "inputs)', r"at 32700 \1", "does not fit the 32768 bytes"),
        (r'128xi8, "inputs', '100xi8, "inputs', "reaches element 127 of 100 in 'inputs'"),
        (r"(tis.signal (\d) on store)", r"\1\n\1", "missing dependence"),
    ],
)
def test_the_simulator_catches_faults(cli, program, old, new, message):
    damaged = re.sub(old, new, program)
    assert damaged != program
    assert message in cli("run", "-", "--target", "vta", input=damaged, status=1).stderr


def test_an_overflow_stops_compiling_but_not_analysis(cli, tmp_path):
    (tmp_path / "m").write_text("""
        stage(acc, accumulators), stage(a, inputs), stage(b, weights),
        temporal(k, 16), temporal(j, 16), temporal(i, 1), tensorize(gemm)""")
    flags = [EXAMPLES / "integer" / "matmul.mlir", "--target", "vta", "--schedule", tmp_path / "m"]
    assert "warning: the mapping overflows buffer 'inputs'" in cli("explain", *flags).stderr
    assert "error: the tiles overflow buffer" in cli("run", *flags, status=1).stderr


STAGES = "stage(acc, accumulators), stage(a, inputs), stage(b, weights)"


@pytest.mark.parametrize(
    ("target", "mapping", "message"),
    [
        ("vta", "spatial(i, 1), tensorize(gemm)", "has one tensor unit, and no others"),
        ("vta", "temporal(k, 16), stage(acc, accumulators)", "only complete sums are stored"),
        ("vta", "stage(a, inputs), stage(a, weights)", "the operand is already staged"),
        ("vta", "stage(a, inputs), stage(b, l2)", "has no buffer 'l2'"),
        ("vta", STAGES, "end the mapping with tensorize(gemm)"),
        ("vta", "stage(a, inputs), tensorize(gemm)", "needs 'b' in 'weights'"),
        ("vta", f"{STAGES}, tensorize(gemm)", "at most 1 of i; 16 of j; 16 of k; and 1 of any"),
        ("vta", f"{STAGES}, tensorize(mma)", "its instructions are: gemm"),
        ("vta", "roles\ntemporal(i, 1)", "unknown role 'i'; use n, g, k, y, x, c, r, s"),
        ("vta", "roles\ntensorize(gemm)", "no mapping in this file is legal for any op"),
        ("maestro", "spatial(i, 1), spatial(j, 1)", "the 'pe' units already have their tiles"),
        ("maestro", "cluster(lane, 4)", "its levels are: pe"),
        ("maestro", "stage(a, l1, [k, i])", "in no layout"),
        ("maestro", "stage(a, l1), stage(a, l2)", "from the outermost inwards"),
        ("maestro", "tensorize(gemm)", "has no instructions"),
    ],
)
def test_illegal_mappings(cli, tmp_path, target, mapping, message):
    (tmp_path / "m").write_text(mapping)
    flags = ["--target", target, "--schedule", tmp_path / "m"]
    error = cli("explain", EXAMPLES / "integer" / "matmul.mlir", *flags, status=1).stderr
    assert re.search(r"/m:\d+:\d+: error: ", error)
    assert message in error


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("vta", "type: i8", "type: f16", "cannot compute with 'f16'; use i8"),
        ("vta", "type: i8", "type: i64", "is wider than the accumulator"),
        ("vta", "memory: inputs", "memory: memory", "there is no scratchpad 'memory'"),
        ("vta", "dims: i, k", "dims: i, j", "has other dimensions; write 'i, k'"),
        ("vta", "load_cycles: 0", "load_cycles: 4", "can hold only one of its inputs"),
        ("vta", "combiner: add", "combiner: min", "no instruction with 'min' here"),
        ("vta", "kind: scratchpad", "kind: cache", "is out of place"),
        ("vta", "bytes_per_cycle: 8", "bytes_per_cycle: 0", "needs 'bytes_per_cycle'"),
        ("vta", "vector_lanes", "element_bytes", "unknown key 'element_bytes'; a tensor machine"),
        ("maestro", "    per: pe\n", "", "works from a buffer of its own"),
        ("maestro", "per: pe", "per: core", "unknown level 'core'; the levels are pe"),
        ("maestro", "    watts: ", "    watts: 1, ", "expected the coefficients of 1, n and"),
        ("maestro", "backend: array", "backend: systolic", "opencl, array, tensor"),
    ],
)
def test_bad_machine_files(cli, tmp_path, name, old, new, message):
    text = cli("targets", name).stdout
    (tmp_path / "same.yaml").write_text(text)
    assert cli("targets", tmp_path / "same.yaml").stdout == text
    (tmp_path / "bad.yaml").write_text(text.replace(old, new))
    error = cli("targets", tmp_path / "bad.yaml", status=1).stderr
    assert re.search(rf"bad.yaml:\d+:\d+: .*{re.escape(message)}", error)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["tune", "--target", "vta"], "is only a model, so there is nothing to measure"),
        (["compile", "-o", "lib.so", "--target", "vta"], "no library can run on it"),
        (["compile", "--emit", "tis"], "is not a tensor machine"),
        (["bench", "--target", "maestro"], "is analysed, and not simulated"),
    ],
)
def test_what_a_model_of_a_chip_cannot_do(cli, tmp_path, command, message):
    program = EXAMPLES / "integer" / "matmul.mlir"
    assert message in cli(*command, program, cwd=tmp_path, status=1).stderr
