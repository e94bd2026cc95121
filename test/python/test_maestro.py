"""MAESTRO's files: its published results, dataflows that are wrong, and damaged text."""

import csv
import io
import json
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

DATA = Path(__file__).parent / "maestro"
HARDWARE = DATA / "hw" / "accelerator_1.m"
EXAMPLE = Path(__file__).parents[2] / "examples" / "maestro"
OPERANDS = ("input", "filter", "output")


def layer(dataflow, dimensions="K 8, C 6, R 3, S 3, Y 11, X 11", kind="CONV", more=""):
    return (
        f"Network n {{\n Layer L-1.a {{ Type: {kind} {more}\n Dimensions {{ {dimensions} }}\n"
        f" Dataflow {{\n{dataflow}\n}} }} }}\n"
    )


@pytest.fixture
def explain(cli, tmp_path):
    def run(text, *flags, status=0, target=HARDWARE):
        path = tmp_path / "net.m"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return cli("explain", path, "--target", target, *flags, status=status)

    return run


@pytest.fixture(scope="module")
def pairs(cli):
    """Each of MAESTRO's rows, with ours for the same layer."""
    with (DATA / "expected.csv").open() as file:
        theirs = list(csv.DictReader(file))
    ours = {}
    for name in {row["mapping"] for row in theirs}:
        done = cli("explain", DATA / "mapping" / name, "--target", HARDWARE, "--csv", "-")
        assert not re.search("skips|repeats", done.stderr)
        ours |= {(name, row["index"]): row for row in csv.DictReader(io.StringIO(done.stdout))}
    assert len(theirs) == len(ours) == 513
    return [(row, ours[row["mapping"], row["index"]]) for row in theirs]


def count_close(pairs, ours, theirs, tolerance, scale=1):
    return sum(
        abs(float(mine[ours]) * scale - float(row[theirs])) <= tolerance * float(row[theirs])
        for row, mine in pairs
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *((name, "true_macs") for name in ("macs", "output_l1_write")),
        *((f"{operand}_l1_read", "true_macs") for operand in OPERANDS),
        ("input_l2_write", "input_l2_write"),
        ("filter_l2_write", "filter_l2_write"),
        ("runtime_cycles", "recount_runtime"),
        ("input_l2_read", "recount_input_l2_read"),
        ("filter_l2_read", "recount_filter_l2_read"),
    ],
)
def test_exact_columns(pairs, ours, theirs):
    assert count_close(pairs, ours, theirs, 0) == len(pairs)


@pytest.mark.parametrize(
    ("column", "tolerance", "share"),
    [
        ("runtime_cycles", 0.05, 0.9),
        ("input_l2_read", 0.1, 0.6),
        ("filter_l2_read", 0.1, 0.75),
        ("output_l2_write", 0.1, 0.75),
    ],
)
def test_columns_that_maestro_gets_roughly_right(pairs, column, tolerance, share):
    assert count_close(pairs, column, column, tolerance) >= share * len(pairs)


def test_only_strided_layers_differ_in_their_outputs(pairs):
    for row, mine in pairs:
        text = (DATA / "mapping" / row["mapping"]).read_text().splitlines()
        own = "".join(text[int(mine["line"]) :]).split("Dataflow")[0]
        is_strided = re.search(r"Stride\s*{\s*X:? [2-9]", own) is not None
        assert (mine["output_l2_read"] != row["output_l2_read"]) == is_strided


def test_area_and_power_agree_where_the_buffers_do(pairs):
    sizes = ("l1_size_req", "l2_size_req")
    alike = [(row, mine) for row, mine in pairs if all(row[s] == mine[s] for s in sizes)]
    assert len(alike) > 300
    assert count_close(alike, "area_um2", "area", 1e-5) == len(alike)
    assert count_close(alike, "power_watts", "power", 1e-5, scale=1000) == len(alike)


def test_energy_follows_from_the_accesses(pairs):
    for _, mine in pairs:
        energy = float(mine["macs"]) + sum(
            cost * float(mine[f"{operand}_{memory}_{access}"])
            for memory, cost in (("l1", 1.68), ("l2", 18.61))
            for operand in OPERANDS
            for access in ("read", "write")
        )
        assert float(mine["energy_mac_units"]) == pytest.approx(energy, rel=1e-12)


def test_a_network_that_crashes_maestro_is_analysed(cli):
    done = cli("explain", DATA / "mapping" / "vgg16_rs.m", "--target", HARDWARE, "--json")
    assert re.search(r"vgg16_rs.m:13:4: warning: .*'CONV1' skips work: X and R", done.stderr)
    report = json.loads(done.stdout)
    assert [op["location"]["name"] for op in report["ops"]] == [f"CONV{n}" for n in range(1, 14)]
    assert report["ops"][0]["macs"] == 64 * 3 * 3 * 3 * 222 * 222
    assert sum("skips work" in warning["message"] for warning in report["warnings"]) == 13


@pytest.mark.parametrize(
    ("dataflow", "message"),
    [
        ("SpatialMap(2,3) K;", "skips work: tiles of 2 along K start 3 apart, so 1 after each"),
        ("SpatialMap(3,1) C;", "repeats work: tiles of 3 along C start 1 apart, so 2 of each"),
        ("SpatialMap(3,3) Y;", "skips work: tiles of 1 along Y' start 3 apart"),
        ("SpatialMap(5,1) X;", "repeats work: tiles of 3 along X' start 1 apart"),
        ("SpatialMap(2,2) Y;", "skips work: a tile of 2 along Y holds no whole window of 3"),
        ("SpatialMap(1,1) Y; SpatialMap(1,1) R;", "only the first 1 of the tile's 9 along Y'"),
        ("SpatialMap(1,1) K; SpatialMap(1,1) C;", "skips work: K and C advance together"),
        ("SpatialMap(4,4) K;", "overflows buffer 'l1': it needs 2,532 bytes (1,452 for input"),
    ],
)
def test_wrong_dataflows_get_located_warnings(explain, dataflow, message):
    done = explain(layer(dataflow), "--json")
    assert re.search(rf"net.m:[25]:\d+: warning: .*{re.escape(message)}", done.stderr)
    assert json.loads(done.stdout)["macs"] == 8 * 6 * 3 * 3 * 9 * 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: error: the file has no layers"),
        (layer("")[:-6], "4:11: error: this '{' is never closed"),
        (layer("SpatialMap(0,1) K;"), "5:12: error: expected a whole number"),
        (layer("SpatialMap(T,1) K;"), "constant that is defined above, but found 'T'"),
        (layer("SpatialMap(1,1) Q;"), "5:17: error: expected a dimension"),
        (layer("SpatialMap(1,1) M;"), "has no dimension 'M'"),
        (layer("Map(1,1) K;"), "expected TemporalMap, SpatialMap, Cluster"),
        (layer("SpatialMap(1,1) K; Cluster(512, P);"), "512 'pe' units does not fit in the 256"),
        (layer("", "K -8, C 1, R 1, S 1, Y 1, X 1"), "but found '-8'"),
        (layer("", "K 8, R 1, S 1, Y 1, X 1"), "2:8: error: layer 'L-1.a' lacks dimension C"),
        (layer("", "K 1, C 1, R 5, S 1, Y 3, X 1"), "Y is 3, less than the 5 of R"),
        (layer("", "M 2147483647, N 2147483647, K 9", "GEMM"), "multiply to more than 2^53"),
        (layer("", kind="POOL"), "expected CONV, DSCONV, NGCONV, TRCONV or GEMM"),
        ("Accelerator { }", "hardware goes in a file of its own"),
    ],
)
def test_malformed_networks(explain, text, message):
    assert message in explain(text, status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("num_pes: 4\ncores: 2", "hw.m:2:1: unknown key 'cores'; a hardware file has num_pes"),
        ("num_pes: 0", "hw.m:1:10: expected a whole number from 1"),
        ("noc_bw_cstr:", "but found the end of the file"),
    ],
)
def test_malformed_hardware(explain, tmp_path, text, message):
    (tmp_path / "hw.m").write_text(text)
    assert message in explain(layer(""), status=1, target=tmp_path / "hw.m").stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.upper().encode(),
        lambda text: text.lower().encode(),
        lambda text: text.replace(" {", "{").replace("'", "\u2019").encode("utf-16"),
    ],
)
def test_files_as_people_save_them(explain, tmp_path, save):
    def get_figures(network, hardware):
        (tmp_path / "HW.M").write_bytes(hardware)
        ops = json.loads(explain(network, "--json", target=tmp_path / "HW.M").stdout)["ops"]
        return [(op["cycles"], op["energy_mac_units"]) for op in ops]

    texts = [(EXAMPLE / name).read_text() for name in ("network.m", "hardware.m")]
    assert get_figures(*map(save, texts)) == get_figures(*map(str.encode, texts))


def test_a_huge_product_with_unit_tiles(explain):
    text = layer(
        "TemporalMap(1,1) M; TemporalMap(1,1) N; SpatialMap(1,1) K;", "M 4096 N 4096 K 4096", "GEMM"
    )
    assert json.loads(explain(text, "--json").stdout)["macs"] == 4096**3


def test_a_layer_without_a_dataflow_is_scheduled(explain):
    text = "Network n { Layer a { Type: GEMM Dimensions { M 64 N 64 K 64 } } }"
    done = explain(text, "--json")
    assert json.loads(done.stdout)["ops"][0]["mapping_origin"] == "model"
    assert not done.stderr


def test_names_stay_text(explain, tmp_path):
    text = layer("SpatialMap(1,1) K;").replace("L-1.a", '=<b"x')
    explain(text, "--csv", tmp_path / "t.csv", "--html", tmp_path / "t.html")
    with (tmp_path / "t.csv").open() as file:
        assert next(csv.DictReader(file))["layer"] == "'=<b\"x"
    assert '<b"x' not in (tmp_path / "t.html").read_text()


@pytest.mark.parametrize(
    ("kind", "group", "formula"),
    [
        ("CONV", "", "ncyxrs,kcrs->nkyx"),
        ("DSCONV", "", "ncyxrs,kcrs->nkcyx"),
        ("NGCONV", "G 2,", "ngcyxrs,gkcrs->ngkyx"),
    ],
)
def test_converted_layers_compute_convolutions(cli, run_mlir, tmp_path, kind, group, formula):
    dataflow = (
        "TemporalMap(2,2) K; SpatialMap(1,1) Y'; TemporalMap(6,4) X; TemporalMap(2,2) C;"
        "Cluster(3, P); SpatialMap(1,1) Y; SpatialMap(1,1) R;"
    )
    sizes = f"N 2, {group} K 3, C 5, R 3, S 2, Y 12, X 11"
    (tmp_path / "net.m").write_text(layer(dataflow, sizes, kind, "Stride { X: 2, Y: 3 }"))
    target = ["--target", HARDWARE]
    converted = cli("compile", tmp_path / "net.m", "--emit", "mapped", *target).stdout
    assert "temporal(x, 3), temporal(c, 2), cluster(pe, 3), spatial(r, 1)" in converted

    draw, groups = np.random.default_rng(0), (2,) if group else ()
    image = draw.integers(-4, 5, (2, *groups, 5, 12, 11)).astype(np.float32)
    filters = draw.integers(-4, 5, (*groups, 3, 5, 3, 2)).astype(np.float32)
    windows = sliding_window_view(image, (3, 2), (-2, -1))[..., ::3, ::2, :, :]
    (result,) = run_mlir(converted, image, filters, flags=target)
    np.testing.assert_array_equal(result, np.einsum(formula, windows, filters))


def damage(text, draw):
    words = re.findall(r"\w+'?|\s+|.", text)
    strange = ["{", "}", "0", "-1", "9" * 30, "2147483647", "Sz", "Y'", "G", "\0", "\xff", "//"]
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(words))
        numbers = [n for n, word in enumerate(words) if word.isdigit()]
        match draw.randrange(5):
            case 0:
                del words[at : at + draw.randint(1, 9)]
            case 1:
                words.insert(at, f" {draw.choice(words + strange * 9)} ")
            case 2:
                words[at:at] = words[at : at + draw.randint(1, 60)]
            case _:
                words[draw.choice(numbers)] = str(draw.choice([1, 2, 5, 7, 33, 4096, 2**31 - 1]))
    return "".join(words)


def test_damaged_files_never_crash(bin_dir, tmp_path, request):
    network, hardware = ((EXAMPLE / name).read_text() for name in ("network.m", "hardware.m"))
    first, verdicts = request.config.getoption("seed"), set()
    for seed in range(first, first + (request.config.getoption("draws") or 150)):
        draw = random.Random(seed)
        (tmp_path / "net.m").write_text(damage(network, draw))
        (tmp_path / "hw.m").write_text(damage(hardware, draw) if seed % 5 == 0 else hardware)
        command = [bin_dir / "mdhc", "explain", "net.m", "--target", "hw.m", "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60, check=False)
        verdicts.add(done.returncode)
        if done.returncode == 0:
            assert all(op["cycles"] > 0 for op in json.loads(done.stdout)["ops"]), seed
        else:
            assert done.returncode == 1, (seed, done.stderr)
            assert re.search(rb"(net|hw)\.m:\d+:\d+: ", done.stderr), (seed, done.stderr)
    assert verdicts == {0, 1}
