"""What is asked of a cluster, and what comes of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any

from numpy.typing import NDArray

from mdhc._native import Error
from mdhc._source import Source

STRATEGIES = ("whole", "shard", "reduce")
MAX_SECONDS = 1e9


@dataclass(frozen=True, eq=False)
class Job:
    """A program to run.

    Attributes:
        program: As `mdhc.compile` takes it.
        inputs: Its arguments; by default seeded random ones.
        name: What reports call it; by default its position.
        repeat: How many times to run it.
        arrival: Seconds from its submission until it may start.
        deadline: Seconds from its submission until it should be done.
        targets: The back ends or machines that it may use; by default any.
        strategy: "whole", "shard" or "reduce"; by default any.
        workers: How many it must use; by default any number.
        function: As for `mdhc.compile`.
        shapes: Those of random inputs whose type has a `?`, by position.
    """

    program: Source
    inputs: Sequence[Any] | None = None
    _: KW_ONLY
    name: str | None = None
    repeat: int = 1
    arrival: float = 0
    deadline: float | None = None
    targets: Sequence[str] = ()
    strategy: str | None = None
    workers: int | None = None
    function: str | None = None
    shapes: Mapping[int, Sequence[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_count("repeat", self.repeat)
        if self.workers is not None:
            check_count("workers", self.workers)
        check_seconds("arrival", self.arrival)
        if self.deadline is not None:
            check_seconds("deadline", self.deadline)
        if isinstance(self.targets, str):
            object.__setattr__(self, "targets", (self.targets,))
        if not isinstance(self.inputs, list | tuple | None):
            raise Error(f"inputs must be a list of arrays, not a {type(self.inputs).__name__}")
        if self.strategy not in (None, *STRATEGIES):
            raise Error(f"unknown strategy {self.strategy!r}; choose {', '.join(STRATEGIES)}")
        if self.strategy and self.workers and (self.strategy == "whole") != (self.workers == 1):
            raise Error(
                f"the strategy '{self.strategy}' cannot use {self.workers} worker(s); "
                "a whole job has one, and any other at least two"
            )


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value < 2**40:
        raise Error(f"{name} must be a whole number from {least}, not {value!r}")


def check_seconds(name: str, value: Any) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not 0 <= float(value) <= MAX_SECONDS
    ):
        raise Error(f"{name} must be a number of seconds from 0 to {MAX_SECONDS:g}, not {value!r}")


@dataclass
class Outcome:
    """How a job ran, or would. Times are seconds since its submission.

    Attributes:
        strategy: "whole", "shard" or "reduce".
        dimension: The one that is divided among the workers, if any.
        workers: Their names, and in `machines` their kinds.
        predicted_seconds: From its start to its end, as expected when it started.
        retargets: How often it was moved to other machines while it waited.
        restarts: How often it started again, after a worker was lost or refused it.
        error: Why it failed, if it did.
    """

    name: str
    arrival: float
    deadline: float | None
    start: float = math.nan
    end: float = math.nan
    strategy: str = "whole"
    dimension: str | None = None
    workers: tuple[str, ...] = ()
    machines: tuple[str, ...] = ()
    predicted_seconds: float = math.nan
    retargets: int = 0
    restarts: int = 0
    error: str | None = None
    _results: tuple[NDArray[Any], ...] = field(default=(), repr=False, compare=False)

    @property
    def results(self) -> tuple[NDArray[Any], ...]:
        """Those of its last run; none in a plan. Raises the error of a job that failed."""
        if self.error:
            raise Error(f"job '{self.name}' failed: {self.error}")
        return self._results

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and self.end > self.deadline
