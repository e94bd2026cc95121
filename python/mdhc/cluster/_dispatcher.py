"""Follows the planner on a real cluster. One thread owns all the state."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from mdhc._native import Error
from mdhc.cluster._admission import Ticket
from mdhc.cluster._attempt import Attempt, Unsuited
from mdhc.cluster._job import Outcome
from mdhc.cluster._option import Predictor
from mdhc.cluster._planner import Placement, Planner, Request
from mdhc.cluster._pricing import Pricer
from mdhc.cluster._roster import POLL_SECONDS, Roster, Worker
from mdhc.cluster._tasks import Arrays

# A job that loses so many workers without getting any further is taken to be their killer.
MAX_LOSSES = 4


@dataclass(eq=False)
class _Entry:
    ticket: Ticket
    origin: float
    future: Future[Outcome] = field(default_factory=Future)
    has_arrived: bool = False
    attempt: Attempt | None = None
    losses: int = 0
    # The kinds that it does not compile for, with the reasons.
    unsuited: dict[str, str] = field(default_factory=dict)
    # Since when, and why, no worker can run it.
    stranded: tuple[float, str] | None = None


class Dispatcher:
    def __init__(
        self, roster: Roster, pricer: Pricer, predictor: Predictor, patience: float
    ) -> None:
        self._roster, self._pricer, self._patience = roster, pricer, patience
        self._planner = Planner(predictor)
        self._workers: dict[str, Worker] = {}
        self._entries: dict[Request, _Entry] = {}
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._serve, name="mdhc-dispatcher", daemon=True)
        self._thread.start()

    def submit(self, tickets: Sequence[Ticket]) -> list[Future[Outcome]]:
        if self._failure:
            raise Error(self._failure)
        now = time.monotonic()
        entries = {ticket.request: _Entry(ticket, now) for ticket in tickets}
        self._events.put(lambda: self._entries.update(entries))
        return [entry.future for entry in entries.values()]

    def close(self) -> None:
        self._events.put(lambda: setattr(self, "_failure", "the cluster was closed"))
        self._thread.join()

    def _serve(self) -> None:
        try:
            while not self._failure:
                self._await_events()
                self._step(time.monotonic())
        except Exception as error:
            self._failure = f"the planner failed: {error!r}"
            raise
        finally:
            for entry in list(self._entries.values()):
                if entry.attempt:
                    entry.attempt.is_abandoned = True
                self._end(entry, error=self._failure)

    def _await_events(self) -> None:
        now = time.monotonic()
        arrivals = [
            e.origin + e.ticket.job.arrival for e in self._entries.values() if not e.has_arrived
        ]
        seconds = max(min([POLL_SECONDS, *(arrival - now for arrival in arrivals)]), 0)
        try:
            self._events.get(timeout=seconds)()
            while True:
                self._events.get_nowait()()
        except queue.Empty:
            return

    def _step(self, now: float) -> None:
        if self._failure:
            return
        workers = self._roster.workers
        if has_changed := workers is not self._workers:
            self._workers, by_kind = workers, defaultdict(list)
            for address, worker in workers.items():
                by_kind[worker.machine].append(address)
            self._planner.set_workers(by_kind)

        for request, entry in list(self._entries.items()):
            job = entry.ticket.job
            if entry.future.cancelled():
                self._end(entry)
            elif not entry.has_arrived and now >= entry.origin + job.arrival:
                entry.has_arrived = True
                request.deadline = None if job.deadline is None else entry.origin + job.deadline
                self._enqueue(entry)
            elif entry.stranded and now > entry.stranded[0] + self._patience:
                self._end(entry, error=entry.stranded[1])
            elif has_changed and entry.has_arrived and not entry.attempt:
                self._reprice(entry)
        for placement in self._planner.decide(time.monotonic()):
            self._start(self._entries[placement.request], placement)

    def _reprice(self, entry: _Entry) -> None:
        ticket, counts = entry.ticket, self._roster.count_kinds()
        for kind in entry.unsuited:
            del counts[kind]
        try:
            ticket.request.options = self._pricer.list_options(ticket.job, ticket.program, counts)
            entry.stranded = None
        except Error as error:
            ticket.request.options = []
            reason = "\n".join(entry.unsuited.values()) or str(error)
            entry.stranded = entry.stranded or (time.monotonic(), reason)

    def _enqueue(self, entry: _Entry) -> None:
        self._reprice(entry)
        self._planner.add(entry.ticket.request)

    def _start(self, entry: _Entry, placement: Placement) -> None:
        if not (entry.future.running() or entry.future.set_running_or_notify_cancel()):
            self._planner.finish(placement)
            del self._entries[placement.request]
            return
        names = [self._workers[address].name for address in placement.workers]
        entry.ticket.note_start(placement, entry.origin, names)
        attempt = entry.attempt = Attempt(self._roster, entry.ticket, placement)

        def run() -> None:
            try:
                result: Arrays | Exception = attempt.run()
            except Exception as error:
                result = error
                if not isinstance(error, Error | Unsuited):
                    # The roster must notice a loss before the job is placed again.
                    time.sleep(2 * POLL_SECONDS)
            self._events.put(lambda: self._settle(entry, attempt, result))

        threading.Thread(target=run, name="mdhc-job", daemon=True).start()

    def _settle(self, entry: _Entry, attempt: Attempt, result: Arrays | Exception) -> None:
        placement, request = attempt.placement, entry.ticket.request
        self._planner.finish(placement)
        entry.attempt = None
        if isinstance(result, list):
            setup = time.monotonic() - placement.start - attempt.run_seconds
            each = attempt.run_seconds / attempt.runs
            self._planner.predictor.observe(placement.option, setup, each)
            return self._end(entry, result)
        if isinstance(result, Error):
            return self._end(entry, error=str(result))

        if isinstance(result, Unsuited):
            entry.unsuited[result.kind] = str(result)
        else:
            entry.losses = 1 if attempt.runs else entry.losses + 1
            request.repeat = max(request.repeat - attempt.runs, 1)
        if entry.losses == MAX_LOSSES:
            return self._end(entry, error=f"it was broken off {MAX_LOSSES} times: {result!r}")
        self._enqueue(entry)
        if isinstance(result, Unsuited) and entry.stranded:
            return self._end(entry, error=entry.stranded[1])
        entry.ticket.outcome.restarts += 1
        return None

    def _end(self, entry: _Entry, results: Arrays | None = None, error: str | None = None) -> None:
        ticket = entry.ticket
        del self._entries[ticket.request]
        self._planner.withdraw(ticket.request)
        ticket.outcome.end, ticket.outcome.error = time.monotonic() - entry.origin, error
        if results is not None:
            pairs = zip(results, ticket.program.result_dtypes, strict=True)
            ticket.outcome._results = tuple(array.view(dtype) for array, dtype in pairs)
        if entry.future.running() or entry.future.set_running_or_notify_cancel():
            entry.future.set_result(ticket.outcome)
