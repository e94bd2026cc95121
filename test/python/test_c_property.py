"""Any loop nest that is raised gives what Clang's build of it does.

    pytest test/python/test_c_property.py --draws 2000

Unsigned integers make the comparison exact. A deep parallel nest beside the random ones keeps
those from being refused when they stay sequential.
"""

import random

import numpy as np
import pytest

from sources import Built

SIZE, BATCH, DEFAULT_DRAWS = 16, 10, 30
ARRAYS = {"A": 2, "B": 2, "x": 1, "y": 1, "flat": 2, "local": 1}


def pytest_generate_tests(metafunc):
    option = metafunc.config.option
    end = option.seed + (option.draws or DEFAULT_DRAWS)
    batches = [range(first, min(first + BATCH, end)) for first in range(option.seed, end, BATCH)]
    metafunc.parametrize("seeds", batches, ids=lambda r: f"{r[0]}-{r[-1]}")


class Writer:
    """Counters stay within 2 to 12."""

    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.choose = self.draw.choice
        self.arrays = self.draw.sample(list(ARRAYS), self.choose([2, 3, 6]))

    def index(self, counters):
        if not counters or self.draw.random() < 0.06:
            return self.choose(["0", "3", "7", f"data[{self.choose([*counters, '1'])}] % {SIZE}"])
        a, b = self.choose(counters), self.choose(counters)
        rare = [
            f"{a} + 2",
            f"{a} - 2",
            f"14 - {a}",
            f"({a} + {b}) / 2",
            f"{a} / 2",
            f"{a} % 3",
            "s % 4",
        ]
        return self.choose([a] * 12 + [f"{a} - 1"] * 2 + [f"{a} + 1", self.choose(rare)])

    def place(self, counters):
        if self.draw.random() < 0.25:
            return self.choose("st")
        name = self.choose(self.arrays)
        indices = [self.index(counters) for _ in range(ARRAYS[name])]
        if name == "flat":
            return f"flat[({indices[0]}) * {SIZE} + {indices[1]}]"
        return name + "".join(f"[{index}]" for index in indices)

    def value(self, counters, depth=2):
        if depth == 0 or self.draw.random() < 0.4:
            leaves = [self.place(counters)] * 4 + [f"data[{self.index(counters)}]"] * 2
            return self.choose([*leaves, "3u", f"(unsigned){self.choose([*counters, '5'])}"])
        left, right = (self.value(counters, depth - 1) for _ in range(2))
        if self.draw.random() < 0.1:
            return f"({self.condition(counters)} ? {left} : {right})"
        return f"({left} {self.choose('++-*^')} {right})"

    def condition(self, counters):
        if counters and self.draw.random() < 0.5:
            a, b = self.choose(counters), self.choose([*counters, "6"])
            return self.choose([f"{a} + 1 < {b}", f"{a} == {b}", f"{a} != {b}", f"{a} % 2 == 0"])
        return f"({self.value(counters, 1)} & 4)"

    def assignment(self, counters):
        target, value = self.place(counters), self.value(counters)
        kind = self.choose(["=", "=", "=", "+=", "+=", "+=", "-=", "*=", "^=", "max", "earlier"])
        if kind == "max":
            return f"if ({value} > {target}) {target} = {value};"
        if kind == "earlier" and counters and (name := self.choose(self.arrays)) != "flat":
            row = f"{name}[{self.choose(counters)}]" if ARRAYS[name] == 2 else name
            earlier = f"{row}[{counters[-1]} - {self.choose('112')}]{self.choose(['', '', ' * 3'])}"
            return f"{row}[{counters[-1]}] = {earlier} + {value};"
        return f"{target} {'=' if kind == 'earlier' else kind} {value};"

    def loop(self, counters):
        name = "ijk"[len(counters)]
        low, high = self.choose(["2"] * 3 + counters), self.choose(["9", "12", "12", *counters])
        header = self.choose(
            [f"int {name} = {low}; {name} {self.choose(['<', '<='])} {high}; {name}++"] * 6
            + [f"int {name} = {high}; {name} >= {low}; {name}--"] * 2
            + [f"int {name} = {low}; {name} < {high}; {name} += {self.choose('23')}"]
            + [f"int {name} = {low}; {name} < {low} + 2 && {name} < 12; {name}++"]
        )
        fill = f"for (int n = 0; n < {SIZE}; n++) y[n] = data[n] * {name};"
        start = self.choose(["", "", "", "", "s = 0;", "unsigned t = 1;", fill])
        body = start + self.block([*counters, name])
        if self.draw.random() < 0.15:
            body += f"flat[at{name}{self.choose(['++', '++', '--', ''])}] += {self.value([name])};"
        if self.draw.random() < 0.15:
            first, condition, step = header.split(";")
            end = f"t += {name} + at{name};"
            return (
                f"{{ int at{name} = 99; {first}; while ({condition}) {{ {body} {step}; }} {end} }}"
            )
        return f"{{ int at{name} = 99; for ({header}) {{\n{body}}} }}"

    def block(self, counters):
        statements = []
        for _ in range(self.choose([1, 1, 2, 2, 3])):
            luck = self.draw.random()
            if luck < [0.85, 0.6, 0.3, 0][len(counters)]:
                statements.append(self.loop(counters))
            elif luck > 0.88:
                other = self.choose(["", f" else {{ {self.assignment(counters)} }}"])
                statements.append(
                    f"if ({self.condition(counters)}) {{ {self.block(counters)} }}{other}"
                )
            else:
                statements.append(self.assignment(counters))
        return "\n".join(statements) + "\n"

    def function(self):
        return f"""
unsigned f(unsigned A[{SIZE}][{SIZE}], unsigned B[{SIZE}][{SIZE}],
           unsigned x[{SIZE}], unsigned y[{SIZE}],
           unsigned flat[{SIZE * SIZE}], const unsigned data[{SIZE}], int deep[2][2][2][2][2]) {{
unsigned s = 1, t = 2, local[{SIZE}] = {{0}};
for (int a = 0; a < 2; a++) for (int b = 0; b < 2; b++) for (int c = 0; c < 2; c++)
  for (int d = 0; d < 2; d++) for (int e = 0; e < 2; e++) deep[a][b][c][d][e] += a;
{self.block([])}
return {self.choose(["s", "t", "local[5]", "0"])};
}}"""


def draw_arrays():
    shapes = [(SIZE, SIZE)] * 2 + [(SIZE,)] * 2 + [(SIZE * SIZE,), (SIZE,), (2,) * 5]
    draw = np.random.default_rng(0)
    return [draw.integers(0, 1 << 32, shape, np.uint32) for shape in shapes]


def test_source_with_and_without_overlap(cli, tmp_path, seeds):
    original = Writer(seeds[0]).function()
    (path := tmp_path / "nest.c").write_text(original)
    source = cli("compile", path, "--emit", "openmp-c").stdout
    always = source.replace("  return (uintptr_t)a <", "  return true;\n  return (uintptr_t)a <")
    assert always != source
    expected, *others = (
        Built(f'#pragma GCC diagnostic ignored "-Wall"\n{text}', "openmp-c", tmp_path).call(
            "f", draw_arrays(), np.uint32
        )
        for text in (original, source, always)
    )
    for results in others:
        np.testing.assert_equal(results, expected)


def test_random_nests(cli, tmp_path, seeds):
    inputs = []
    for n, array in enumerate(draw_arrays()):
        np.save(tmp_path / f"{n}.npy", array)
        inputs += ["--input", tmp_path / f"{n}.npy"]
    faults = []
    for seed in seeds:
        writer = Writer(seed)
        (path := tmp_path / f"{seed}.c").write_text(writer.function())
        options = ["--target", writer.choose(["cpu", "cpu", "cuda-emulated", "reference"])]
        options += ["--schedule", writer.choose(["model", f"random:{seed}"])]
        try:
            assert "matches the original" in cli("run", path, "--check", *options, *inputs).stdout
        except AssertionError as fault:
            faults.append(f"{path} {' '.join(options)}: {str(fault)[-1500:]}")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
