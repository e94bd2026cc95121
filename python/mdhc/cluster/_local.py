"""A cluster on this computer, which listens on the loopback address alone."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from distributed import LocalCluster

import mdhc
from mdhc._native import Error
from mdhc.cluster._machines import Machine
from mdhc.cluster._tasks import TARGET_VARIABLE

LOOPBACK = "127.0.0.1"
MAX_WORKERS = 256


def name_workers(targets: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for stem in (Path(target).stem for target in targets):
        seen[stem] += 1
        names.append(f"{stem}-{seen[stem]}")
    return names


def count_own_cores(targets: Sequence[str]) -> int:
    """The workers divide the cores evenly. One for a CUDA device needs none to itself."""
    sharers = sum(target != "cuda" for target in targets)
    return max(Machine.describe("cpu").cores // max(sharers, 1), 1)


def _list_cores() -> list[set[int]]:
    """The processors of each core that this process may use."""
    cores: dict[str, set[int]] = {}
    for number in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{number}/topology/thread_siblings_list")
        key = siblings.read_text() if siblings.exists() else str(number)
        cores.setdefault(key, set()).add(number)
    return list(cores.values())


@contextlib.contextmanager
def _confined(processors: set[int]) -> Iterator[None]:
    """A process that this thread starts inherits its processors."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, processors)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class LocalWorkers:
    """Each is a `dask worker` of its own, whose nanny replaces it if it dies.

    Dask's own local workers would import the caller's main module again, and change its
    environment.
    """

    def __init__(self, targets: Sequence[str]) -> None:
        if not 0 < len(targets) <= MAX_WORKERS:
            raise Error(f"a local cluster has 1 to {MAX_WORKERS} workers, not {len(targets)}")
        share, cores = count_own_cores(targets), _list_cores()
        self._folder = tempfile.TemporaryDirectory(prefix="mdhc-", ignore_cleanup_errors=True)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        quiet = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
        self.scheduler = LocalCluster(
            n_workers=0, host=LOOPBACK, scheduler_kwargs=quiet, silence_logs="CRITICAL"
        )
        first = 0
        for name, target in zip(name_workers(targets), targets, strict=True):
            own = [cores[(first + offset) % len(cores)] for offset in range(share)]
            first += 0 if target == "cuda" else share
            with _confined(set().union(*(cores if target == "cuda" else own))):
                self._start(name, target, share)

    def _start(self, name: str, target: str, threads: int) -> None:
        command = [sys.executable, "-P", "-m", "dask", "worker", self.scheduler.scheduler_address]
        command += [f"--name={name}", "--nthreads=1", "--memory-limit=0", "--death-timeout=60"]
        command += [f"--host={LOOPBACK}", "--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
        command += [f"--local-directory={self._folder.name}"]
        paths = [str(Path(mdhc.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        environment = {
            TARGET_VARIABLE: target,
            "OMP_NUM_THREADS": str(threads),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }
        with Path(self._folder.name, f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                command,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C is for the caller, which may still need its workers.
                start_new_session=True,
            )

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = Path(self._folder.name, f"{name}.log").read_text(errors="replace")
                raise Error(f"the worker '{name}' did not start:\n{log[-2000:].strip()}")

    def close(self) -> None:
        for process in self._processes.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self.scheduler.close()
        self._folder.cleanup()
