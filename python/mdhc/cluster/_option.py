"""The ways in which a job could run, and what is expected of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Cut:
    """One dimension of one op, divided among workers in proportion to `shares`."""

    op: int
    dim: int
    name: str
    combines: bool
    shares: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Option:
    """`team` has the kind of each worker. The first also joins the parts."""

    program: Hashable
    team: tuple[str, ...]
    cut: Cut | None
    setup_seconds: float
    run_seconds: float

    @property
    def strategy(self) -> str:
        return "whole" if not self.cut else "reduce" if self.cut.combines else "shard"

    @cached_property
    def counts(self) -> tuple[tuple[str, int], ...]:
        return tuple(Counter(self.team).items())

    @cached_property
    def scopes(self) -> tuple[Hashable, ...]:
        """What a measurement of it says something about, from the widest to itself."""
        kinds = " ".join(kind for kind, _ in self.counts)
        itself = hash((self.program, self.team, self.cut))
        return kinds, self.program, hash((self.program, kinds)), itself


class Correction:
    """Learns by how much one predicted figure is off."""

    # For each scope, the measurements that its prior is worth, and the most that it remembers.
    _TRUST = ((8, 64), (1, 16), (1, 16), (0, 4))

    def __init__(self) -> None:
        self._offsets: dict[Hashable, float] = {}
        self._counts: dict[Hashable, int] = defaultdict(int)

    def get_factor(self, option: Option) -> float:
        return math.exp(sum([self._offsets.get(scope, 0.0) for scope in option.scopes]))

    def observe(self, option: Option, predicted: float, measured: float) -> None:
        """Each scope takes a share of what the wider ones leave unexplained."""
        if min(predicted, measured) <= 0:
            return
        error = math.log(measured / (predicted * self.get_factor(option)))
        for scope, (prior, memory) in zip(option.scopes, self._TRUST, strict=True):
            self._counts[scope] += 1
            step = error / min(self._counts[scope] + prior, memory)
            self._offsets[scope] = self._offsets.get(scope, 0.0) + step
            error -= step


class Predictor:
    """The cost model's times, corrected by those measured so far."""

    def __init__(self) -> None:
        self._setup, self._run = Correction(), Correction()

    def get_seconds(self, option: Option, repeat: int) -> float:
        setup = option.setup_seconds * self._setup.get_factor(option)
        return setup + repeat * option.run_seconds * self._run.get_factor(option)

    def observe(self, option: Option, setup_seconds: float, run_seconds: float) -> None:
        self._setup.observe(option, option.setup_seconds, setup_seconds)
        self._run.observe(option, option.run_seconds, run_seconds)
