"""Chooses each job's machines, strategy and turn together. It knows no clock and no Dask.

A plan gives each waiting job one option. The order follows from it: urgent jobs first, then the
least work first. When anything changes, a few jobs in turn take the option that is best for all,
given the others': the one with the least sum of their own end and the delay that they cause.
Holding one of a kind's workers delays each job behind by that time over their number. The jobs that
run on the kind now stand for those that have yet to arrive.
"""

import bisect
import itertools
import math
from collections import Counter
from dataclasses import dataclass

from mdhc.cluster._option import Option, Predictor

# A job is urgent unless it would meet its deadline even if all took this much longer.
DEADLINE_MARGIN = 1.3
# A change revises as many jobs as keeps their number times the queue's length within this.
REVISION_BUDGET = 800
MIN_REVISIONS = 4

# Whether it may wait, its deadline or else its work, and its number.
Rank = tuple[bool, float, int]
# For each kind, when each of its workers is free, earliest first.
Calendar = dict[str, list[float]]


@dataclass(eq=False)
class Request:
    """A job, as far as planning goes. `deadline` is on the planner's clock."""

    options: list[Option]
    repeat: int = 1
    deadline: float | None = None
    retargets: int = 0


@dataclass(frozen=True, eq=False)
class Placement:
    request: Request
    option: Option
    workers: tuple[str, ...]
    start: float
    seconds: float

    def expect_end(self, now: float) -> float:
        """A job that is overdue is expected to take a little longer still."""
        return max(self.start + self.seconds, now + (now - self.start) / 8 + 1e-6)


@dataclass(frozen=True, eq=False)
class _Choice:
    rank: Rank
    request: Request
    option: Option
    seconds: float


def _book(calendar: Calendar, choice: _Choice) -> float:
    """Gives the choice the workers that are free first, and returns its start."""
    counts = choice.option.counts
    start = max([calendar[kind][count - 1] for kind, count in counts])
    end = start + choice.seconds
    for kind, count in counts:
        times = calendar[kind]
        del times[:count]
        position = bisect.bisect(times, end)
        times[position:position] = [end] * count
    return start


class Planner:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self._workers: dict[str, list[str]] = {}
        self._running: dict[str, Placement] = {}
        self._plan: list[_Choice] = []
        # All that wait, the longest unrevised first, each with its choice if it has one.
        self._waiting: dict[Request, _Choice | None] = {}
        self._numbers = itertools.count()

    def set_workers(self, workers: dict[str, list[str]]) -> None:
        """Takes the names of each kind's workers. Every job's options may have changed too."""
        self._workers = {kind: list(names) for kind, names in workers.items() if names}
        self._plan.clear()

    def add(self, request: Request) -> None:
        self._waiting[request] = None

    def withdraw(self, request: Request) -> None:
        choice = self._waiting.pop(request, None)
        if choice and choice in self._plan:
            self._plan.remove(choice)

    def finish(self, placement: Placement) -> None:
        for worker in placement.workers:
            del self._running[worker]

    def decide(self, now: float) -> list[Placement]:
        """Revises the plan, and returns the jobs that start now."""
        calendar = {
            kind: sorted([self._get_free_time(name, now) for name in names])
            for kind, names in self._workers.items()
        }
        planned = {choice.request for choice in self._plan}
        budget = max(REVISION_BUDGET // (len(planned) + 1), MIN_REVISIONS)
        new = [request for request in self._waiting if request not in planned]
        revised = new + list(self._waiting)[:budget]
        before = {request: self._waiting[request] for request in revised}
        for request in revised:
            self._revise(request, calendar, now)
        for request, old in before.items():
            if old and (choice := self._waiting[request]):
                request.retargets += set(old.option.team) != set(choice.option.team)
        return [
            self._start(choice, now)
            for choice in [choice for choice in self._plan if _book(calendar, choice) <= now]
        ]

    def _get_free_time(self, worker: str, now: float) -> float:
        placement = self._running.get(worker)
        return placement.expect_end(now) if placement else now

    def _list_choices(self, request: Request) -> list[_Choice]:
        number, choices = next(self._numbers), []
        for option in request.options:
            if all(len(self._workers.get(kind, ())) >= count for kind, count in option.counts):
                seconds = max(self.predictor.get_seconds(option, request.repeat), 1e-6)
                ranks = [(True, seconds * len(option.team), number)]
                if request.deadline is not None:
                    ranks.append((False, request.deadline, number))
                choices += [_Choice(rank, request, option, seconds) for rank in ranks]
        return sorted(choices, key=lambda choice: choice.rank)

    def _revise(self, request: Request, present: Calendar, now: float) -> None:
        old = self._waiting[request]
        self.withdraw(request)
        calendar = {kind: times.copy() for kind, times in present.items()}
        others = [choice.option for choice in self._plan]
        others += [placement.option for placement in set(self._running.values())]
        behind = Counter([kind for option in others for kind, _ in option.counts])

        best, least, position = None, (True, math.inf), 0
        for choice in self._list_choices(request):
            if (False, choice.seconds) >= least:
                continue
            while position < len(self._plan) and self._plan[position].rank < choice.rank:
                _book(calendar, self._plan[position])
                for kind, _ in self._plan[position].option.counts:
                    behind[kind] -= 1
                position += 1
            counts = choice.option.counts
            end = max([calendar[kind][count - 1] for kind, count in counts]) + choice.seconds
            cost = end - now
            for kind, count in counts:
                held = count * end - sum(calendar[kind][:count])
                cost += held * behind[kind] / len(calendar[kind])
            deadline = math.inf if request.deadline is None else request.deadline
            verdict = (now + (end - now) * DEADLINE_MARGIN > deadline, cost)
            if verdict < least:
                best, least = choice, verdict

        self._waiting[request] = best or old
        if best:
            bisect.insort(self._plan, best, key=lambda choice: choice.rank)

    def _start(self, choice: _Choice, now: float) -> Placement:
        self.withdraw(choice.request)
        idle = {
            kind: (name for name in self._workers[kind] if name not in self._running)
            for kind in choice.option.team
        }
        workers = tuple(next(idle[kind]) for kind in choice.option.team)
        placement = Placement(choice.request, choice.option, workers, now, choice.seconds)
        self._running |= dict.fromkeys(workers, placement)
        return placement
