"""One search for each op and kind of machine runs here, and the workers measure for it."""

import itertools
import json
import math
import os
import queue
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from distributed import Future

from mdhc import _native
from mdhc._compile import make_options
from mdhc._native import Error
from mdhc.cluster import _tasks
from mdhc.cluster._roster import Roster, Worker
from mdhc.cluster._tasks import Arrays, Batch

BATCH_SIZE = 8
# A batch gets what is left of the time, within these bounds. So do the finals.
BATCH_SECONDS = (2.0, 60.0)
# Finalists are within this of the fastest. Without finals, a winner must lead by as much.
MARGIN = 0.08
# An op is given up after so many batches in a row that measured nothing.
MAX_FAILURES = 4
# About this much is known of a mapping that was cut short.
TOO_SLOW_RATIO = 4
POLL_SECONDS = 0.05

Trial = dict[str, Any]


@dataclass
class Tuned:
    """What became of like ops on one kind of machine, as `mdhc tune --json` has it."""

    machine: str
    op: int
    location: str | None
    mapping: str
    measured_seconds: float | None = None
    incumbent_seconds: float | None = None
    stored_in: str | None = None
    error: str | None = None
    trials: list[Trial] = field(default_factory=list, repr=False)


class _OpSearch:
    def __init__(self, search: _native.Search, position: int, kind: str, most: float) -> None:
        op = search.ops[position]
        self.search, self.position, self.incumbent = search, position, op.incumbent
        self.result = Tuned(kind, op.number, op.place or None, op.incumbent)
        self.weight, self.most = max(op.seconds, 1e-12), most
        # Of every mapping that was proposed.
        self.techniques = {op.incumbent: "incumbent"}
        self.measured: dict[str, Trial] = {}
        self.returned: list[str] = []
        self.num_batches = self.failures = 0
        self.is_exhausted = self.is_done = False

    def draw(self, progress: float) -> list[str]:
        """What was sent out in vain comes first."""
        mappings, self.returned = self.returned[:BATCH_SIZE], self.returned[BATCH_SIZE:]
        while len(mappings) < BATCH_SIZE and not self.is_exhausted:
            progress = max(progress, len(self.techniques) / self.most)
            found = len(self.techniques) < self.most and self.search.propose(
                self.position, progress
            )
            self.is_exhausted = not found
            if found and found.mapping not in self.techniques:
                self.techniques[found.mapping] = found.technique
                mappings.append(found.mapping)
        return mappings

    def record(self, trial: Trial, worker: Worker) -> Trial | None:
        """Gives it back, as the log has it, if it is new."""
        mapping = trial["mapping"]
        if mapping in self.measured or mapping not in self.techniques:
            return None
        if mapping == self.incumbent:
            if trial["status"] != "ok":
                return None
            self.result.incumbent_seconds = trial["measured_seconds"]
        # Workers differ and drift, so only the ratio to the incumbent counts.
        ratio = trial["relative_time"] or (TOO_SLOW_RATIO if trial["status"] == "too_slow" else 0)
        seconds = ratio * (self.result.incumbent_seconds or 0)
        self.search.observe(self.position, mapping, seconds or None)
        own = {"trial": len(self.measured) + 1, "technique": self.techniques[mapping]}
        trial = trial | own | {"machine": worker.machine, "worker": worker.name}
        del trial["best"]
        self.measured[mapping] = trial
        self.result.trials.append(trial)
        return trial

    def rank(self) -> list[tuple[float, str]]:
        ratios = [(trial["relative_time"], mapping) for mapping, trial in self.measured.items()]
        return sorted(pair for pair in ratios if pair[0])

    def list_finalists(self) -> list[str]:
        ranked = self.rank()
        near = [mapping for ratio, mapping in ranked if ratio < ranked[0][0] * (1 + MARGIN)]
        return [mapping for mapping in near if mapping != self.incumbent][:BATCH_SIZE]

    def conclude(self, finals: dict[str, Any] | None = None) -> None:
        result, self.is_done = self.result, True
        if finals and finals["measured_seconds"] and finals["mapping"] in self.techniques:
            result.mapping, result.incumbent_seconds = (
                finals["mapping"],
                finals["incumbent_seconds"],
            )
            result.measured_seconds = finals["measured_seconds"]
        elif result.incumbent_seconds:
            ratio, result.mapping = min([*self.rank(), (1 - MARGIN, self.incumbent)])
            ratio = 1 if result.mapping == self.incumbent else ratio
            result.measured_seconds = ratio * result.incumbent_seconds
        if not result.measured_seconds:
            return
        try:
            path = self.search.store(
                self.position, result.mapping, result.measured_seconds, len(self.measured)
            )
            result.stored_in = os.fsdecode(path) if path else None
        except Error as error:
            result.error = str(error)


@dataclass
class _Flight:
    op: _OpSearch
    worker: Worker
    batch: Batch
    future: Future


@dataclass
class Tuning:
    roster: Roster
    inputs: Arrays
    seconds: float
    patience: float
    on_trial: Callable[[Trial], None]

    def run(self, code: bytes, kinds: Sequence[str], trials: int | None, seed: int) -> list[Tuned]:
        """On Ctrl-C, it stores what has been found."""
        self._start, self._topic = time.monotonic(), f"mdhc-{uuid.uuid4()}"
        self._ops: list[_OpSearch] = []
        for kind in kinds:
            search = _native.Search(code, make_options(self.roster.kinds.get_file(kind)), seed)
            if search.warnings:
                warnings.warn(search.warnings, stacklevel=3)
            positions = range(len(search.ops))
            self._ops += [_OpSearch(search, n, kind, trials or math.inf) for n in positions]
        self._numbers = itertools.count()
        self._flights: dict[int, _Flight] = {}
        self._sent: dict[str, list[Future]] = {}
        self._seen = dict.fromkeys(kinds, time.monotonic())
        self._news: queue.SimpleQueue[tuple[float, tuple[int, str]]] = queue.SimpleQueue()

        self.roster.client.subscribe_topic(self._topic, self._news.put)
        try:
            while not all(op.is_done for op in self._ops):
                self._step()
        except KeyboardInterrupt:
            pass
        finally:
            for op in self._ops:
                if not op.is_done:
                    op.conclude()
            if self.roster.workers:
                self.roster.client.unsubscribe_topic(self._topic)
        return [op.result for op in self._ops]

    def _step(self) -> None:
        workers, now = self.roster.workers, time.monotonic()
        try:
            while True:
                _, (number, line) = self._news.get(timeout=POLL_SECONDS)
                if flight := self._flights.get(number):
                    self._record(flight, json.loads(line))
        except queue.Empty:
            pass
        for number, flight in list(self._flights.items()):
            if flight.future.done() or flight.worker.address not in workers:
                self._land(self._flights.pop(number))

        busy = {flight.worker.address for flight in self._flights.values()}
        for worker in workers.values():
            self._seen[worker.machine] = now
            if worker.address not in busy:
                self._employ(worker)
        for op in self._ops:
            if not op.is_done and now > self._seen[op.result.machine] + self.patience:
                op.result.error = "no worker of this kind is left"
                op.conclude()

    def _record(self, flight: _Flight, trial: Trial) -> None:
        trial["elapsed_seconds"] = time.monotonic() - self._start
        if not flight.batch.is_final and (new := flight.op.record(trial, flight.worker)):
            self.on_trial(new)

    def _land(self, flight: _Flight) -> None:
        op, summary = flight.op, None
        op.num_batches -= 1
        try:
            if flight.future.done():
                summary = flight.future.result(timeout=10)
        except Error as error:
            op.result.error = str(error)
        except Exception:  # Dask has many ways to say that the worker is gone.
            self._sent.pop(flight.worker.address, None)
        for trial in summary["trials"] if summary else ():
            self._record(flight, trial)
        if op.is_done:
            return
        if flight.batch.is_final and summary:
            op.conclude(summary)
            return
        left = [mapping for mapping in flight.batch.mappings if mapping not in op.measured]
        op.returned += left
        is_vain = flight.batch.is_final or len(left) == len(flight.batch.mappings)
        op.failures = op.failures + 1 if is_vain else 0
        if op.failures == MAX_FAILURES and (not summary or self._get_time_left() > 0):
            op.result.error = op.result.error or f"{MAX_FAILURES} batches in a row measured nothing"
            op.conclude()
        elif not is_vain:
            op.result.error = None

    def _get_time_left(self) -> float:
        return self._start + self.seconds - time.monotonic()

    def _employ(self, worker: Worker) -> None:
        """Each op gets trials in proportion to its predicted time."""
        ops = [op for op in self._ops if op.result.machine == worker.machine and not op.is_done]
        for op in sorted(ops, key=lambda op: (len(op.techniques) - 1) / op.weight - op.weight):
            left = self._get_time_left()
            mappings = op.draw(1 - left / self.seconds) if left > 0 else []
            if is_final := not mappings:
                if op.num_batches > 0:
                    continue
                if not (mappings := op.list_finalists()):
                    op.conclude()
                    continue
            seconds = min(
                max(self.seconds if is_final else left, BATCH_SECONDS[0]), BATCH_SECONDS[1]
            )
            number = next(self._numbers)
            batch = Batch(op.result.op, tuple(mappings), seconds, is_final, self._topic, number)
            op.num_batches += 1
            self._flights[number] = _Flight(op, worker, batch, self._send(op, worker, batch))
            return

    def _send(self, op: _OpSearch, worker: Worker, batch: Batch) -> Future:
        client, workers = self.roster.client, [worker.address]
        data: Sequence[Any] = [op.search.code, *self.inputs]
        try:
            if worker.address not in self._sent:
                self._sent[worker.address] = client.scatter(data, workers, hash=False, timeout=2)
            data = self._sent[worker.address]
        except (KeyError, OSError):
            pass  # The worker has just left, which the next step will see.
        return client.submit(_tasks.measure, batch, *data, workers=workers, pure=False)
