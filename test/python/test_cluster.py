"""Jobs and tuning on real Dask clusters, all on the loopback address."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import ml_dtypes
import numpy as np
import psutil
import pytest
from dask_jobqueue import SLURMCluster
from distributed import LocalCluster, Security

import kernel_rows
import mdhc
from mdhc.cluster import Cluster, Job
from mdhc.cluster._locks import holding
from mdhc.cluster._machines import Machine

EXAMPLES = Path(__file__).parents[2] / "examples"
PRODUCT = EXAMPLES / "integer" / "matmul.mlir"
A, B = (np.random.default_rng(0).integers(-128, 128, s, np.int8) for s in [(200, 300), (300, 250)])
# Its extents are known only from the arrays, and it sums in a wider type than it has.
LAYER = """
func.func @layer(%x: tensor<?x?xbf16>, %w: tensor<?xbf16>, %b: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = linalg.matvec ins(%x, %w : tensor<?x?xbf16>, tensor<?xbf16>)
                     outs(%b : tensor<?xbf16>) -> tensor<?xbf16>
  %z = linalg.abs ins(%y : tensor<?xbf16>) outs(%b : tensor<?xbf16>) -> tensor<?xbf16>
  return %z : tensor<?xbf16>
}"""
LOOKUP = """
func.func @lookup(%table: tensor<5xf32>, %ids: tensor<3xindex>) -> tensor<3xf32> {
  %y = mdh.hom [i = 3 concat] ins(%ids[i] : tensor<3xindex>) {
  ^bb0(%id: index):
    %x = mdh.gather %table[%id] : tensor<5xf32>
    mdh.yield %x : f32
  } -> [i] : tensor<3xf32>
  return %y : tensor<3xf32>
}"""


def wait_until(holds):
    end = time.monotonic() + 60
    while not (found := holds()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return found


@pytest.fixture(scope="module", params=["opencl"])
def started(request):
    with Cluster(workers=["cpu", "cpu", request.param]) as cluster:
        yield cluster


@pytest.fixture
def cluster(started):
    wait_until(lambda: len(started.workers) == 3)
    return started


def kill(cluster, name):
    (address,) = [worker.address for worker in cluster.workers if worker.name == name]
    os.kill(cluster._roster.client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
    wait_until(lambda: address not in [worker.address for worker in cluster.workers])


def frozen():
    """Holds up all workers, as a measurement on their processors would."""
    return holding(Machine.describe("cpu"), alone=True)


def assert_is_the_product(outcome):
    np.testing.assert_array_equal(outcome.results[0], A.astype(np.int32) @ B, strict=True)


def test_workers_announce_their_machines_and_listen_on_loopback(cluster):
    assert [(worker.name, worker.backend) for worker in cluster.workers] == [
        ("cpu-1", "cpu"),
        ("cpu-2", "cpu"),
        ("opencl-1", "opencl"),
    ]
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("strategy", ["shard", "reduce"])
def test_unlike_workers_give_the_answer_of_one(cluster, strategy):
    draw = np.random.default_rng(1)
    small = [draw.integers(-3, 4, s).astype(ml_dtypes.bfloat16) for s in [(37, 501), 501, 37]]
    jobs = [
        Job(PRODUCT, [A, B], strategy=strategy, workers=3, repeat=2),
        Job(LAYER, small, strategy=strategy, workers=3),
    ]
    for job, outcome in zip(jobs, cluster.run(jobs), strict=True):
        assert (outcome.strategy, set(outcome.machines)) == (strategy, {"cpu", "opencl"})
        expected = mdhc.compile(job.program)(*job.inputs)
        np.testing.assert_array_equal(outcome.results[0], expected, strict=True)


def test_a_waiting_job_is_retargeted_when_the_queue_changes(cluster):
    def occupy(target, count):
        return cluster.submit([Job(PRODUCT, [A, B], targets=target, workers=1)] * count)

    planner = cluster._dispatcher._planner
    with frozen():
        first = occupy("cpu", 2) + occupy("opencl", 1)
        wait_until(lambda: all(future.running() for future in first))
        (waiting,) = cluster.submit([Job(PRODUCT, [A, B], repeat=20, workers=1)])
        (planned,) = wait_until(lambda: planner._plan.copy())
        crowd = occupy(planned.option.team[0], 100)
        wait_until(lambda: planned.request.retargets)
    outcome = waiting.result()
    for future in [future for future in crowd if not future.cancel()]:
        assert_is_the_product(future.result())
    assert outcome.machines != planned.option.team
    assert outcome.retargets > 0
    assert_is_the_product(outcome)


def test_killing_a_worker_loses_no_job(cluster):
    """One job is mid-run, with a part on that worker. The other can only wait for its successor."""
    client = cluster._roster.client
    (shared,) = cluster.submit([Job(PRODUCT, [A, B], strategy="reduce", workers=3, repeat=60)])
    wait_until(lambda: any("run_part" in str(key) for key in list(client.futures)))
    with frozen():
        (bound,) = cluster.submit([Job(PRODUCT, [A, B], targets="opencl")])
        kill(cluster, "opencl-1")
    assert shared.result().restarts > 0
    for future in (shared, bound):
        assert_is_the_product(future.result())


def test_killing_a_worker_loses_no_measurement(cluster, cache_dir):
    seen, overlaps, done = [], [], threading.Event()

    def note(trial):
        seen.append(trial)
        if len(seen) == 3:
            kill(cluster, trial["worker"])

    def watch():
        while not done.wait(0.05):
            tuners = {}
            for each in psutil.process_iter(["cmdline", "cwd", "cpu_affinity"]):
                if "--candidates" in (each.info["cmdline"] or ()) and each.info["cpu_affinity"]:
                    tuners.setdefault(each.info["cwd"], set()).update(each.info["cpu_affinity"])
            used = [n for folder, own in tuners.items() if "mdhc-" in (folder or "") for n in own]
            overlaps.append(len(used) - len(set(used)))

    program = kernel_rows.matmul(24, 40, 32).source
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        found = cluster.tune(program, seconds=600, trials=10, on_trial=note)
    finally:
        done.set()
        watcher.join()
    assert set(overlaps) == {0}
    assert [(tuned.machine, tuned.error) for tuned in found] == [("cpu", None), ("opencl", None)]
    assert sorted(cache_dir.glob("tuning/*")) == sorted(Path(tuned.stored_in) for tuned in found)
    for tuned in found:
        assert tuned.trials == [trial for trial in seen if trial["machine"] == tuned.machine]
        assert len({trial["mapping"] for trial in tuned.trials}) == len(tuned.trials) == 10
        (op,) = mdhc.explain(program, cluster._roster.kinds.get_file(tuned.machine))["ops"]
        assert (op["mapping_origin"], op["mapping"]) == ("database", tuned.mapping)
    assert {trial["worker"] for trial in seen} == {"cpu-1", "cpu-2", "opencl-1"}


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (Job(PRODUCT, targets="cuda"), "cpu: it is not among the job's targets, cuda"),
        (Job(PRODUCT, workers=4), "that takes 4 workers, and 3 could serve"),
        (Job(EXAMPLES / "jacobi.mlir", strategy="shard"), "no concat dimension, outside its loops"),
        (Job(kernel_rows.prefix_sum(1 << 44).source), "its arrays take 140,737,488,355,328 bytes"),
        (Job(PRODUCT, [A, A]), r"input 1 has the shape \(200, 300\); give a tensor<300x250xi8>"),
        (Job("func.func @f() {"), "<string>:1:15: error: "),
    ],
)
def test_what_no_worker_can_run_is_refused_at_once(cluster, job, reason):
    with frozen(), pytest.raises(mdhc.Error, match=f"(?s)job '2' is refused: .*{reason}"):
        cluster.submit([Job(PRODUCT), job])


def test_a_fault_fails_its_job_alone(cluster):
    table = np.arange(5, dtype=np.float32)
    bad, good = cluster.run([Job(LOOKUP, [table, np.array([0, n, 2])]) for n in (5, 4)])
    assert (good.results[0].tolist(), bad.restarts) == ([0, 4, 2], 0)
    with pytest.raises(mdhc.Error, match=r"job '1' failed: <string>:5:10: .*out of"):
        _ = bad.results


def test_measured_times_correct_predictions(cluster):
    job = Job(kernel_rows.matmul(8, 8, 8).source, repeat=20000, targets="cpu")
    (ran,), (planned,) = cluster.run([job]), cluster.plan([job])
    assert planned.predicted_seconds == pytest.approx(ran.end - ran.start, abs=0.01)


def test_the_command_runs_a_queue_on_a_given_scheduler(cluster, bin_dir, tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)
    (tmp_path / "queue.yaml").write_text(f"""
        version: 1
        jobs:
          - {{name: <b>, program: {PRODUCT}, inputs: [a.npy, b.npy], outputs: c.npy, workers: 2}}
          - {{program: {PRODUCT}, arrival: 0.5, deadline: 0.5}}""")
    address = cluster._roster.client.scheduler.address
    command = [bin_dir / "mdhc-cluster", "run", tmp_path / "queue.yaml", "--scheduler", address]
    printed = subprocess.check_output([*command, "--json", "--report", tmp_path / "page.html"])
    first, second = json.loads(printed)["jobs"]
    assert (len(first["workers"]), second["start"] >= 0.5) == (2, True)
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), A.astype(np.int32) @ B)
    page = (tmp_path / "page.html").read_text()
    assert page.count("class='predicted'") == page.count("class='actual'") == 3
    assert "<b>" not in page
    assert "late" in page


def test_a_worker_that_cannot_run_its_target_says_why():
    with pytest.raises(mdhc.Error, match=r"(?s)0 of 1 worker.*has no predicted time of its own"):
        Cluster(workers=["vta"])


def test_tls(tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "cluster.pem")
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=mdhc"]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = {"distributed.comm.require-encryption": True}
    settings["distributed.comm.tls.ca-file"] = certificate
    for role in ("client", "scheduler", "worker"):
        settings[f"distributed.comm.tls.{role}"] = {"cert": certificate, "key": key}
    with dask.config.set(settings):
        quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        options = {"host": "127.0.0.1", "protocol": "tls://", "scheduler_kwargs": quiet}
        with (
            LocalCluster(n_workers=1, processes=False, security=Security(), **options) as theirs,
            Cluster(theirs.scheduler_address) as cluster,
        ):
            assert cluster.workers[0].address.startswith("tls://127.0.0.1:")
            assert_is_the_product(cluster.run([Job(PRODUCT, [A, B])])[0])


def test_slurm(tmp_path, monkeypatch):
    """These stand in for Slurm's commands, and run the job's script here."""
    scripts = {
        "sbatch": 'cp "$1" "$0.job"; setsid sh "$0.job" >/dev/null 2>&1 & echo Submitted job $!',
        "scancel": 'kill -9 "-$1"',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    with SLURMCluster(
        cores=1,
        memory="4GB",
        job_script_prologue=["export MDHC_TARGET=cuda-emulated"],
        worker_extra_args=["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    ) as slurm:
        slurm.scale(jobs=1)
        with Cluster(slurm) as cluster:
            assert [worker.backend for worker in cluster.workers] == ["cuda"]
            table = np.arange(5, dtype=np.float32)
            (outcome,) = cluster.run([Job(LOOKUP, [table, np.array([3, 1, 2])], targets="cuda")])
            assert outcome.results[0].tolist() == [3, 1, 2]
