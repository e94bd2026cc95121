"""Turns jobs into requests for the planner, or refuses them."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from mdhc._native import Error
from mdhc.cluster._job import Job, Outcome
from mdhc.cluster._planner import Placement, Request
from mdhc.cluster._pricing import Pricer
from mdhc.cluster._program import Program


class Refusal(Error):
    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


@dataclass(eq=False)
class Ticket:
    """A job that some worker can run."""

    job: Job
    program: Program
    inputs: list[NDArray[Any]] | None
    request: Request
    outcome: Outcome

    def note_start(self, placement: Placement, origin: float, names: Iterable[str]) -> None:
        outcome, option = self.outcome, placement.option
        outcome.start, outcome.predicted_seconds = placement.start - origin, placement.seconds
        outcome.strategy = option.strategy
        outcome.dimension = option.cut.name if option.cut else None
        outcome.workers, outcome.machines = tuple(names), option.team
        outcome.retargets = self.request.retargets


def admit(jobs: Sequence[Job], pricer: Pricer, counts: Counter[str]) -> list[Ticket]:
    """Raises an Error for the first job that cannot run. `counts` has each kind's workers."""
    load: Callable[..., Program] = functools.cache(Program.load)
    specialize = functools.cache(Program.specialize)
    tickets = []
    for position, job in enumerate(jobs, 1):
        name = job.name or str(position)
        try:
            program = load(job.program, job.function)
            inputs = None if job.inputs is None else program.check_inputs(job.inputs)
            if inputs is None:
                program = specialize(program, program.guess_shapes(job.shapes))
            else:
                program = specialize(program, tuple(array.shape for array in inputs))
            request = Request(pricer.list_options(job, program, counts), job.repeat, job.deadline)
        except Error as error:
            raise Refusal(f"job '{name}' is refused: {error}", position - 1) from None
        outcome = Outcome(name, job.arrival, job.deadline)
        tickets.append(Ticket(job, program, inputs, request, outcome))
    return tickets
