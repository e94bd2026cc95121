"""The commands of `mdhc`, their usage errors, and --check."""

import json
import re
from collections import Counter

import numpy as np
import pytest

SUM = """
func.func @sum(%x: tensor<3xf32>) -> tensor<f32> {
  %y = mdh.hom [k = 3 reduce add] ins(%x[k] : tensor<3xf32>) {
  ^bb0(%e: f32):
    mdh.yield %e : f32
  } -> [] : tensor<f32>
  return %y : tensor<f32>
}
"""


@pytest.fixture
def mdhc(cli, tmp_path):
    (tmp_path / "sum.mlir").write_text(SUM)
    return lambda command, **options: cli(*command.split(), cwd=tmp_path, **options)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "name a command"),
        ("runn sum.mlir", "Unknown subcommand 'runn'\nnote: Did you mean 'run'?"),
        ("run", "name a program"),
        ("run sum.mlir x.npy", "name one program, not also 'x.npy'"),
        ("run sum.mlir --chek", "Unknown command line argument '--chek'\nnote: Did you mean"),
        ("run sum.mlir --input", "an option lacks a valid value"),
        ("run sum.mlir --threads two", "--threads takes a positive number, not 'two'"),
        ("run missing.mlir", "cannot read 'missing.mlir': No such file"),
        ("run .", "cannot read '.': Is a directory"),
        ("compile sum.mlir", "a shared library needs a file"),
        ("compile sum.mlir --emit ptx", "target 'cpu' does not produce ptx"),
        ("compile sum.mlir --emit spirv", "target 'cpu' does not produce spirv"),
        ("compile sum.mlir --emit c", "cannot emit 'c'; choose shared, mdh,"),
        ("compile sum.mlir --emit mdh -o ./sum.mlir", "the output './sum.mlir' would replace"),
        ("targets cpu reference", "name one target"),
    ],
)
def test_usage_errors(mdhc, command, message):
    assert f"error: {message}" in mdhc(command, status=1).stderr


def test_help_lists_only_our_options(mdhc):
    options = set(re.findall(r"^  --([\w-]+)", mdhc("bench --help").stdout, re.MULTILINE))
    ours = {"function", "input", "json", "schedule", "shape", "strict-math", "target", "threads"}
    ours |= {"define"}
    assert options - {"help", "help-list", "version"} == ours


def test_a_failed_compilation_keeps_the_output(mdhc, tmp_path):
    (tmp_path / "out").write_text("earlier")
    mdhc("compile sum.mlir --emit tam --function other -o out", status=1)
    assert (tmp_path / "out").read_text() == "earlier"
    mdhc("compile sum.mlir --emit mdh -o out")
    assert "mdh.hom" in (tmp_path / "out").read_text()


def test_mlir_flags_reach_the_passes(mdhc):
    assert mdhc("run sum.mlir --mlir-print-ir-after=mdh-schedule").stderr.count("IR Dump") == 1
    log = mdhc("run sum.mlir --mlir-print-ir-after-all --mlir-timing").stderr
    assert "IR Dump After" in log
    assert log.count("Total Execution Time") == 1
    dumps, _, report = log.partition("Total Execution Time")
    ran = re.findall(r"IR Dump After (\w+)", dumps)
    assert Counter(ran) <= Counter(re.findall(r"%\) +(\w+)", report))


def test_bench_reports_json(mdhc):
    report = json.loads(mdhc("bench sum.mlir --json --threads 1").stdout)
    assert 0 < report["fastest_seconds"] <= report["measured_seconds"]
    assert report["calls"] >= 5
    assert report["compile_seconds"] > 0


def test_a_printed_machine_is_a_target(mdhc, tmp_path):
    assert re.search(r"^cpu +yes", mdhc("targets").stdout, re.MULTILINE)
    description = mdhc("targets x86-64-v3").stdout
    (tmp_path / "copy.yaml").write_text(description.replace("false", "False"))
    assert mdhc("targets copy.yaml").stdout == description


@pytest.mark.parametrize(
    ("terms", "status", "message"),
    [
        ([1, 2, 3], 0, "result 0 matches the reference: 1 element"),
        ([1, np.nan, 3], 0, "matches"),
        ([1, np.inf, 3], 0, "matches"),
        # In sequence, f32 loses the 1 and then overflows; the reference's f64 does neither.
        ([1e8, 1, -1e8], 1, "element [] is 0, not 1"),
        ([3e38, 3e38, -3e38], 1, "element [] is inf, not 3e+38"),
    ],
)
def test_check(mdhc, tmp_path, terms, status, message):
    np.save(tmp_path / "x.npy", np.float32(terms))
    done = mdhc("run sum.mlir --schedule naive --input x.npy --output y.npy --check", status=status)
    assert message in done.stdout + done.stderr
    assert (tmp_path / "y.npy").exists() == (status == 0)


# The second op's axes are transposed, and everything in the first depends on the position.
LARGE = """
func.func @main(%a: tensor<?x700xi32>, %b: tensor<700x900xi32>, %c: tensor<900xi32>)
    -> tensor<900x?xi32> {
  %first = arith.constant 0 : index
  %m = tensor.dim %a, %first : tensor<?x700xi32>
  %p = mdh.hom [i = %m concat, j = 900 concat, k = 700 reduce add] where (k <= i)
      ins(%a[i - 1, k] if (i >= 9) else 5 : tensor<?x700xi32>, %b[k, j] : tensor<700x900xi32>) {
  ^bb0(%x: i32, %y: i32):
    %j = mdh.index j
    %position = arith.index_cast %j : index to i32
    %shifted = arith.addi %y, %position : i32
    %product = arith.muli %x, %shifted : i32
    mdh.yield %product : i32
  } init(%c[899 - j] : tensor<900xi32>) -> [i, j] : tensor<?x900xi32>
  %q = mdh.hom [i = %m concat, j = 900 concat]
      ins(%p[i, j] : tensor<?x900xi32>, %c[j] : tensor<900xi32>) {
  ^bb0(%x: i32, %y: i32):
    %mixed = arith.xori %x, %y : i32
    mdh.yield %mixed : i32
  } -> [j, i] : tensor<900x?xi32>
  return %q : tensor<900x?xi32>
}
"""


def test_check_samples_a_large_program(mdhc):
    report = mdhc("run - --shape 0=701x700 --check", input=LARGE).stdout
    assert re.search(r"reference: a sample of \d+ of 630900 elements, compared exactly", report)
