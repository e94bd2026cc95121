"""Outcomes as a table, as JSON, and as a page with a timeline."""

import dataclasses
import html
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mdhc.cluster._job import Outcome
from mdhc.cluster._machines import list_counts

COLOURS = ("#1f78c8", "#14916b", "#c98500", "#8a63d2", "#d1453b", "#b8509e", "#3a9fb0", "#7d8b1f")
WIDTH, LEFT, RIGHT, ROW, BAR = 960, 150, 940, 30, 11
STYLE = """
body { font: 15px system-ui, sans-serif; margin: 2em auto; max-width: 62em; padding: 0 1em }
table { border-collapse: collapse } td, th { padding: .2em .7em; text-align: left }
tr { border-bottom: 1px solid #d8dde3 } svg { font-size: 12px } svg line { stroke: #d8dde3 }
"""


def make_printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def align(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _describe_way(outcome: Outcome) -> str:
    divided = f"{outcome.strategy} {outcome.dimension}" if outcome.dimension else "whole"
    team = list_counts(Counter(outcome.machines)) if len(outcome.workers) > 3 else None
    return f"{divided} on {team or ', '.join(outcome.workers)}" if outcome.workers else "not run"


def _list_rows(outcomes: Sequence[Outcome]) -> list[list[str]]:
    rows = [["job", "arrival", "start", "end", "took", "predicted", "how", "notes"]]
    for each in outcomes:
        times = each.arrival, each.start, each.end, each.end - each.start, each.predicted_seconds
        notes = {
            "failed": each.error,
            "late": each.is_late,
            f"{each.retargets} retarget(s)": each.retargets,
            f"{each.restarts} restart(s)": each.restarts,
        }
        row = [each.name, *("-" if math.isnan(time) else f"{time:.2f}" for time in times)]
        row += [_describe_way(each), ", ".join(note for note, holds in notes.items() if holds)]
        rows.append(list(map(make_printable, row)))
    return rows


def _summarize(outcomes: Sequence[Outcome]) -> str:
    mean = statistics.mean(each.end - each.arrival for each in outcomes)
    last = max(each.end for each in outcomes)
    return f"a mean of {mean:.2f} s from arrival to end; the last ends at {last:.2f} s"


def format_table(outcomes: Sequence[Outcome], is_plan: bool) -> str:
    rows = _list_rows(outcomes)
    if is_plan:
        rows = [row[:4] + row[6:] for row in rows]
    return f"{align(rows)}\n{'predicted' if is_plan else 'measured'}: {_summarize(outcomes)}"


def to_json(outcome: Outcome) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(outcome) if field.name[0] != "_"]
    values = {name: getattr(outcome, name) for name in names}
    return {name: None if value != value else value for name, value in values.items()}


def _draw_timeline(planned: Sequence[Outcome], actual: Sequence[Outcome]) -> Iterator[str]:
    ran = [each for each in (*planned, *actual) if each.workers]
    workers = sorted({worker for each in ran for worker in each.workers}, key=lambda w: (len(w), w))
    tops = {worker: ROW * row for row, worker in enumerate(workers)}
    span, bottom = max([1e-3, *(each.end for each in ran)]), ROW * len(workers)
    scale = (RIGHT - LEFT) / span
    power = 10 ** math.floor(math.log10(span / 10))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 10)

    yield f"<svg viewBox='0 0 {WIDTH} {bottom + ROW}' role='img' aria-label='Timeline'>"
    for tick in range(int(span / step) + 1):
        x = LEFT + tick * step * scale
        yield f"<line x1='{x:.1f}' x2='{x:.1f}' y1='0' y2='{bottom}'/>"
        yield f"<text x='{x:.1f}' y='{bottom + 15}' text-anchor='middle'>{tick * step:g} s</text>"
    for worker, top in tops.items():
        label = html.escape(make_printable(worker)[-22:])
        yield f"<text x='{LEFT - 8}' y='{top + 17}' text-anchor='end'>{label}</text>"
    for outcomes, kind, offset, opacity in (
        (planned, "predicted", 2, 0.25),
        (actual, "actual", 14, 1),
    ):
        for number, each in enumerate(outcomes):
            colour = COLOURS[number % len(COLOURS)]
            title = (
                f"{each.name}, {kind}: {each.start:.2f} to {each.end:.2f} s, {_describe_way(each)}"
            )
            for worker in each.workers:
                yield (
                    f"<rect class='{kind}' x='{LEFT + each.start * scale:.1f}' "
                    f"y='{tops[worker] + offset}' height='{BAR}' "
                    f"width='{max((each.end - each.start) * scale, 1):.1f}' fill='{colour}' "
                    f"fill-opacity='{opacity}' stroke='{'white' if opacity == 1 else colour}'>"
                    f"<title>{html.escape(make_printable(title))}</title></rect>"
                )
    yield "</svg>"


def format_page(planned: Sequence[Outcome], actual: Sequence[Outcome]) -> str:
    """`actual` is empty after a dry run. The page has no script, and loads nothing."""
    lines = ["<!DOCTYPE html>", "<html lang='en'><head><meta charset='utf-8'/>"]
    lines += [f"<title>Jobs</title><style>{STYLE}</style></head><body><h1>Jobs</h1>"]
    lines += [f"<p>Pale bars are the plan before anything ran, with {_summarize(planned)}.</p>"]
    if actual:
        lines += [f"<p>Solid bars are what happened, with {_summarize(actual)}.</p>"]
    lines += [*_draw_timeline(planned, actual), "<table>"]
    for number, row in enumerate(_list_rows(actual or planned)):
        tag, colour = ("td", COLOURS[(number - 1) % len(COLOURS)]) if number else ("th", "white")
        cells = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        lines.append(f"<tr><td style='color: {colour}'>■</td>{cells}</tr>")
    return "\n".join([*lines, "</table></body></html>\n"])
