"""Planning and pricing, for clusters that do not exist, and the file of a queue."""

import itertools
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

import cluster as benchmark
import kernel_rows
import mdhc
from mdhc.cluster import Job, plan
from mdhc.cluster._option import Cut, Option, Predictor
from mdhc.cluster._planner import Planner, Request
from mdhc.cluster._queue_file import read_queue
from mdhc.cluster._simulation import simulate

PRODUCT = Path(__file__).parents[2] / "examples" / "matmul.mlir"


def option(seconds, *team, program=0):
    cut = Cut(0, 0, "i", False, (1,) * len(team)) if len(team) > 1 else None
    return Option(program, team, cut, 0, seconds)


def play(workers, arrivals, **hooks):
    planner = Planner(Predictor())
    planner.set_workers({kind: [f"{kind}{n}" for n in range(count)] for kind, count in workers})
    done = simulate(planner, arrivals, **hooks)
    return [(*done[request], request.retargets) for _, request in arrivals]


def test_the_fast_device_goes_to_the_job_that_gains_most():
    little, much = ([option(a, "gpu"), option(b, "cpu")] for a, b in [(9, 10), (10, 100)])
    done = play([("gpu", 1), ("cpu", 1)], [(0, Request(little)), (0, Request(much))])
    assert [(placed.workers, end) for placed, end, _ in done] == [(("cpu0",), 10), (("gpu0",), 10)]


def test_a_job_is_split_only_while_nobody_else_needs_the_workers():
    options = [option(10, "cpu"), option(6, "cpu", "cpu"), option(4, *["cpu"] * 4)]
    for count, width in [(1, 4), (16, 1)]:
        done = play([("cpu", 4)], [(0, Request(options)) for _ in range(count)])
        assert {len(placed.workers) for placed, _, _ in done if placed.start == 0} == {width}


@pytest.mark.parametrize(("deadline", "end"), [(None, 18), (30, 18), (14, 10), (5, 18)])
def test_only_a_deadline_that_can_be_met_jumps_the_queue(deadline, end):
    short = [(0, Request([option(4, "cpu")])) for _ in range(2)]
    done = play([("cpu", 1)], [*short, (0, Request([option(10, "cpu")], deadline=deadline))])
    assert done[-1][1] == end


def test_an_overdue_job_makes_others_move():
    stuck, waiting = Request([option(1, "gpu")]), Request([option(2, "gpu"), option(9, "cpu")])
    later = Request([option(1, "other")])
    done = play(
        [("gpu", 1), ("cpu", 1), ("other", 1)],
        [(0, stuck), (0.5, waiting), (200, later)],
        get_seconds=lambda placed: 1000 if placed.request is stuck else placed.seconds,
    )
    assert (done[1][0].workers, done[1][1:]) == (("cpu0",), (209, 1))


def test_measurements_carry_over_to_other_programs_on_that_kind_alone():
    predictor = Predictor()
    for program in range(40):
        predictor.observe(option(1, "gpu", program=program), 0, 3)
    assert predictor.get_seconds(option(1, "gpu", program=39), 10) == pytest.approx(30)
    assert 20 < predictor.get_seconds(option(1, "gpu", program="new"), 10) < 30
    assert predictor.get_seconds(option(1, "cpu", program="new"), 10) == 10


@pytest.mark.parametrize("seed", range(5))
def test_every_job_runs_once_and_no_worker_twice(seed):
    draw, teams = random.Random(seed), ["a", "b", "aa", "ab", "aab", "aaabb"]
    arrivals = []
    for _ in range(150):
        options = [option(draw.uniform(1, 9), *team) for team in draw.sample(teams, 2)]
        arrival = draw.choice([0, draw.uniform(0, 300)])
        arrivals.append((arrival, Request(options, deadline=draw.choice([None, arrival + 30]))))
    done = play([("a", 3), ("b", 2)], arrivals, get_seconds=lambda _: draw.uniform(0, 12))
    for (arrival, request), (placed, _, _) in zip(arrivals, done, strict=True):
        assert placed.start >= arrival
        assert placed.option in request.options
        assert tuple(worker[0] for worker in dict.fromkeys(placed.workers)) == placed.option.team
    for (one, end, _), (other, other_end, _) in itertools.combinations(done, 2):
        assert end <= other.start or other_end <= one.start or not {*one.workers} & {*other.workers}


def test_the_planner_beats_simpler_policies_on_a_trace():
    """On made-up prices. `make cluster` has the cost model's."""
    draw = random.Random(0)
    programs = [
        [option(base * draw.lognormvariate(0, 0.6), kind) for kind, base in speeds]
        for speeds in [list(zip(benchmark.WORKERS, (1, 2, 8, 20), strict=True))] * 16
    ]
    trace = benchmark.Trace.draw(programs, load=0.7, seed=0)
    ours = trace.play(benchmark.make_planner())
    assert trace.play(benchmark.Greedy(is_first_come=True)) >= 1.3 * ours
    assert trace.play(benchmark.Greedy(is_first_come=False)) >= 1.1 * ours


@pytest.mark.parametrize(
    ("kernel", "strategy", "dimension", "workers"),
    [
        (kernel_rows.matmul(64, 64, 64), "whole", None, 1),
        (kernel_rows.matmul(1 << 16, 64, 1 << 14), "shard", "i", 4),
        (kernel_rows.matmul(64, 64, 1 << 24), "reduce", "k", 4),
        (kernel_rows.histogram(1 << 30, 256), "reduce", "i", 4),
        # Its result would take longer to send than to compute.
        (kernel_rows.matmul(1 << 14, 1 << 14, 16), "whole", None, 1),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_cost_model_picks_the_strategy(kernel, strategy, dimension, workers):
    (outcome,) = plan([Job(kernel.source, repeat=10**5)], ["x86-64-v3"] * 4)
    assert (outcome.strategy, outcome.dimension) == (strategy, dimension)
    assert len(outcome.workers) == workers


def test_a_job_too_large_for_one_worker_is_split_and_f64_avoids_a_device_without(cli, tmp_path):
    text = cli("targets", "opencl-gpu").stdout.replace("doubles: true", "doubles: false")
    small = re.sub(r"(kind: main\n +capacity:).*", r"\1 64 MiB", text)
    (tmp_path / "small.yaml").write_text(small)
    source, workers = kernel_rows.matvec(4096, 8192).source, [tmp_path / "small.yaml"] * 4
    assert len(plan([Job(source)], workers)[0].workers) == 4
    with pytest.raises(mdhc.Error, match="opencl-gpu: it cannot compute in f64"):
        plan([Job(source.replace("f32", "f64"))], workers)


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ("[]", "2:7: expected a list of jobs"),
        ("[{name: a}]", "2:8: the key 'program' is missing"),
        ("[{program: p, repeats: 2}]", "2:21: unknown key 'repeats'; use program, inputs"),
        ("[{program: p, program: q}]", "2:21: the key 'program' is repeated"),
        ("[{program: p, repeat: 0}]", "2:8: repeat must be a whole number from 1, not 0"),
        ("[{program: p, arrival: nan}]", "2:8: arrival must be a number of seconds"),
        ("[{program: p, strategy: shard, workers: 1}]", "2:8: the strategy 'shard' cannot use 1"),
        ("[{program: p, shapes: 8x8}]", "2:29: '8x8' is not an argument's position and shape"),
        ("[{program: p, inputs: queue.yaml}]", "2:29: .* is no .npy array"),
        ("[{program: p, outputs: p}]", "2:8: the output .* is in use"),
        ("[{program: p]", "2:19: expected ',' or '}'"),
        ("[" * 5000, " its brackets nest too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_queues(tmp_path, jobs, message):
    (tmp_path / "queue.yaml").write_text(f"version: 1\njobs: {jobs}")
    with pytest.raises(mdhc.Error, match=f"queue.yaml:{message}"):
        read_queue(tmp_path / "queue.yaml")


def test_a_dry_run_reads_a_file_from_windows_and_locates_a_refusal(bin_dir, tmp_path):
    def run(more, version=1):
        text = f"version: {version}\r\njobs:\r\n- name: 007\r\n  program: {PRODUCT}\r\n{more}"
        (tmp_path / "queue.yaml").write_bytes(text.encode("utf-16"))
        command = [bin_dir / "mdhc-cluster", "run", "queue.yaml", "--dry-run", "--json"]
        command += ["--workers", "2*x86-64, a100"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    (job,) = json.loads(run("  arrival: 1e1").stdout)["jobs"]
    assert (job["name"], job["start"], job["workers"]) == ("007", 10, ["a100-1"])
    refused = run("  targets: opencl")
    assert refused.returncode == 1
    assert "error: queue.yaml:3:3: job '007' is refused: no worker can run it" in refused.stderr
    assert "queue.yaml:1:10: this release does not read version '2'" in run("", 2).stderr
