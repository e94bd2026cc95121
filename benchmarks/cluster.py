"""Simulates queues of jobs on 64 devices, under the planner and under two simpler policies.

Prices are the cost model's, for real programs on built-in machines. A job's true times differ from
them by seeded noise. Nothing runs, so all but the planner's own time is simulated.
"""

import argparse
import contextlib
import heapq
import math
import random
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import kernel_rows
from mdhc.cluster import Job
from mdhc.cluster._admission import admit
from mdhc.cluster._machines import Kinds, Machine, Network
from mdhc.cluster._option import Option, Predictor
from mdhc.cluster._planner import Placement, Planner, Request
from mdhc.cluster._pricing import Pricer
from mdhc.cluster._simulation import Policy, simulate

# Each target, with its threads if they are not its file's, and its number.
DEVICES = [("h100", 0, 8), ("a100", 0, 16), ("opencl-gpu", 0, 16), ("x86-64-v4", 32, 24)]
WORKERS = {target: [f"{target}-{n}" for n in range(count)] for target, _, count in DEVICES}
NUM_JOBS = 1000
# The root mean square of the logarithms of the model's held-out errors, whose median size is 21%.
NOISE = 0.32
# The bounds of a job's time on its fastest device, between which its logarithm is uniform.
JOB_SECONDS = (10, 3600)


def price_programs() -> list[list[Option]]:
    kernels = [
        kernel_rows.matmul(4096, 4096, 4096),
        kernel_rows.matmul(16384, 1024, 16384),
        kernel_rows.matmul(1024, 1024, 262144),
        kernel_rows.narrow_matmul("f16", 8192, 8192, 8192),
        kernel_rows.min_plus(4096, 4096, 16384),
        kernel_rows.batched(256, 512, 512, 64),
        kernel_rows.linear_gelu(8192, 3072, 768),
        kernel_rows.matvec(32768, 32768),
        kernel_rows.convolution(3, 256, 256, 224),
        kernel_rows.half_convolution(64, 128, 128, 56),
        kernel_rows.capsule(64, 64, 56),
        kernel_rows.jacobi(512, 512, 512),
        kernel_rows.nearest(1 << 20, 4096, 128),
        kernel_rows.argmax(16384, 16384),
        kernel_rows.prefix_sum(1 << 27),
        kernel_rows.histogram(1 << 29, 256),
    ]
    with contextlib.closing(Kinds()) as kinds:
        counts = Counter({kinds.add(Machine.describe(t, threads)): n for t, threads, n in DEVICES})
        jobs = [Job(kernel.source, repeat=10**6) for kernel in kernels]
        return [ticket.request.options for ticket in admit(jobs, Pricer(kinds, Network()), counts)]


def predict(option: Option, repeat: int) -> float:
    return option.setup_seconds + repeat * option.run_seconds


@dataclass
class Trace:
    """`errors` has each option's true time over its predicted one."""

    jobs: list[tuple[float, list[Option], int]]
    errors: dict[Option, float]

    @staticmethod
    def draw(
        programs: Sequence[list[Option]], load: float, seed: int, noise: float = NOISE
    ) -> "Trace":
        """Each job counts as a new program, so that no measurement takes its noise away."""
        draw, sized = random.Random(seed), []
        errors: dict[Option, float] = {}
        for number in range(NUM_JOBS):
            options = [replace(option, program=number) for option in draw.choice(programs)]
            seconds = math.exp(draw.uniform(*map(math.log, JOB_SECONDS)))
            fastest = min(option.run_seconds for option in options if not option.cut)
            sized.append((options, math.ceil(seconds / fastest)))
            errors |= {option: draw.lognormvariate(0, noise) for option in options}
        rate = load * NUM_JOBS / _find_least_span(sized, errors)
        arrival, jobs = 0.0, []
        for options, repeat in sized:
            arrival += draw.expovariate(rate)
            jobs.append((arrival, options, repeat))
        return Trace(jobs, errors)

    def get_seconds(self, placement: Placement) -> float:
        return predict(placement.option, placement.request.repeat) * self.errors[placement.option]

    def play(self, policy: Policy, may_split: bool = True) -> float:
        """The mean time from a job's arrival to its end."""

        def learn(placement: Placement, seconds: float) -> None:
            option, error = placement.option, self.errors[placement.option]
            if isinstance(policy, Planner):
                policy.predictor.observe(
                    option, option.setup_seconds * error, option.run_seconds * error
                )

        arrivals = [
            (arrival, Request([o for o in options if may_split or not o.cut], repeat))
            for arrival, options, repeat in self.jobs
        ]
        done = simulate(policy, arrivals, self.get_seconds, learn)
        return statistics.mean(done[request][1] - arrival for arrival, request in arrivals)


def _find_least_span(jobs: list[tuple[list[Option], int]], errors: dict[Option, float]) -> float:
    """About the shortest time in which the devices could do all jobs whole, which is a load of 1.

    Each kind's price rises until its share of the work ends with the others'.
    """
    prices, best = dict.fromkeys(WORKERS, 1.0), math.inf
    for _ in range(200):
        spans = dict.fromkeys(WORKERS, 0.0)
        for options, repeat in jobs:
            wholes = (option for option in options if not option.cut)
            chosen = min(wholes, key=lambda o: prices[o.team[0]] * predict(o, repeat) * errors[o])
            spans[chosen.team[0]] += (
                predict(chosen, repeat) * errors[chosen] / len(WORKERS[chosen.team[0]])
            )
        best, mean = min(best, max(spans.values())), statistics.mean(spans.values())
        prices = {kind: price * (0.9 + 0.1 * spans[kind] / mean) for kind, price in prices.items()}
    return best


class Greedy:
    """Whenever anything changes, places the waiting jobs in order, each whole on one device."""

    def __init__(self, is_first_come: bool) -> None:
        self.is_first_come = is_first_come
        self.waiting: list[Request] = []
        self.running: dict[str, Placement] = {}

    def add(self, request: Request) -> None:
        request.options.sort(key=lambda option: option.run_seconds)
        self.waiting.append(request)
        if self.is_first_come:
            del request.options[1:]
        else:
            self.waiting.sort(key=lambda each: predict(each.options[0], each.repeat))

    def finish(self, placement: Placement) -> None:
        del self.running[placement.workers[0]]

    def decide(self, now: float) -> list[Placement]:
        def get_free_time(worker: str) -> float:
            running = self.running.get(worker)
            return running.expect_end(now) if running else now

        free = {kind: sorted((get_free_time(w), w) for w in WORKERS[kind]) for kind in WORKERS}
        started = []
        for request in list(self.waiting):
            ends = {o: free[o.team[0]][0][0] + predict(o, request.repeat) for o in request.options}
            option = min(ends, key=ends.__getitem__)
            start, worker = free[option.team[0]][0]
            heapq.heapreplace(free[option.team[0]], (ends[option], worker))
            if start <= now:
                self.running[worker] = Placement(
                    request, option, (worker,), now, ends[option] - now
                )
                started.append(self.running[worker])
                self.waiting.remove(request)
        return started


def make_planner() -> Planner:
    planner = Planner(Predictor())
    planner.set_workers(WORKERS)
    return planner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loads", type=float, nargs="+", default=[0.2, 0.5, 0.9, 1.5])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    start = time.perf_counter()
    programs = price_programs()
    print(f"Pricing took {(time.perf_counter() - start) / len(programs):.2f} s a program.\n")
    print("| Load | Planner, s | First come | Shortest first | Worst seed | No splits | ms a job |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for load in arguments.loads:
        rows = []
        for seed in arguments.seeds:
            trace = Trace.draw(programs, load, seed)
            start = time.perf_counter()
            ours = trace.play(make_planner())
            seconds = time.perf_counter() - start
            policies: list[Policy] = [Greedy(is_first_come=True), Greedy(is_first_come=False)]
            policies.append(make_planner())
            others = [trace.play(policy, may_split=False) / ours for policy in policies]
            rows.append([ours, *others, seconds / NUM_JOBS * 1e3])
        columns = list(zip(*rows, strict=True))
        ours, first, shortest, whole, _ = map(statistics.geometric_mean, columns)
        print(
            f"| {load} | {ours:,.0f} | {first:.2f} | {shortest:.2f} | {min(columns[2]):.2f} "
            f"| {whole:.2f} | {max(columns[4]):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
