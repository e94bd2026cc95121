"""`mdhc explain`: the form of its reports, and the figures that follow from counting."""

import json
import os
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from random_homs import draw, write_function

FOLDER = Path(__file__).resolve().parents[2] / "examples"
# The command line reads StableHLO only once it is converted.
EXAMPLES = sorted(set(FOLDER.rglob("*.mlir")) - set(FOLDER.glob("stablehlo/*")))
NOT_A_NUMBER = re.compile(r"\b(nan|inf)\b", re.IGNORECASE)
BYTES = ["footprint_bytes", "buffer_bytes", "read_bytes", "written_bytes"]


def matmul(m=96, n=80, k=64, suffix="", name="main"):
    return f"""
func.func @{name}(%a: tensor<{m}x{k}xf32>, %b: tensor<{k}x{n}xf32>) -> tensor<{m}x{n}xf32> {{
  %c = mdh.hom [i = {m} concat, j = {n} concat, k = {k} reduce add]
      ins(%a[i, k] : tensor<{m}x{k}xf32>, %b[k, j] : tensor<{k}x{n}xf32>) {{
  ^bb0(%x: f32, %y: f32):
    %p = arith.mulf %x, %y : f32
    mdh.yield %p : f32
  }} -> [i, j] : tensor<{m}x{n}xf32> {suffix}
  return %c : tensor<{m}x{n}xf32>
}}"""


def chain(length, shape="64"):
    kind = f"tensor<{shape}xf32>"
    steps = "".join(
        f"  %{i + 1} = linalg.exp ins(%{i} : {kind}) outs(%{i} : {kind}) -> {kind}\n"
        for i in range(length)
    )
    return f"func.func @main(%0: {kind}) -> {kind} {{\n{steps}  return %{length} : {kind}\n}}"


class Page(HTMLParser):
    """The tags, attributes and text of a page whose elements nest properly."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text, self.open = [], [], "", []
        self.feed(source)
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag != "meta":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data


class Explainer:
    """Explains a program, given as text or a Path, for a machine that is the same everywhere."""

    def __init__(self, cli, folder):
        self.cli, self.folder = cli, folder

    def run(self, program, *flags, target="x86-64-v3", **options):
        if not isinstance(program, Path):
            (self.folder / "program.mlir").write_text(program)
            program = "program.mlir"
        return self.cli("explain", program, "--target", target, *flags, cwd=self.folder, **options)

    def text(self, *arguments, **options):
        text = self.run(*arguments, **options).stdout
        assert not NOT_A_NUMBER.search(text)
        return text

    def data(self, *arguments, **options):
        output = self.run(*arguments, "--json", **options).stdout
        return json.loads(output, parse_constant=pytest.fail)

    def op(self, *arguments, **options):
        (op,) = self.data(*arguments, **options)["ops"]
        return op

    def page(self, *arguments, **options):
        source = self.run(*arguments, "--html", "-", **options).stdout
        assert not NOT_A_NUMBER.search(source)
        return Page(source)

    def file(self, text):
        (self.folder / "given.mapping").write_text(text)
        return ["--schedule", "given.mapping"]


@pytest.fixture
def explain(cli, tmp_path):
    return Explainer(cli, tmp_path)


def words(text):
    return " ".join(text.split())


def test_a_product_is_counted(explain):
    data = explain.data(matmul(), "--threads", 3)
    (op,) = data["ops"]
    assert (data["version"], data["function"], data["machine"]["threads"]) == (1, "main", 3)
    assert op["location"] == {"name": None, "file": "program.mlir", "line": 3, "column": 8}
    assert [(d["name"], d["extent"], d["combiner"]) for d in op["dimensions"]] == [
        ("i", 96, None),
        ("j", 80, None),
        ("k", 64, "add"),
    ]
    assert (op["class"], op["macs"], op["operations"]) == ("contraction", 491_520, 983_040)
    assert isinstance(op["macs"], int)
    assert data["predicted_seconds"] == op["predicted_seconds"] > 0
    assert op["cycles"] == pytest.approx(op["predicted_seconds"] * data["machine"]["clock_hertz"])
    main_memory = {use["name"]: use["footprint_bytes"] for use in op["levels"][-1]["operands"]}
    assert main_memory.items() >= {"a": 96 * 64 * 4, "result": 96 * 80 * 4}.items()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_figures_agree_with_each_other(explain, example):
    for op in explain.data(example)["ops"]:
        limits = [limit["cycles"] for limit in op["limits"]]
        assert limits == sorted(limits, reverse=True)
        assert op["bottleneck"] == op["limits"][0]["name"]
        moving = sum(level["energy_joules"] for level in op["levels"])
        others = op["compute_energy_joules"] + op["idle_energy_joules"]
        assert op["energy_joules"] == pytest.approx(moving + others)
        for level in op["levels"]:
            for key in BYTES:
                parts = [use[key] for use in level["operands"]]
                assert level[key] == pytest.approx(sum(parts), abs=len(parts))

        for other in op["runners_up"]:
            ratio = other["cycles"] / op["cycles"]
            verdict = "tie" if abs(ratio - 1) < 0.01 else "slower" if ratio > 1 else "code_size"
            assert other["verdict"] == verdict
            assert other["differences"]
            assert not other["is_models_choice"]
            for change in other["limit_changes"]:
                assert (change["runner_up_cycles"] > change["in_use_cycles"]) == (ratio > 1)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_text_fits_and_its_mapping_can_be_pasted(explain, cli, example):
    drawn = [example, "--schedule", f"random:{EXAMPLES.index(example)}"]
    text = explain.text(*drawn)
    assert [line for line in text.splitlines() if len(line) > 100 or line.endswith(" ")] == []
    pasted = "\n".join(re.findall(r"^  Mapping, drawn by .*\n((?:    .*\n)+)", text, re.MULTILINE))
    emit = ["--emit", "mapped", "--target", "x86-64-v3"]
    again = cli("compile", example, *explain.file(pasted), *emit, cwd=explain.folder)
    assert again.stdout == cli("compile", *drawn, *emit).stdout


@pytest.mark.parametrize("first", [0, 20])
def test_any_op_under_any_mapping(explain, first):
    arguments = [write_function(list(map(draw, range(first, first + 20))))]
    arguments += ["--schedule", f"random:{first}"]
    assert max(map(len, explain.text(*arguments).splitlines())) <= 100
    for op in explain.data(*arguments)["ops"]:
        code = [line["code"] for line in op["loop_nest"]]
        started = {line.split()[0] for line in code if re.match(r"acc\d* = ", line)}
        assert set(re.findall(r"\bacc\d*", " ".join(code))) == started
        assert sum(line.startswith("result") for line in code) == 1


def test_long_names_still_fit(explain):
    program = matmul(8, 8, 8).replace("ins(%a", f"ins({'a' * 60} = %a")
    assert max(map(len, explain.text(program).splitlines())) <= 100


def test_a_runner_up_costs_what_it_is_said_to(explain):
    op = explain.op(matmul())
    assert len(op["runners_up"]) == 3
    other = op["runners_up"][-1]
    swapped = explain.op(matmul(), *explain.file(other["mapping"]))
    assert swapped["cycles"] == other["cycles"]
    first = swapped["runners_up"][0]
    assert (first["mapping"], first["is_models_choice"]) == (op["mapping"], True)
    assert other["mapping"] not in [each["mapping"] for each in swapped["runners_up"]]


def test_the_model_admits_that_it_would_do_better(explain):
    first = explain.op(matmul(), "--schedule", "naive")["runners_up"][0]
    assert first["verdict"] == "preferred"
    assert {"aspect": "lanes", "runner_up": "j x8", "in_use": "none"} in first["differences"]
    text = words(explain.text(matmul(), "--schedule", "naive"))
    assert re.search(r"times as fast \(.*?\), so the model would prefer it\. It lowers \w", text)


def test_origins(explain):
    def origins(program, *flags):
        return [op["mapping_origin"] for op in explain.data(program, *flags)["ops"]]

    planned = matmul(8, 8, 8, "{mapping.plan = #mapping.plan<temporal(k, 3)>}")
    assert origins(planned) == ["program"]
    assert origins(planned, "--schedule", "model") == ["model"]
    assert origins(planned, "--schedule", "naive") == ["naive"]
    assert origins(planned, "--schedule", "random:1") == ["random"]
    assert origins(planned, *explain.file("temporal(k, 3)")) == ["file"]
    two = planned.replace(
        "return %c",
        "%e = linalg.exp ins(%c : tensor<8x8xf32>) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>\n"
        "return %e",
    )
    assert origins(two) == ["program", "model"]
    assert origins(two, *explain.file("temporal(k, 2)")) == ["file", "model"]


def test_run_time_extents_say_what_was_assumed(explain):
    program = chain(1, "?")
    assert "= 1000 (a guess); give likely sizes with --shape" in explain.text(program)
    assert "= 77 (its hint)\n" in explain.text(program, "--shape", "0=77")
    op = explain.op(program, "--shape", "0=77")
    assert (op["macs"], op["dimensions"][0]["extent_source"]) == (77, "hint")


def test_loops_multiply_the_totals(explain, root):
    jacobi = (root / "examples/jacobi.mlir").read_text()
    data = explain.data(jacobi)
    (op,) = data["ops"]
    assert (op["runs"], op["runs_are_known"], data["macs"]) == (10, True, 10 * 256 * 256)
    assert data["predicted_seconds"] == pytest.approx(10 * op["predicted_seconds"])

    open_ended = jacobi.replace("%start: !grid", "%start: !grid, %sweeps: index")
    open_ended = open_ended.replace("%sweeps = arith.constant 10 : index", "")
    op = explain.op(open_ended)
    assert (op["runs"], op["runs_are_known"]) == (1, False)
    assert "each loop of unknown length as once" in words(explain.text(open_ended))


def test_many_ops(explain):
    # A mapping for each op keeps them from fusing.
    arguments = [chain(50), *explain.file("; ".join(["temporal(i, 8)"] * 50))]
    data = explain.data(*arguments)
    assert [op["location"]["line"] for op in data["ops"]] == list(range(2, 52))
    assert data["predicted_seconds"] == pytest.approx(50 * data["ops"][0]["predicted_seconds"])
    assert "3,200 points" in explain.text(*arguments).split("\nTotal\n")[1]
    page = explain.page(*arguments)
    assert (page.tags.count("details"), page.tags.count("circle")) == (50, 1)
    targets = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert {value for name, value in page.attributes if name == "href"} == targets


def test_the_function_and_a_foreign_machine_can_be_chosen(explain):
    program = matmul(8, 8, 8) + matmul(4, 4, 4, name="other")
    data = explain.data(program, "--function", "other", target="aarch64")
    assert (data["function"], data["machine"]["name"], data["macs"]) == ("other", "aarch64", 64)


def test_a_scratchpad_reports_its_buffer(explain, root):
    machine = root / "test/Analysis/Inputs/scratchpad.yaml"
    arguments = [matmul(), *explain.file("temporal(k, 8), stage(b, local)")]
    levels = {level["memory"]: level for level in explain.op(*arguments, target=machine)["levels"]}
    assert levels["local"]["buffer_bytes"] == 8 * 80 * 4
    assert "circle" in explain.page(*arguments, target=machine).tags


@pytest.mark.parametrize("extents", [(0, 5, 3), (4, 5, 0), (0, 0, 0)])
def test_zero_extents(explain, extents):
    assert "none: an extent is 0" in explain.text(matmul(*extents))
    op = explain.op(matmul(*extents))
    assert (op["macs"], op["runners_up"]) == (0, [])
    assert "null" not in json.dumps([op["cycles"], op["energy_joules"], op["levels"], op["limits"]])
    assert "circle" not in explain.page(matmul(*extents)).tags


def test_a_vast_op_prints_no_infinity(bin_dir):
    dims = ", ".join(f"d{i} = %n reduce add" for i in range(32))
    program = f"""func.func @main(%x: tensor<?xf32>, %n: index) -> tensor<f32> {{
  %y = mdh.hom [{dims}] ins(%x[d0] : tensor<?xf32>) {{
  ^bb0(%e: f32):
    mdh.yield %e : f32
  }} -> [] : tensor<f32>
  return %y : tensor<f32>
}}"""
    # Either the model reaches 1000 ** 32 points, or the op is refused.
    command = [bin_dir / "mdhc", "explain", "-"]
    done = subprocess.run(command, input=program, capture_output=True, text=True, check=False)
    refused = done.returncode == 1 and ":2:8: error: this op has too many points" in done.stderr
    assert refused or (done.returncode == 0 and not NOT_A_NUMBER.search(done.stdout))


def test_no_ops(explain):
    assert "no mapping to explain" in explain.text(chain(0))
    assert "no mapping to explain" in explain.page(chain(0)).text
    data = explain.data(chain(0))
    assert (data["predicted_seconds"], data["ops"]) == (0, [])


def test_an_empty_mapping_can_be_pasted(explain):
    scalar = chain(1).replace("64x", "")
    mapping = explain.op(scalar)["mapping"]
    assert explain.op(scalar, *explain.file(mapping))["mapping_origin"] == "file"


def test_the_page_stands_alone(explain, root):
    done = explain.run(root / "examples/matmul.mlir", "--html", "page.html", "--json")
    assert json.loads(done.stdout)["macs"] == 2**30
    source = (explain.folder / "page.html").read_text()
    page = Page(source)
    assert {"svg", "circle"} <= set(page.tags)
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert not re.search(r"https?:|url\(|@import", source)
    for heading in ["Roofline", "Traffic per level", "Energy per level", "Ops", "Runners-up"]:
        assert f">{heading}</h" in source


def test_names_stay_text(explain):
    markup = "<script>alert('&amp;')<script><img src=x>"
    quoted = f'"{markup}\\1B[2J\\FF"'
    path = explain.folder / os.fsdecode(markup.encode() + b"\xff.mlir")
    path.write_text(matmul(8, 8, 8, f"loc({quoted}({quoted}:1:2))", name=quoted))
    (explain.folder / markup).write_text("temporal(i, 2)")
    arguments = [Path(path.name), "--schedule", markup]

    page = explain.page(*arguments)
    assert not {"script", "img"} & set(page.tags)
    for text in [page.text, words(explain.text(*arguments))]:
        assert f"@{markup}\\1B[2J\\FF in {markup}\\FF.mlir" in text
        assert f"{markup}\\1B[2J\\FF ({markup}\\1B[2J\\FF:1:2)" in text
        assert f"from the file {markup}" in text
    data = explain.data(*arguments)
    assert data["function"] == data["ops"][0]["location"]["name"] == f"{markup}\x1b[2J\ufffd"
    assert data["file"] == f"{markup}\ufffd.mlir"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--html missing/page.html", "cannot write 'missing/page.html'"),
        ("--html=", "cannot write '': the name is empty"),
        ("--html ./program.mlir", "the output './program.mlir' would replace 'program.mlir'"),
        ("--html page.html --schedule page.html", "the output 'page.html' would replace"),
        ("--html - --json", "only one of --json, --html and --csv can use standard output"),
        ("--html page.html --schedule given.mapping", "machine 'x86-64-v3' has no memory 'l9'"),
        ("--html page.html --schedule best", "unknown schedule 'best'"),
    ],
)
def test_a_failure_is_reported_once_and_changes_nothing(explain, flags, message):
    explain.file("stage(a, l9)")
    (explain.folder / "page.html").write_text("earlier")
    done = explain.run(matmul(8, 8, 8), *flags.split(), status=1)
    assert f"error: {message}" in done.stderr
    assert (done.stderr.count("error:"), done.stdout) == (1, "")
    assert (explain.folder / "page.html").read_text() == "earlier"
    assert len(os.listdir(explain.folder)) == 3


def test_the_reference_has_nothing_to_explain(explain):
    assert "ignores mappings" in explain.run(matmul(), target="reference", status=1).stderr


def test_the_manual_describes_every_field(explain, root):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    described = set(re.findall(r"`(\w+)`", (root / "docs/explain.md").read_text()))
    for target in ["x86-64-v3", "a100"]:
        data = explain.data(matmul(), "--schedule", "naive", target=target)
        assert keys(data) - described == set()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_a_device_is_explained_in_every_form(explain, example):
    assert "Occupancy" in explain.text(example, target="a100")
    assert "Accesses" in explain.page(example, "--schedule", "random:1", target="h100").text
    for op in explain.data(example, target="opencl-gpu")["ops"]:
        kernel = op["kernel"]
        assert 0 < kernel["occupancy"] <= 1
        assert 0 < kernel["balance"] <= 1
        assert op["operations"] <= op["predicted_seconds"] * op["peak_operations_per_second"]
        assert op["spilled_registers"] == 0
