"""A program in parts gives the answer of the whole, wherever it is cut.

pytest test/python/test_sharding.py --draws 2000 --seed 0
"""

import random
from collections import Counter

import numpy as np
import pytest

import mdhc
from mdhc.cluster._option import Cut
from mdhc.cluster._program import Program, slice_inputs
from random_graphs import draw_program
from random_homs import draw, write_function
from random_homs.values import DTYPES


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    monkeypatch.setenv("MDHC_CACHE_CODE", "0")


@pytest.fixture
def seeds(request):
    first = request.config.getoption("seed")
    return range(first, first + (request.config.getoption("draws") or 30))


def call(code, arrays):
    results = mdhc.compile(code, "reference")(*arrays)
    return list(results) if isinstance(results, tuple) else [results]


def run_part(part, inputs, given=()):
    return call(part.code, [*given, *slice_inputs(part, inputs)])


def compare(seed, text, inputs):
    """Says whether the split that it tried combines, if there was one."""
    choose = random.Random(seed)
    shares = tuple(choose.uniform(0.2, 1) for _ in range(choose.choice([2, 2, 3])))
    program = Program.load(text).specialize(tuple(array.shape for array in inputs))
    splits = program.list_splits(shares)
    if not splits:
        return None
    split = choose.choice([s for s in splits if s.combines == seed % 2] or splits)
    *parts, rest = program.split(Cut(split.op, split.dim, split.name, split.combines, shares))
    pieces = [piece for part in parts for piece in run_part(part, inputs)]
    for got, wanted in zip(run_part(rest, inputs, pieces), call(text, inputs), strict=True):
        message = f"seed {seed}, op {split.op}, {split.name}, {shares}\n{text}"
        assert got.dtype == wanted.dtype, message
        wide = np.int64 if got.dtype.kind in "bi" else np.float64
        np.testing.assert_array_equal(got.astype(wide), wanted.astype(wide), message, strict=True)
    return split.combines


def test_any_op(seeds):
    tried = Counter()
    for seed in seeds:
        drawn = draw(seed)
        inputs = [each.data.astype(DTYPES[each.element]) for each in drawn.arguments]
        tried[compare(seed, write_function([drawn]), inputs)] += 1
    assert min(tried[False], tried[True]) >= len(seeds) / 10


def test_any_graph(seeds):
    tried = Counter()
    for seed in seeds:
        text, make_arguments, _ = draw_program([seed])
        tried[compare(seed, text, make_arguments(5, 7))] += 1
    assert tried[False] >= len(seeds) / 3
