"""Runs and tunes programs on a Dask cluster of unlike devices."""

import argparse
import contextlib
import dataclasses
import json
import logging
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from mdhc._files import replacing
from mdhc._native import Error
from mdhc.cluster import _report
from mdhc.cluster._admission import Refusal
from mdhc.cluster._cluster import Cluster, plan
from mdhc.cluster._job import Outcome
from mdhc.cluster._program import Program
from mdhc.cluster._queue_file import Entry, parse_shape, read_array, read_queue
from mdhc.cluster._tuning import Trial, Tuned

VERSION = 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}\nnote: `{self.prog} --help` describes the usage")


def _parse_arguments() -> argparse.Namespace:
    shared = _Parser(add_help=False)
    add = shared.add_argument
    add("--scheduler", metavar="ADDRESS", help="your Dask scheduler, or its file")
    add(
        "--workers",
        metavar="LIST",
        help="the targets of a local cluster, such as 2*cpu,opencl (default: cpu); "
        "with --scheduler, how many to wait for",
    )
    add("--patience", type=float, default=120, metavar="SECONDS", help="to wait for workers")
    add("--json", action="store_true", help="print JSON")

    parser = _Parser(prog="mdhc-cluster", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("workers", parents=[shared], help="list the workers").set_defaults(
        command=_list_workers
    )
    run = commands.add_parser("run", parents=[shared], help="plan a queue of jobs, and run it")
    run.set_defaults(command=_run)
    run.add_argument("queue", type=Path, help="a YAML file of jobs")
    run.add_argument("--dry-run", action="store_true", help="print the plan, and run nothing")
    run.add_argument("--report", type=Path, metavar="FILE", help="write a page with a timeline")

    tune = commands.add_parser("tune", parents=[shared], help="find faster mappings by measuring")
    tune.set_defaults(command=_tune)
    add = tune.add_argument
    add("program", type=Path)
    add("--time", type=float, default=10, metavar="SECONDS", help="for the search (default: 10)")
    add("--trials", type=int, metavar="N", help="the most mappings for each op and kind of worker")
    add("--target", action="append", default=[], help="tune for these workers only")
    add("--seed", type=int, default=0, help="for the search")
    add("--function", metavar="NAME", help="default: the only public function, or main")
    add("--shape", action="append", default=[], metavar="0=8x512", help="of an argument with a '?'")
    add("--input", action="append", type=Path, metavar="X.npy", help="the next argument")
    add("--log", type=Path, metavar="FILE", help="write a line of JSON for each trial")
    return parser.parse_args()


def _parse_workers(text: str | None) -> list[str] | int:
    if text is None or re.fullmatch(r"[0-9]{1,9}", text):
        return int(text or 1)
    targets = []
    for item in text.split(","):
        if not (match := re.fullmatch(r"\s*(?:([0-9]{1,4})\s*\*\s*)?([^*]*[^*\s])\s*", item)):
            raise Error(f"--workers takes targets such as 2*cpu,opencl, not {item!r}")
        targets += [match[2]] * int(match[1] or 1)
    return targets


def _connect(options: argparse.Namespace) -> Cluster:
    cluster = Cluster(options.scheduler, _parse_workers(options.workers), options.patience)
    for address, reason in cluster.unusable.items():
        print(f"warning: leaving out the worker {address}: {reason}", file=sys.stderr)
    return cluster


def _print_json(**fields: Any) -> None:
    print(json.dumps({"version": VERSION, **fields}, indent=2))


def _check_output(path: Path, used: set[Path]) -> None:
    folder = path.resolve().parent
    if path.resolve() in used:
        raise Error(f"the output '{path}' is in use; choose another name")
    if path.is_dir() or not (path.exists() or (folder.is_dir() and os.access(folder, os.W_OK))):
        raise Error(f"cannot write '{path}'; name a file in a folder that exists and is writable")


def _list_workers(options: argparse.Namespace) -> bool:
    with _connect(options) as cluster:
        workers = cluster.workers
    if options.json:
        _print_json(workers=list(map(dataclasses.asdict, workers)))
        return True
    rows = [(w.name, w.backend, str(w.cores), w.machine, w.address) for w in workers]
    print(_report.align([("worker", "back end", "cores", "machine", "address"), *rows]))
    return True


@contextlib.contextmanager
def _locating(entries: Sequence[Entry]) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Error(f"{entries[refusal.position].place}: {refusal}") from None


def _check_outputs(entry: Entry) -> None:
    try:
        for path in entry.outputs:
            _check_output(path, set())
        count = len(Program.load(entry.job.program, entry.job.function).signature.results)
        if count != len(entry.outputs):
            raise Error(f"the program has {count} result(s); give an output for each, or none")
    except Error as error:
        raise Error(f"{entry.place}: {error}") from None


def _deliver(entry: Entry, outcome: Outcome) -> None:
    try:
        for path, array in zip(entry.outputs, outcome.results, strict=False):
            with replacing(path) as file:
                np.save(file, array)
    except Error as error:
        outcome.error = outcome.error or str(error)
        print(f"error: {entry.place}: {error}", file=sys.stderr)
    # A long queue's results would fill the memory.
    outcome._results = ()


def _run(options: argparse.Namespace) -> bool:
    entries, used = read_queue(options.queue)
    if options.report:
        _check_output(options.report, used)
    for entry in entries:
        if entry.outputs:
            _check_outputs(entry)
    jobs, actual = [entry.job for entry in entries], []
    with _locating(entries):
        if options.dry_run and not options.scheduler:
            planned = plan(jobs, _parse_workers(options.workers))
        else:
            with _connect(options) as cluster:
                planned = cluster.plan(jobs) if options.dry_run or options.report else []
                if not options.dry_run:
                    futures = dict(zip(cluster.submit(jobs), entries, strict=True))
                    for future in as_completed(futures):
                        _deliver(futures[future], future.result())
                    actual = [future.result() for future in futures]
    if options.json:
        _print_json(dry_run=options.dry_run, jobs=list(map(_report.to_json, actual or planned)))
    else:
        print(_report.format_table(actual or planned, is_plan=not actual))
    if options.report:
        with replacing(options.report) as file:
            file.write(_report.format_page(planned, actual).encode())
    return not any(outcome.error for outcome in actual)


def _print_tuned(tuned: Tuned) -> None:
    where = f"op {tuned.op}{f' at {tuned.location}' if tuned.location else ''} on {tuned.machine}"
    where = _report.make_printable(where)
    if not (tuned.measured_seconds and tuned.incumbent_seconds):
        print(f"{where}: not tuned; {'it failed' if tuned.error else 'give a longer --time'}")
        return
    gain = tuned.incumbent_seconds / tuned.measured_seconds
    workers = len({trial["worker"] for trial in tuned.trials})
    print(
        f"{where}: {tuned.measured_seconds * 1e3:.4g} ms, "
        f"{f'{gain:.2f} times as fast as before' if gain > 1 else 'as before'} "
        f"({len(tuned.trials)} trial(s) on {workers} worker(s))\n  {tuned.mapping}"
    )
    if tuned.stored_in:
        print(f"  stored in {tuned.stored_in}")


def _tune(options: argparse.Namespace) -> bool:
    inputs = options.input and list(map(read_array, options.input))
    shapes = dict(map(parse_shape, options.shape))
    if options.log:
        _check_output(options.log, {p.resolve() for p in [options.program, *(options.input or ())]})
    # A bad program should not have to wait for the workers.
    Program.load(options.program, options.function)
    with _connect(options) as cluster, open(options.log or os.devnull, "w") as log:

        def note(trial: Trial) -> None:
            print(json.dumps(trial), file=log, flush=True)
            if trial["error"]:
                message = f"a mapping of op {trial['op']} failed: {trial['error']}"
                print(
                    f"warning: {message}\nnote: the mapping is {trial['mapping']}", file=sys.stderr
                )

        found = cluster.tune(
            options.program,
            inputs,
            seconds=options.time,
            trials=options.trials,
            targets=options.target,
            seed=options.seed,
            function=options.function,
            shapes=shapes,
            on_trial=note,
        )
    if options.json:
        _print_json(ops=[vars(tuned) | {"trials": len(tuned.trials)} for tuned in found])
    for tuned in found:
        if not options.json:
            _print_tuned(tuned)
        if tuned.error:
            print(f"error: op {tuned.op} on {tuned.machine}: {tuned.error}", file=sys.stderr)
    return not any(tuned.error for tuned in found)


def main() -> int:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options = _parse_arguments()
        return 0 if options.command(options) else 1
    except (Error, OSError) as error:
        message = str(error)
    except KeyboardInterrupt:
        message = "interrupted; the outputs of the jobs that ended are written"
    print(
        message if re.match(r"(\S*: )?error: ", message) else f"error: {message}", file=sys.stderr
    )
    return 1
