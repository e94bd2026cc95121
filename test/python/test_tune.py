"""`mdhc tune`, with real workers. No test depends on which mapping is fastest."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

PRODUCT = """
func.func @product(%a: tensor<24x40xf32>, %b: tensor<40x33xf32>) -> tensor<24x33xf32> {
  %c = mdh.hom [i = 24 concat, j = 33 concat, k = 40 reduce add]
      ins(%a[i, k] : tensor<24x40xf32>, %b[k, j] : tensor<40x33xf32>) {
  ^bb0(%x: f32, %y: f32):
    %p = arith.mulf %x, %y : f32
    mdh.yield %p : f32
  } -> [i, j] : tensor<24x33xf32>
  return %c : tensor<24x33xf32>
}
"""

LAYERS = """
!T = tensor<32x32xf32>
func.func @layers(%x: !T, %w: !T) -> !T {
  %zeros = arith.constant dense<0.0> : !T
  %a = linalg.matmul ins(%x, %w : !T, !T) outs(%zeros : !T) -> !T
  %b = linalg.tanh ins(%a : !T) outs(%zeros : !T) -> !T
  %c = linalg.matmul ins(%b, %w : !T, !T) outs(%zeros : !T) -> !T
  %d = linalg.tanh ins(%c : !T) outs(%zeros : !T) -> !T
  %e = linalg.matmul ins(%d, %w : !T, !T) outs(%zeros : !T) -> !T
  return %e : !T
}
func.func @other(%x: !T) -> !T {
  return %x : !T
}
"""

SQUARE = """
func.func @square(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.square ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
"""

# The indices are valid only from 100 on, and come from another op, in a loop.
LOOKUP = """
func.func @lookup(%table: tensor<8xf32>, %keys: tensor<50xi64>) -> tensor<50xf32> {
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %count = arith.constant 3 : index
  %zeros = arith.constant dense<0.0> : tensor<50xf32>
  %rows = mdh.hom [i = 50 concat] ins(%keys[i] : tensor<50xi64>) {
  ^bb0(%key: i64):
    %base = arith.constant 100 : i64
    %row = arith.subi %key, %base : i64
    mdh.yield %row : i64
  } -> [i] : tensor<50xi64>
  %total = scf.for %n = %first to %count step %step iter_args(%sums = %zeros) -> tensor<50xf32> {
    %next = mdh.hom [i = 50 concat] ins(%rows[i] : tensor<50xi64>, %sums[i] : tensor<50xf32>) {
    ^bb0(%row: i64, %sum: f32):
      %at = arith.index_cast %row : i64 to index
      %entry = mdh.gather %table[%at] : tensor<8xf32>
      %new = arith.addf %sum, %entry : f32
      mdh.yield %new : f32
    } -> [i] : tensor<50xf32>
    scf.yield %next : tensor<50xf32>
  }
  return %total : tensor<50xf32>
}
"""

COUNT = """
func.func @count(%bins: tensor<?xindex>) -> tensor<4xi32> {
  %axis = arith.constant 0 : index
  %length = tensor.dim %bins, %axis : tensor<?xindex>
  %zeros = arith.constant dense<0> : tensor<4xi32>
  %counts = mdh.hom [i = %length hint 300 concat] ins(%bins[i] : tensor<?xindex>) {
  ^bb0(%bin: index):
    %one = arith.constant 1 : i32
    mdh.yield %one : i32 at [%bin]
  } -> scatter add [?] into %zeros : tensor<4xi32>
  return %counts : tensor<4xi32>
}
"""

SUM = """
func.func @sum(%x: tensor<64xf32>) -> tensor<f32> {
  %y = mdh.hom [i = 64 reduce add] ins(%x[i] : tensor<64xf32>) {
  ^bb0(%v: f32):
    mdh.yield %v : f32
  } -> [] : tensor<f32>
  return %y : tensor<f32>
}
"""

# Ends on its trials, however slow the machine.
BRIEF = ["--time", 200, "--threads", 1]


@pytest.fixture(autouse=True)
def database(cache_dir, tmp_path, monkeypatch):
    """Works in an empty folder, and returns that of the database."""
    monkeypatch.chdir(tmp_path)
    Path("product.mlir").write_text(PRODUCT)
    return cache_dir / "tuning"


@pytest.fixture
def tune(cli):
    """tune(program, *flags) returns the ops of the summary."""

    def run(program, *flags, trials=2, **options):
        Path("program.mlir").write_text(program)
        done = cli("tune", "program.mlir", "--json", "--trials", trials, *BRIEF, *flags, **options)
        return json.loads(done.stdout)["ops"]

    return run


def read_log():
    text = Path("log").read_text() if Path("log").exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def read_process(pid):
    """Its name, state and parent, or None once it has gone."""
    try:
        head, tail = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)
    except OSError:
        return None
    state, parent = tail.split()[:2]
    return None if state in "ZX" else (head.split("(", 1)[1], state, int(parent))


def find_workers(parent, name="mdhc-"):
    processes = {int(p.name): read_process(p.name) for p in Path("/proc").glob("[0-9]*")}
    return [pid for pid, p in processes.items() if p and p[2] == parent.pid and name in p[0]]


@pytest.fixture
def running(bin_dir):
    """A search without end that has made a few trials, on one core and so with one builder."""
    flags = ["--time", "500", "--patience", "0", "--threads", "1", "--json", "--log", "log"]
    bound = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with subprocess.Popen(
        [*bound, bin_dir / "mdhc", "tune", "product.mlir", *flags, "-o", "tuned.mlir"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            wait_for(lambda: any(t["technique"] == "incumbent" for t in read_log()))
            wait_for(lambda: len(read_log()) >= 3)
            yield process
        finally:
            process.kill()


def test_the_winner_is_stored_written_and_replayed(cli, tune):
    (op,) = tune(PRODUCT, "--log", "log", "-o", "tuned.mlir", trials=6)
    assert op["stopped"] == "trials"
    assert op["trials"] == sum(op["trials_by_technique"].values()) == 6
    assert 0 < op["measured_seconds"] <= op["incumbent_seconds"]
    assert Path(op["stored_in"]).exists()

    mapped = cli("compile", "product.mlir", "--emit", "mapped", "--threads", 1).stdout
    assert op["mapping"] in mapped
    assert Path("tuned.mlir").read_text() == mapped
    cli("run", "tuned.mlir", "--check")

    trials = read_log()
    assert [trial["trial"] for trial in trials] == [1, 2, 3, 4, 5, 6]
    assert len({trial["mapping"] for trial in trials}) == 6
    assert op["mapping"] in {trial["mapping"] for trial in trials}
    for trial in trials:
        assert trial["predicted_seconds"] > 0
        assert (trial["measured_seconds"] is not None) == (trial["status"] == "ok")
    Path("last.map").write_text(trials[-1]["mapping"])
    replayed = cli("compile", "product.mlir", "--emit", "mapped", "--schedule", "last.map")
    assert trials[-1]["mapping"] in replayed.stdout


def test_the_stored_mapping_is_the_next_incumbent(tune):
    (first,) = tune(PRODUCT)
    entry = Path(first["stored_in"]).read_text()
    (second,) = tune(PRODUCT, "--log", "log", trials=1)
    assert [(t["technique"], t["mapping"]) for t in read_log()] == [("incumbent", first["mapping"])]
    assert Path(second["stored_in"]).read_text() == entry


def test_another_schedule_must_beat_the_models_to_be_stored(cli, tune):
    tune(PRODUCT, "--schedule", "naive", "--log", "log", trials=1)
    model = cli("compile", "product.mlir", "--emit", "mapped", "--threads", 1, "--schedule=model")
    assert sorted(f"<{trial['mapping']}>" in model.stdout for trial in read_log()) == [False, True]


def test_without_the_model_the_search_starts_from_plain_loops(tune):
    (op,) = tune(PRODUCT, "--no-model", trials=3)
    assert op["trials_by_technique"] == {"start": 3}


def test_like_ops_are_tuned_once(cli, tune):
    ops = tune(LAYERS, "--function", "layers", "-o", "tuned.mlir", trials=1)
    assert [(op["op"], op["count"], op["trials"]) for op in ops] == [(1, 2, 1), (3, 1, 1)]
    assert Path("tuned.mlir").read_text().count("#mapping.plan") == 3
    cli("run", "tuned.mlir", "--check")


def test_run_time_extents_are_tuned_at_their_hints(cli, tune, database):
    tune(SQUARE, "--shape", "0=1001", "-o", "tuned.mlir", trials=1)
    (op,) = tune(Path("tuned.mlir").read_text(), trials=1)
    assert [Path(op["stored_in"])] == list(database.glob("*.yaml"))

    np.save("x.npy", np.ones(77, np.float32))
    done = cli("tune", "tuned.mlir", "--input", "x.npy", "--trials", 1, *BRIEF)
    assert "has the hint 1001, but these inputs give it the extent 77" in done.stderr


def test_random_indices_follow_the_programs_own_hints(cli):
    Path("count.mlir").write_text(COUNT)
    done = cli("tune", "count.mlir", "--trials", 1, *BRIEF)
    assert "stored in" in done.stdout
    assert "has the hint" not in done.stderr


def test_indices_come_from_the_given_inputs(cli, tune):
    np.save("table.npy", np.arange(8, dtype=np.float32))
    np.save("keys.npy", 100 + np.arange(50) % 8)
    ops = tune(LOOKUP, "--input", "table.npy", "--input", "keys.npy", trials=1)
    assert [op["stopped"] for op in ops] == ["trials", "trials"]

    done = cli("tune", "program.mlir", "--json", "--trials", 1, *BRIEF, status=1)
    assert "program.mlir:14:13: error: cannot tune this op" in done.stderr
    assert "--input" in done.stderr
    assert [op["stopped"] for op in json.loads(done.stdout)["ops"]] == ["trials", "error"]


def test_wrong_answers_are_caught(cli, database):
    # The reference's f64 keeps the ones beside 2^40; no order of additions in f32 does.
    np.save("x.npy", np.float32([2**40, *[1] * 62, -(2**40)]))
    Path("sum.mlir").write_text(SUM)
    done = cli("tune", "sum.mlir", "--input", "x.npy", "--log", "log", *BRIEF, status=1)
    assert "but the reference gives 62" in done.stderr
    assert {trial["status"] for trial in read_log()} == {"wrong"}
    assert not list(database.glob("*.yaml"))


def test_too_little_time_changes_nothing(cli, database):
    done = cli("tune", "product.mlir", "--time", "0.001")
    assert "not tuned" in done.stdout
    assert "give a longer --time" in done.stderr
    assert not list(database.glob("*.yaml"))


@pytest.mark.parametrize(
    ("worker", "how", "message"),
    [
        ("mdhc-run", signal.SIGSEGV, "the worker that ran it crashed: it was ended by signal 11"),
        ("mdhc-build", signal.SIGKILL, "the worker that compiled it crashed"),
        ("mdhc-run", signal.SIGSTOP, ""),
        ("mdhc-build", signal.SIGSTOP, "compiling it did not end"),
    ],
    ids=["runner crashes", "builder crashes", "runner hangs", "builder hangs"],
)
def test_the_search_outlives_its_workers(running, worker, how, message):
    victim = wait_for(lambda: find_workers(running, worker))[0]

    # More than once, since a builder is also told to continue after each timing.
    def strike():
        if not read_process(victim):
            return True
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, how)
        return False

    wait_for(strike)
    count = len(read_log())
    wait_for(lambda: [trial["status"] for trial in read_log()[count:]].count("ok") >= 3)

    running.terminate()
    output, errors = running.communicate(timeout=120)
    assert running.returncode == 0
    assert message in errors
    assert sum(trial["status"] in ("crashed", "hung") for trial in read_log()) <= 1
    assert json.loads(output)["ops"][0]["stored_in"]


def test_ctrl_c_keeps_the_best_so_far(running):
    os.killpg(running.pid, signal.SIGINT)
    output, errors = running.communicate(timeout=120)
    assert running.returncode == 0
    assert "crashed" not in errors
    (op,) = json.loads(output)["ops"]
    assert op["stopped"] == "interrupted"
    assert Path(op["stored_in"]).exists()
    assert op["mapping"] in Path("tuned.mlir").read_text()


def test_a_kill_leaves_no_worker_and_no_file(running, tmp_path):
    workers = wait_for(lambda: find_workers(running))
    running.kill()
    wait_for(lambda: not any(map(read_process, workers)))
    assert {path.name for path in tmp_path.iterdir()} == {"log", "product.mlir"}


def test_progress_is_one_line_on_a_terminal(bin_dir):
    reader, terminal = pty.openpty()
    command = [bin_dir / "mdhc", "tune", "product.mlir", "--trials", "2", *map(str, BRIEF)]
    subprocess.run(command, stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(reader, 4096):
            shown += chunk
    os.close(reader)
    assert b"op 1, trial 2" in shown
    assert b"\n" not in shown


def test_the_result_is_shown_even_if_it_cannot_be_stored(cli, database):
    database.write_text("in the way")
    done = cli("tune", "product.mlir", "--trials", 1, "-o", "tuned.mlir", *BRIEF, status=1)
    assert "error:" in done.stderr
    assert done.stdout.splitlines()[1].strip() in Path("tuned.mlir").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("product.mlir --time 0", "--time takes a positive number of seconds, not '0'"),
        ("product.mlir --time nan", "--time takes a positive number"),
        ("product.mlir --time 10s", "--time takes a positive number"),
        ("product.mlir --trials 0", "--trials takes a positive number"),
        ("product.mlir --patience -1", "--patience takes a whole number"),
        ("product.mlir --seed x", "--seed takes a whole number"),
        ("product.mlir --target reference", "nothing to tune"),
        ("product.mlir -o ./product.mlir", "would replace 'product.mlir'"),
        ("product.mlir --log product.mlir", "would replace 'product.mlir'"),
        ("product.mlir --log out -o ./out", "would replace './out'"),
        ("product.mlir --log - --json", "standard output"),
        ("product.mlir -o missing/out", "cannot write 'missing/out'"),
        ("product.mlir --log missing/log", "cannot write 'missing/log'"),
        ("product.mlir --input missing.npy", "but 1 --input was given"),
        ("layers.mlir --function other", "'other' has nothing to tune"),
        ("square.mlir", "square.mlir:3:8: error: cannot tell what extent to tune"),
    ],
)
def test_refusals(cli, arguments, message):
    Path("layers.mlir").write_text(LAYERS)
    Path("square.mlir").write_text(SQUARE)
    assert message in cli("tune", *arguments.split(), status=1).stderr
    assert Path("product.mlir").read_text() == PRODUCT


def test_a_foreign_target_is_refused(cli):
    rows = [line.split() for line in cli("targets").stdout.splitlines()]
    foreign = next(row[0] for row in rows if row[1:3] in (["no", "aarch64"], ["no", "x86_64"]))
    assert "cannot run here" in cli("tune", "product.mlir", "--target", foreign, status=1).stderr


def test_given_candidates_are_the_only_ones(tune, cli):
    given = ["temporal(i, 4)", "cluster(lane, 4), spatial(i, 1)"]
    Path("candidates").write_text(";".join(given))
    tune(SUM, "--op", 1, "--candidates", "candidates", "--log", "log", trials=9)
    first, *others = read_log()
    assert (first["technique"], first["relative_time"]) == ("incumbent", 1)
    assert {trial["mapping"] for trial in others if trial["relative_time"] > 0} == set(given)

    Path("candidates").write_text("temporal(i, 4); temporal(i, ?)")
    flags = ["tune", "program.mlir", "--candidates", "candidates"]
    assert "candidates:1:17: error: a candidate has no roles" in cli(*flags, status=1).stderr
    assert "among the ops that can be tuned: 1" in cli(*flags, "--op", 2, status=1).stderr


def test_an_op_with_packed_weights_gets_its_tuned_mapping(tune, cli):
    weights = np.arange(128 * 256, dtype=np.float32).tobytes().hex()
    (op,) = tune(f"""
    func.func @f(%a: tensor<64x128xf32>, %c: tensor<64x256xf32>) -> tensor<64x256xf32> {{
      %w = arith.constant dense<"0x{weights}"> : tensor<128x256xf32>
      %y = linalg.matmul ins(%a, %w : tensor<64x128xf32>, tensor<128x256xf32>)
                         outs(%c : tensor<64x256xf32>) -> tensor<64x256xf32>
      return %y : tensor<64x256xf32>
    }}""")
    (used,) = json.loads(cli("explain", "program.mlir", "--threads", 1, "--json").stdout)["ops"]
    assert (used["mapping_origin"], used["mapping"]) == ("database", op["mapping"])


def test_an_op_in_a_loop_is_measured_in_the_middle_iteration(cli):
    # With the first iteration's counter, the view would leave its array.
    program = """func.func @main(%a: tensor<8x64xf32>) -> tensor<8x64xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %last = scf.for %i = %c0 to %c8 step %c1 iter_args(%b = %a) -> tensor<8x64xf32> {
        %is_later = arith.cmpi sgt, %i, %c0 : index
        %next = scf.if %is_later -> tensor<8x64xf32> {
          %row = mdh.hom [j = 64 concat] ins(%b[%i - 1, j] : tensor<8x64xf32>) {
          ^bb0(%above: f32):
            mdh.yield %above : f32
          } -> [%i, j] into %b : tensor<8x64xf32>
          scf.yield %row : tensor<8x64xf32>
        } else {
          scf.yield %b : tensor<8x64xf32>
        }
        scf.yield %next : tensor<8x64xf32>
      }
      return %last : tensor<8x64xf32>
    }"""
    assert "stored in" in cli("tune", "-", "--trials", "2", input=program).stdout
