"""Arrays, the dataflows that ship, and the search for hardware."""

import csv
import itertools
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
ARRAY = EXAMPLES / "machines" / "array.yaml"
NETWORK = EXAMPLES / "maestro" / "network.m"
DATAFLOWS = sorted((EXAMPLES / "dataflows").glob("*-stationary.mapping"))
SPACE = """
version: 1
vary:
  pe.count: [16, 64, 256]
  l1.capacity: [32 B, 256 B]
  l2.capacity: [8 KiB, 64 KiB]
"""
AXES = ("predicted_seconds", "energy_joules", "area_um2")


@pytest.fixture
def explore(cli, tmp_path):
    def run(space, *arguments, target=ARRAY, status=0):
        (tmp_path / "space.yaml").write_text(space)
        flags = ["--target", target, "--space", tmp_path / "space.yaml", "-o", tmp_path / "out"]
        done = cli("explore", *(arguments or [NETWORK]), *flags, status=status)
        if status:
            return done.stderr
        with (tmp_path / "out" / "front.csv").open() as file:
            return list(csv.DictReader(file))

    return run


def assert_replays(cli, folder, row):
    flags = ["--target", folder / row["machine"], "--schedule", folder / row["mappings"]]
    report = json.loads(cli("explain", row["program"], "--json", *flags).stdout)
    assert report["warnings"] == []
    for key in ("predicted_seconds", "energy_joules"):
        assert report[key] == pytest.approx(float(row[key]), rel=1e-12)
    for key in ("area_um2", "power_watts"):
        assert report["accelerator"][key] == float(row[key])


def test_the_front_is_within_its_limits_and_replays(cli, explore, tmp_path):
    rows = explore(SPACE + "limits: {area_um2: 3e6, seconds: 1e-4}")
    assert len(rows) > 2
    for row in rows:
        assert float(row["area_um2"]) <= 3e6
        assert float(row["predicted_seconds"]) <= 1e-4
        assert_replays(cli, tmp_path / "out", row)
    for one, other in itertools.permutations(rows, 2):
        assert any(float(one[axis]) > float(other[axis]) for axis in AXES)
    assert sorted(rows, key=lambda row: float(row["energy_delay"]))[0] == rows[0]
    plot = ElementTree.parse(tmp_path / "out" / "front.svg")
    assert len(plot.findall(".//{*}title")) == len(rows)
    assert explore(SPACE + "limits: {area_um2: 3e6, seconds: 1e-4}") == rows


@pytest.mark.parametrize(
    ("objective", "axis"), [*zip(("time", "energy", "area"), AXES, strict=True)]
)
def test_the_objective_orders_the_front(explore, objective, axis):
    figures = [float(row[axis]) for row in explore(f"{SPACE}objective: {objective}")]
    assert figures == sorted(figures)


def test_free_mappings_beat_each_fixed_dataflow(explore):
    best = float(explore(SPACE)[0]["energy_delay"])
    assert len(DATAFLOWS) == 3
    for dataflow in DATAFLOWS:
        assert best < float(explore(SPACE, NETWORK, "--schedule", dataflow)[0]["energy_delay"])


def test_a_larger_variant_stays_only_for_its_score(explore, tmp_path):
    larger = tmp_path / "=larger.m"
    larger.write_text(NETWORK.read_text().replace("K: 16, C: 3", "K: 4096, C: 3"))
    space = "version: 1\nvary: {pe.count: 64}\n"

    def list_programs(scores):
        return {Path(row["program"]).name for row in explore(space + scores, NETWORK, larger)}

    assert list_programs("") == list_programs("scores: [70, 76]") == {"network.m", "=larger.m"}
    assert list_programs("scores: [76, 70]") == {"network.m"}


def test_a_tensor_machine_is_explored_and_runs(cli, explore, tmp_path):
    program = EXAMPLES / "integer" / "cnn.mlir"
    space = "version: 1\nvary: {gemm.k.extent: [8, 32], inputs.capacity: [1 KiB, 8 KiB]}"
    best = explore(space, program, target="vta")[0]
    assert_replays(cli, tmp_path / "out", best)
    flags = ["--target", tmp_path / "out" / best["machine"]]
    cli("run", program, "--check", *flags, "--schedule", tmp_path / "out" / best["mappings"])


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (
            "version: 1\nvary: {pe.size: [1]}",
            "2:8: 'array' has no key 'pe.size' to vary; it has pe.",
        ),
        ("version: 1\nvary: {pe.count: [4, 0]}", "2:22: bad value '0' for 'count'"),
        ("version: 2", "version 2 is newer"),
        (SPACE + "scores: [1, 2]", "there are 2 scores for 1 programs"),
        (SPACE + "limits: {watts: 1e-6}", "no design is within the limits: the least area"),
        (SPACE + "limits: {joules: 1e-12}", "no design is within the limits: the least time"),
        ("version: 1\nvary: {l1.capacity: 4 B}", "no design has a legal mapping that fits"),
    ],
)
def test_what_cannot_be_explored(explore, space, message):
    error = explore(space, status=1)
    assert "error: " in error
    assert message in error


@pytest.mark.parametrize("dataflow", DATAFLOWS, ids=lambda path: path.stem)
def test_a_dataflow_keeps_its_operand_still(cli, dataflow):
    flags = [EXAMPLES / "convolution.mlir", "--target", ARRAY, "--schedule", dataflow]
    cli("run", *flags, "--check")
    (op,) = json.loads(cli("explain", *flags, "--json").stdout)["ops"]
    assert op["mapping_origin"] == "file"
    reuse = {use["name"]: use["temporal_reuse"] for use in op["levels"][0]["operands"]}
    name, least = {
        "weight-stationary": ("filters", 56),
        "row-stationary": ("filters", 56),
        "output-stationary": ("result", 3 * 3 * 32),
    }[dataflow.stem]
    assert reuse[name] >= least


@pytest.mark.parametrize(
    "name", ["argmax", "best_match", "coupled_cluster", "histogram", "jacobi", "prefix_sum"]
)
@pytest.mark.parametrize("schedule", ["model", "random:1"])
def test_any_program_runs_as_mapped_on_a_hierarchy(cli, name, schedule):
    flags = [EXAMPLES / f"{name}.mlir", "--target", EXAMPLES / "machines" / "chiplets.yaml"]
    flags += ["--schedule", schedule]
    for op in json.loads(cli("explain", *flags, "--json").stdout)["ops"]:
        assert op["macs"] / 1024 <= op["cycles"]
        assert 0 < op["accelerator"]["utilization"] <= 1
    cli("run", *flags, "--check")
