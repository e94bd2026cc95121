"""Lists the ways in which a job can run on a cluster, at the cost model's prices."""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass

from mdhc import _native
from mdhc._compile import explain
from mdhc._native import Error
from mdhc.cluster._job import Job
from mdhc.cluster._machines import Kinds, Network, list_counts
from mdhc.cluster._option import Cut, Option
from mdhc.cluster._program import Program

# A first guess at the time to compile, which measurements correct.
COMPILE_SECONDS, COMPILE_SECONDS_PER_OP = 0.2, 0.1
# A larger team must save this share of a run's time.
MIN_GAIN = 0.1
# A worker that is this many times slower than the fastest joins no mixed team unasked.
MAX_SPEED_RATIO = 8
# A strategy that looks this many times slower than the other is not priced.
MAX_ESTIMATE_RATIO = 1.5

Team = tuple[str, ...]


@dataclass(frozen=True)
class _Prediction:
    seconds: float
    compile_seconds: float


class Pricer:
    def __init__(self, kinds: Kinds, network: Network) -> None:
        self.kinds, self.network = kinds, network
        self._predictions: dict[tuple[str, str], _Prediction] = {}
        self._teams: dict[tuple[str, Team, str | None], list[Option]] = {}

    def forget(self) -> None:
        """For when the tuning database has changed."""
        self._predictions, self._teams = {}, {}

    def list_options(self, job: Job, program: Program, counts: Counter[str]) -> list[Option]:
        """Raises an Error with the reason if there is none. `counts` has each kind's workers."""
        wholes, reasons = {}, []
        for kind in counts:
            try:
                wholes[kind] = self._price_whole(job, program, kind)
            except Error as error:
                reasons.append(f"{kind}: {error}")
        usable = Counter({kind: counts[kind] for kind in wholes})

        options = []
        needed = program.array_bytes
        for kind, whole in wholes.items():
            if needed > (memory := self.kinds.machines[kind].memory_bytes):
                reasons.append(f"{kind}: its arrays take {needed:,} bytes, and it has {memory:,}")
            elif job.strategy in (None, "whole") and job.workers in (None, 1):
                options.append(whole)
        if job.strategy != "whole" and job.workers != 1:
            options += self._price_teams(job, program, usable, wholes, is_needed=not options)
            reasons.append(_explain_no_split(job, usable.total()))
        if not options:
            listed = "".join(f"\n  {reason}" for reason in reasons)
            raise Error(f"no worker can run it; the cluster has {list_counts(counts)}{listed}")
        return options

    def _predict(self, code: bytes, kind: str, digest: str = "") -> _Prediction:
        key = digest or hashlib.sha256(code).hexdigest(), kind
        if not (known := self._predictions.get(key)):
            report = explain(code, self.kinds.get_file(kind))
            compiling = COMPILE_SECONDS + COMPILE_SECONDS_PER_OP * len(report["ops"])
            known = self._predictions[key] = _Prediction(report["predicted_seconds"], compiling)
        return known

    def _price_whole(self, job: Job, program: Program, kind: str) -> Option:
        if not self.kinds.matches(kind, job.targets):
            raise Error(f"it is not among the job's targets, {', '.join(job.targets)}")
        if program.uses_doubles and not self.kinds.machines[kind].has_doubles:
            raise Error("it cannot compute in f64")
        predicted = self._predict(program.code, kind, program.digest)
        moved = len(program.code) + program.array_bytes
        setup = predicted.compile_seconds + self.network.get_seconds(moved, hops=3)
        return Option(program.digest, (kind,), None, setup, predicted.seconds)

    def _price_teams(
        self,
        job: Job,
        program: Program,
        counts: Counter[str],
        wholes: dict[str, Option],
        is_needed: bool,
    ) -> list[Option]:
        """Doubles each team for as long as that pays."""
        speeds = {kind: 1 / max(whole.run_seconds, 1e-9) for kind, whole in wholes.items()}
        by_speed = sorted(counts.elements(), key=lambda kind: -speeds[kind])
        mixed = [
            k for k in by_speed if is_needed or speeds[k] * MAX_SPEED_RATIO > speeds[by_speed[0]]
        ]
        pools = [[kind] * count for kind, count in counts.items()] + [mixed]
        options: list[Option] = []
        for pool in filter(None, pools):
            to_beat = math.inf if is_needed else wholes[pool[0]].run_seconds * (1 - MIN_GAIN)
            if to_beat * job.repeat < COMPILE_SECONDS:
                continue
            doubled = sorted({min(2**power, len(pool)) for power in range(1, 17)})
            for size in [job.workers] if job.workers else doubled:
                if not 2 <= size <= len(pool) or self._get_exchange_seconds(0, size) >= to_beat:
                    break
                key = program.digest, tuple(pool[:size]), job.strategy
                if key not in self._teams:
                    self._teams[key] = self._price_team(program, key[1], speeds, job.strategy)
                found = [option for option in self._teams[key] if option.run_seconds < to_beat]
                if self._teams[key] and not found:
                    break
                options += [option for option in found if option not in options]
                to_beat = min([to_beat, *(each.run_seconds * (1 - MIN_GAIN) for each in found)])
        return options

    def _get_exchange_seconds(self, size: float, workers: int) -> float:
        """The parts are started one by one, and their results share the first worker's link."""
        starting = workers * self.network.latency_seconds / 16
        return starting + self.network.get_seconds(size * (workers - 1) / workers, hops=2)

    def _price_team(
        self, program: Program, team: Team, speeds: dict[str, float], strategy: str | None
    ) -> list[Option]:
        """Ranks the splits by points and bytes. The model prices the first of each strategy."""
        shares = tuple(speeds[kind] / speeds[team[0]] for kind in team)
        splits = [s for s in program.list_splits(shares) if self._fits(s.parts, team)]
        least_points = min((sum(part.points for part in s.parts) for s in splits), default=0)

        def estimate(split: _native.Split) -> tuple[float, float]:
            *parts, rest = split.parts
            points = max(part.points / share for part, share in zip(parts, shares, strict=True))
            seconds = (points + rest.points) / max(least_points, 1) / speeds[team[0]]
            gathered = sum(part.result_bytes for part in parts)
            sent = sum(part.input_bytes for part in split.parts)
            return seconds + self._get_exchange_seconds(gathered, len(team)), sent

        firsts = {s.combines: s for s in sorted(splits, key=estimate, reverse=True)}
        if strategy:
            firsts.pop(strategy != "reduce", None)
        least = min((estimate(split)[0] for split in firsts.values()), default=0)
        return [
            self._price_cut(program, team, Cut(s.op, s.dim, s.name, s.combines, shares))
            for s in firsts.values()
            if estimate(s)[0] <= least * MAX_ESTIMATE_RATIO
        ]

    def _fits(self, parts: list[_native.Part], team: Team) -> bool:
        gathered = sum(part.result_bytes for part in parts[:-1])
        needs = [part.input_bytes + part.result_bytes for part in parts]
        needs[0] += needs.pop() + gathered
        machines = self.kinds.machines
        return all(need <= machines[k].memory_bytes for need, k in zip(needs, team, strict=True))

    def _price_cut(self, program: Program, team: Team, cut: Cut) -> Option:
        *parts, rest = program.split(cut)
        by_size = sorted(zip(parts, team, strict=True), key=lambda pair: pair[0].points)
        largest = {kind: part for part, kind in by_size}
        predicted = [self._predict(part.code, kind) for kind, part in largest.items()]
        joining = self._predict(rest.code, team[0])
        gathered = sum(part.result_bytes for part in parts)
        run = max(each.seconds for each in predicted) + joining.seconds
        run += self._get_exchange_seconds(gathered, len(team))
        moved = sum(len(part.code) + part.input_bytes for part in [*parts, rest])
        setup = max(each.compile_seconds for each in predicted) + joining.compile_seconds
        setup += self.network.get_seconds(moved + rest.result_bytes, hops=3)
        return Option(program.digest, team, cut, setup, run)


def _explain_no_split(job: Job, usable: int) -> str:
    if usable < (needed := job.workers or 2):
        return f"in parts: that takes {needed} workers, and {usable} could serve"
    kinds = {"shard": "concat", "reduce": "reduce", None: "concat or reduce"}[job.strategy]
    return f"in parts: it has no {kinds} dimension, outside its loops, whose parts would fit"
