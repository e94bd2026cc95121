"""Runs one job once on the workers that it was given."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from distributed import Future

from mdhc import _native
from mdhc._compile import make_options
from mdhc._native import Error
from mdhc.cluster import _tasks
from mdhc.cluster._admission import Ticket
from mdhc.cluster._planner import Placement
from mdhc.cluster._program import slice_inputs
from mdhc.cluster._roster import POLL_SECONDS, Roster
from mdhc.cluster._tasks import Arrays


class Lost(Exception):
    """A worker, or the way to it, is gone."""


class Unsuited(Exception):
    """The program does not compile for a kind of machine."""

    def __init__(self, kind: str, error: Error) -> None:
        super().__init__(f"{kind}: {error}")
        self.kind = kind


@contextlib.contextmanager
def _blaming(kind: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Unsuited(kind, error) from None


class Attempt:
    """After `run`, even one that failed, `runs` and `run_seconds` say how far it got."""

    def __init__(self, roster: Roster, ticket: Ticket, placement: Placement) -> None:
        self.ticket, self.placement = ticket, placement
        self.runs, self.run_seconds = 0, 0.0
        self.is_abandoned = False
        self._roster, self._client = roster, roster.client

    def run(self) -> Arrays:
        """Raises Lost, Unsuited, or the program's own Error."""
        program, cut = self.ticket.program, self.placement.option.cut
        inputs = program.draw_inputs() if self.ticket.inputs is None else self.ticket.inputs
        if not cut:
            return self._repeat_whole(*self._load([(0, program.code, inputs)]))
        parts = program.split(cut)
        members = [*range(len(parts) - 1), 0]
        pairs = zip(members, parts, strict=True)
        return self._repeat_parts(
            self._load([(member, part.code, slice_inputs(part, inputs)) for member, part in pairs])
        )

    def _submit(self, member: int, function: Callable[..., Any], *arguments: Any) -> Future:
        workers = [self.placement.workers[member]]
        return self._client.submit(function, *arguments, workers=workers, pure=False)

    def _await(self, future: Future) -> None:
        """Dask would wait for ever for a task whose worker has left."""
        while not future.done():
            if self.is_abandoned or not self._roster.workers.keys() >= set(self.placement.workers):
                raise Lost("a worker has left")
            with contextlib.suppress(TimeoutError):
                future.exception(timeout=POLL_SECONDS)
        if future.status != "finished":
            error = future.exception() if future.status == "error" else None
            raise error if isinstance(error, Error) else Lost(str(error or "a worker has left"))

    def _load(self, stages: Sequence[tuple[int, bytes, Arrays]]) -> list[Future]:
        """Mappings are chosen here, so that this computer's tuning database serves all workers."""
        team, loads = self.placement.option.team, []
        for member, code, inputs in stages:
            with _blaming(team[member]):
                target = self._roster.kinds.get_file(team[member])
                mapped = _native.schedule(code, make_options(target))
                workers = [self.placement.workers[member]]
                sent = self._client.scatter([mapped, *inputs], workers, hash=False, timeout=2)
                loads.append(self._submit(member, _tasks.load, *sent))
        for (member, _, _), load in zip(stages, loads, strict=True):
            with _blaming(team[member]):
                self._await(load)
        return loads

    def _repeat_whole(self, loaded: Future) -> Arrays:
        while True:
            chunk = self._submit(
                0, _tasks.run_chunk, loaded, self.ticket.request.repeat - self.runs
            )
            self._await(chunk)
            runs, seconds, results = chunk.result()
            self.runs += runs
            self.run_seconds += seconds
            if self.runs == self.ticket.request.repeat:
                return list(results)

    def _repeat_parts(self, loads: list[Future]) -> Arrays:
        while True:
            start = time.perf_counter()
            pieces = [self._submit(n, _tasks.run_part, load) for n, load in enumerate(loads[:-1])]
            joined = self._submit(0, _tasks.run_part, loads[-1], *pieces)
            self._await(joined)
            self.runs += 1
            self.run_seconds += time.perf_counter() - start
            if self.runs == self.ticket.request.repeat:
                return list(joined.result())
