"""Plays a queue of jobs through a planner, without running anything."""

import heapq
import itertools
from collections.abc import Callable, Sequence
from typing import Protocol

from mdhc.cluster._planner import Placement, Request


class Policy(Protocol):
    def add(self, request: Request) -> None: ...
    def finish(self, placement: Placement) -> None: ...
    def decide(self, now: float) -> list[Placement]: ...


def simulate(
    policy: Policy,
    arrivals: Sequence[tuple[float, Request]],
    get_seconds: Callable[[Placement], float] = lambda placement: placement.seconds,
    on_finish: Callable[[Placement, float], None] = lambda placement, seconds: None,
) -> dict[Request, tuple[Placement, float]]:
    """Where each job ran, and when it ended. The policy learns of a job only as it arrives."""
    numbers = itertools.count()
    events: list[tuple[float, int, Request | Placement]] = [
        (time, next(numbers), request) for time, request in arrivals
    ]
    heapq.heapify(events)
    done = {}
    while events:
        now = events[0][0]
        while events and events[0][0] == now:
            event = heapq.heappop(events)[2]
            if isinstance(event, Request):
                policy.add(event)
            else:
                policy.finish(event)
                on_finish(event, now - event.start)
                done[event.request] = event, now
        for placement in policy.decide(now):
            heapq.heappush(events, (now + get_seconds(placement), next(numbers), placement))
    return done
