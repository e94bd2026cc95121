"""Who is in the cluster, as workers come and go."""

import statistics
import threading
import time
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version

from distributed import Client

from mdhc.cluster import _tasks
from mdhc.cluster._machines import Kinds, Network

POLL_SECONDS = 0.2
PROBE_BYTES = 8 << 20


@dataclass(frozen=True)
class Worker:
    """`machine` names its kind, and `backend` is "cpu", "opencl" or "cuda"."""

    name: str
    address: str
    machine: str
    backend: str
    cores: int


class Roster:
    """A thread keeps it current, by replacing the dictionaries. They go by address."""

    def __init__(self, client: Client, kinds: Kinds) -> None:
        self.client, self.kinds = client, kinds
        self.workers: dict[str, Worker] = {}
        self.unusable: dict[str, str] = {}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="mdhc-roster", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(timeout=10)

    def count_kinds(self) -> Counter[str]:
        return Counter(sorted(worker.machine for worker in self.workers.values()))

    def _watch(self) -> None:
        while not self._closed.is_set():
            try:
                self._refresh()
            except Exception as error:  # Dask has many ways to say that the scheduler is gone.
                self.workers, self.unusable = {}, {"the scheduler": f"it does not answer: {error}"}
            self._closed.wait(POLL_SECONDS)

    def _refresh(self) -> None:
        present = set(self.client.nthreads())
        if not self.workers.keys() <= present:
            self.workers = {key: each for key, each in self.workers.items() if key in present}
        unusable = {key: reason for key, reason in self.unusable.items() if key in present}
        found = {}
        if new := sorted(present - self.workers.keys() - unusable.keys()):
            answers = self.client.run(_tasks.announce, workers=new, on_error="return")
            for address, answer in answers.items():
                if isinstance(answer, BaseException):
                    unusable[address] = str(answer) or repr(answer)
                elif answer[1] != version("mdhc"):
                    unusable[address] = f"it has mdhc {answer[1]}; install {version('mdhc')}"
                else:
                    name, _, machine = answer
                    kind = self.kinds.add(machine)
                    found[address] = Worker(name, address, kind, machine.backend, machine.cores)
        if found:
            self.workers = self.workers | found
        self.unusable = unusable

    def measure_network(self) -> Network:
        """From here to one worker. A task takes two such round trips."""
        workers = list(self.workers)[:1]

        def time_call(size: int) -> float:
            start = time.perf_counter()
            self.client.run(len, bytes(size), workers=workers, on_error="ignore")
            return time.perf_counter() - start

        latency = statistics.median(time_call(0) for _ in range(5))
        return Network(PROBE_BYTES / min(time_call(PROBE_BYTES) for _ in range(2)), 2 * latency)
