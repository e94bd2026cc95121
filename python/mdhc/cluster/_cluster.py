"""The way in: a connection to a cluster, and plans for one that need not exist."""

import contextlib
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Self

from distributed import Client

from mdhc._native import Error
from mdhc._source import Source
from mdhc.cluster._admission import admit
from mdhc.cluster._dispatcher import Dispatcher
from mdhc.cluster._job import Job, Outcome, check_count, check_seconds
from mdhc.cluster._local import LocalWorkers, count_own_cores, name_workers
from mdhc.cluster._machines import Kinds, Machine, Network, list_counts
from mdhc.cluster._option import Predictor
from mdhc.cluster._planner import Planner
from mdhc.cluster._pricing import Pricer
from mdhc.cluster._program import Program
from mdhc.cluster._roster import Roster, Worker
from mdhc.cluster._simulation import simulate
from mdhc.cluster._tuning import Trial, Tuned, Tuning

Target = str | os.PathLike[str]


class Cluster:
    """Workers that run jobs and tune programs. Close it, or use it in a `with`.

    Args:
        scheduler: Your own Dask scheduler: its address or file, a `Client`, or a cluster such as
            dask-jobqueue's. It is left running. By default, a local one is started.
        workers: For a local cluster, each worker's target. For your own, how many to wait for.
        patience: The seconds to wait for workers: at first, and when a job has none left.

    Raises:
        Error: If the workers do not come, or cannot run their targets.
    """

    def __init__(
        self,
        scheduler: Any = None,
        workers: Sequence[Target] | int | None = None,
        patience: float = 120,
    ) -> None:
        check_seconds("patience", patience)
        self._patience, self._predictor = patience, Predictor()
        with contextlib.ExitStack() as stack:
            kinds = stack.enter_context(contextlib.closing(Kinds()))
            local = None
            if scheduler is None:
                targets = _list_targets(1 if workers is None else workers)
                local = stack.enter_context(contextlib.closing(LocalWorkers(targets)))
                scheduler, workers = local.scheduler, len(targets)
            elif not isinstance(workers, int | None):
                raise Error("your scheduler's workers have their own targets; give only a number")
            if not isinstance(scheduler, Client):
                scheduler = stack.enter_context(contextlib.closing(_connect(scheduler)))
            self._roster = stack.enter_context(contextlib.closing(Roster(scheduler, kinds)))
            self._await_workers(workers or 1, local)
            self._pricer = Pricer(kinds, self._roster.measure_network())
            self._dispatcher = Dispatcher(self._roster, self._pricer, self._predictor, patience)
            stack.callback(self._dispatcher.close)
            self._resources = stack.pop_all()

    def _await_workers(self, count: int, local: LocalWorkers | None) -> None:
        roster, end = self._roster, time.monotonic() + self._patience
        while len(roster.workers) < count:
            if local:
                local.check()
            # All that were expected have answered, so waiting will not help.
            is_hopeless = len(roster.workers) + len(roster.unusable) >= count
            if time.monotonic() > end or (is_hopeless and len(roster.workers) < count):
                reasons = "".join(f"\n  {who}: {why}" for who, why in roster.unusable.items())
                remedy = reasons or f" within {self._patience:g} s; start them, or wait longer"
                raise Error(f"only {len(roster.workers)} of {count} worker(s) are ready{remedy}")
            time.sleep(0.05)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Jobs that have not ended fail."""
        self._resources.close()

    @property
    def workers(self) -> list[Worker]:
        return sorted(self._roster.workers.values(), key=lambda worker: worker.name)

    @property
    def unusable(self) -> dict[str, str]:
        """Why each other worker is left out, by its address."""
        return dict(self._roster.unusable)

    def submit(self, jobs: Iterable[Job]) -> list[Future[Outcome]]:
        """Adds jobs to the queue. Their arrays are read when they start.

        Raises:
            Error: If no worker can run one of them. None is then added.
        """
        return self._dispatcher.submit(admit(list(jobs), self._pricer, self._roster.count_kinds()))

    def run(self, jobs: Iterable[Job]) -> list[Outcome]:
        """Submits the jobs, and waits for all of them."""
        return [future.result() for future in self.submit(jobs)]

    def plan(self, jobs: Iterable[Job]) -> list[Outcome]:
        """How the jobs would run on the idle cluster, if all went as predicted."""
        kinds = {worker.name: worker.machine for worker in self.workers}
        return _rehearse(list(jobs), kinds, self._pricer, self._predictor)

    def tune(
        self,
        program: Source,
        inputs: Sequence[Any] | None = None,
        *,
        seconds: float = 10,
        trials: int | None = None,
        targets: Sequence[str] = (),
        seed: int = 0,
        function: str | None = None,
        shapes: Mapping[int, Sequence[int]] | None = None,
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> list[Tuned]:
        """Tunes each op for each kind of worker, into this computer's tuning database.

        Args:
            seconds: For the search. The finals follow.
            trials: The most mappings to try for each op and kind.
            targets: The back ends or machines to tune for; by default all.
            on_trial: Is given each measurement as it comes in.
        """
        check_seconds("seconds", seconds)
        check_count("seed", seed, least=0)
        if trials is not None:
            check_count("trials", trials, least=2)
        targets = [targets] if isinstance(targets, str) else targets
        loaded = Program.load(program, function)
        arrays = [] if inputs is None else loaded.check_inputs(inputs)
        if arrays or shapes:
            known = tuple(array.shape for array in arrays)
            loaded = loaded.specialize(known or loaded.guess_shapes(shapes or {}))
        counts = self._roster.count_kinds()
        if not (kinds := [kind for kind in counts if self._roster.kinds.matches(kind, targets)]):
            wanted = " or ".join(targets) or "machine"
            raise Error(f"no worker is a {wanted}; the cluster has {list_counts(counts)}")
        try:
            tuning = Tuning(self._roster, arrays, seconds, self._patience, on_trial)
            return tuning.run(loaded.code, kinds, trials, seed)
        finally:
            self._pricer.forget()


def plan(jobs: Iterable[Job], workers: Sequence[Target] | int = 1) -> list[Outcome]:
    """As `Cluster.plan`, for workers with these targets. They need not exist, and none starts."""
    targets = _list_targets(workers)
    threads = count_own_cores(targets) if "cpu" in targets else 0
    with contextlib.closing(Kinds()) as kinds:
        known = {
            target: kinds.add(Machine.describe(target, threads if target == "cpu" else 0))
            for target in dict.fromkeys(targets)
        }
        named = dict(zip(name_workers(targets), map(known.__getitem__, targets), strict=True))
        return _rehearse(list(jobs), named, Pricer(kinds, Network()), Predictor())


def _list_targets(workers: Sequence[Target] | int) -> list[str]:
    if isinstance(workers, int):
        check_count("workers", workers)
        return ["cpu"] * min(workers, 2**16)
    return [workers] if isinstance(workers, str) else [os.fspath(each) for each in workers]


def _connect(scheduler: Any) -> Client:
    is_file = isinstance(scheduler, str | os.PathLike) and os.path.isfile(scheduler)
    where = {"scheduler_file": os.fspath(scheduler)} if is_file else {"address": scheduler}
    try:
        return Client(**where, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"cannot connect to the scheduler {scheduler}: {error}") from None


def _rehearse(
    jobs: Sequence[Job], kinds: Mapping[str, str], pricer: Pricer, predictor: Predictor
) -> list[Outcome]:
    """`kinds` has each worker's, by its name."""
    tickets = admit(jobs, pricer, Counter(kinds.values()))
    planner, by_kind = Planner(predictor), defaultdict(list)
    for name, kind in kinds.items():
        by_kind[kind].append(name)
    planner.set_workers(by_kind)
    done = simulate(planner, [(ticket.job.arrival, ticket.request) for ticket in tickets])
    for ticket in tickets:
        placement, ticket.outcome.end = done[ticket.request]
        ticket.note_start(placement, 0, placement.workers)
    return [ticket.outcome for ticket in tickets]
