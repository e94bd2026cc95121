"""What the C front end raises, what it refuses, and how it is used."""

import re

import numpy as np
import pytest

import mdhc

PREAMBLE = """#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define N 45
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define EACH(i) for (int i = 0; i < N; i++)
"""

# Each has the function, and what its mdh must show.
RAISED = {
    "flattened pointers": (
        """void f(const float *a, const float *b, float *restrict c) {
          EACH(i) EACH(j) { float sum = 0; EACH(k) sum += a[i * N + k] * *(b + k * N + j);
                            c[i * N + j] = sum; } }""",
        "k = 45 reduce add",
    ),
    "row pointers": (
        """void f(double *a, double *y) {
          EACH(i) { const double *row = &a[i * N]; y[i] = 0; EACH(j) y[i] += row[j]; } }""",
        "j = 45 reduce add",
    ),
    "tiles": (
        """void f(float a[N][N], float b[N][N]) {
          for (int t = 0; t < N; t += 8) for (int i = t; i < MIN(t + 8, N); i++)
            EACH(j) b[j][i] = a[i][j]; }""",
        "concat",
    ),
    "band": (
        """void f(float a[N][N], float x[N], float y[N]) {
          EACH(i) for (int j = MAX(0, i - 2); j <= MIN(N - 1, i + 2); j++)
            y[i] += a[i][j] * x[j]; }""",
        "j = 5 reduce add",
    ),
    "borders": (
        """void f(float a[N], float b[N]) {
          EACH(i) b[i] = (i > 0 ? a[i - 1] : 0) + (i + 1 < N && a[i + 1] > 0 ? a[i + 1] : 1); }""",
        "else",
    ),
    "continue": (
        "void f(float a[N][N]) { EACH(i) EACH(j) { if (i == j) continue; a[i][j] *= 2; } }",
        "where",
    ),
    "softmax": (
        """void f(float x[N][N], float y[N][N]) {
          EACH(i) { float top = x[i][0], sum = 0; EACH(j) top = fmaxf(top, x[i][j]);
                    EACH(j) { y[i][j] = expf(x[i][j] - top); sum += y[i][j]; }
                    EACH(j) y[i][j] /= sum; } }""",
        "reduce maxnum",
    ),
    "a value": ("double f(double *a) { double p = 1; EACH(i) p *= 1 + a[i]; return p; }", "mul"),
    "unrolled": (
        """void f(int a[2 * N], long *sum) {
          for (size_t i = 0; i != 2 * N; i += 1) if (i % 2) *sum += a[i]; else *sum -= a[i]; }""",
        "reduce add",
    ),
    "prefix sums": ("void f(int a[N]) { for (int i = 1; i < N; i++) a[i] += a[i - 1]; }", "scan"),
    "exclusive sums": (
        "int f(int a[N], int b[N]) { int s = 0; EACH(i) { b[i] = s; s += a[i]; } return s; }",
        "scan add",
    ),
    "sums from the end": (
        "void f(float a[N]) { for (int i = N - 2; i >= 0; --i) a[i] = a[i + 1] + a[i]; }",
        "scan add",
    ),
    "segmented sums": (
        """void f(int a[N], bool starts[N]) {
          for (int i = 1; i < N; i++) a[i] = starts[i] ? a[i] : a[i - 1] + a[i]; }""",
        "scan restart",
    ),
    "argmax": (
        """int f(float a[N]) { float best = a[0]; int at = 0;
          EACH(i) if (a[i] > best) { best = a[i]; at = i; } return at; }""",
        "scan max",
    ),
    "horner": (
        "void f(float c[N], float x[N], float y[N]) { EACH(i) EACH(k) y[i] = y[i] * x[i] + c[k]; }",
        "reduce step",
    ),
    "histogram": ("void f(uint8_t *pixel, int *count) { EACH(i) count[pixel[i]]++; }", "scatter"),
    "guarded histogram": (
        """void f(float x[N], float weight[4]) {
          EACH(i) { int bin = (int)floorf(x[i] * 9);
                    if (bin >= 0 && bin < 4) weight[bin] += x[i]; } }""",
        "scatter add",
    ),
    "largest of each bin": (
        """void f(int bin[N], float x[N], float top[4]) {
          EACH(i) if (x[i] > top[bin[i]]) top[bin[i]] = x[i]; }""",
        "scatter max",
    ),
    "polynomials": (
        "void f(int a[N], int b[N], int c[2 * N]) { EACH(i) EACH(j) c[i + j] += a[i] * b[j]; }",
        "scatter add",
    ),
    "table and gather": (
        """static const short kTable[4] = {5, -7, 11};
        void f(int at[N], short y[N]) { EACH(i) y[i] = abs(kTable[at[i]]) / at[i] % 4; }""",
        "mdh.gather",
    ),
    "guarded division": (
        "void f(int a[N], int b[N]) { EACH(i) if (a[i] != 2) b[i] = 100 / (a[i] - 2); }",
        "scf.if",
    ),
    "narrow types": (
        """unsigned char f(signed char a[N], unsigned short b[N]) { unsigned char s = 250;
          EACH(i) { s += a[i] * 77; b[i] = -b[i] >> 1 | ~a[i] << 3; } return s; }""",
        "reduce add",
    ),
    "swap": (
        """void f(double a[N]) { for (int i = 0; i < N / 2; i++) {
          double t = a[i]; a[i] = a[N - 1 - i]; a[N - 1 - i] = t; } }""",
        "concat",
    ),
    "globals": (
        """static float grid[N][N]; float total;
        void f(void) { int i, j;
          for (i = 0; i < N; i++) for (j = 0; j <= i; j++) total += grid[i][j]; }
        int main(void) { f(); return 0; }""",
        "where",
    ),
    "blocks": (
        """void f(double a[N][N], double b[N][N], int *flags) {
          double (*old)[N] = malloc(sizeof(double[N][N]));
          double *sums = (double *)calloc(N, sizeof *sums);
          memcpy(old, a, N * sizeof *a);
          memset(flags + 2, 0, 5 * sizeof(int));
          EACH(i) EACH(j) { a[i][j] = old[j][i]; sums[j] += old[i][j]; }
          EACH(i) memcpy(b[i], sums, sizeof b[i]);
          free(old); free(sums); }""",
        "reduce add",
    ),
    "moving pointers": (
        """void f(float *a, float *b, int *c) { int k = 0;
          for (int i = 0; i < N; i++, b += N) { float s = 0; EACH(j) { s += b[j]; c[k++] = j; }
                                                *a++ = s; } }""",
        "j = 45 reduce add",
    ),
    "a remainder loop": (
        """int f(float a[N]) { int i = 0;
          for (; i + 2 <= N - 4; i += 2) { a[i] = 1; a[i + 1] = 2; }
          while (i < N) { a[i] = 3; i++; } return i; }""",
        "i = 5 concat",
    ),
    "rows by a cast": (
        "void f(float *a) { float (*m)[N] = (float (*)[N])a; EACH(i) EACH(j) m[j][i] += i; }",
        "tensor<2025xf32>",
    ),
    "helpers": (
        """static float clamp(float x) { float top = 0.5f; if (x > top) return top; return x; }
        static float dot(float *x, float *y) { float s = 0; EACH(i) s += x[i] * y[i]; return s; }
        void f(float a[N][N], float x[N], float y[N]) { EACH(i) y[i] += clamp(dot(a[i], x)); }""",
        "reduce add",
    ),
    "a scalar set through a pointer": (
        """static void swap(int *x, int *y) { int t = *x; *x = *y; *y = t; }
        void f(int a[N]) { int from = 1, to = 2; swap(&from, &to); EACH(i) a[i] += from; }""",
        "c2_i32",
    ),
    "differences": (
        "void f(float a[N]) { float last = 0; EACH(i) { float t = a[i]; a[i] -= last; last = t; }}",
        "concat",
    ),
    "any and all": (
        """int f(float a[N]) { bool any = false, all = true;
          EACH(i) { any = any || a[i] > 0.9f; all &= a[i] < 0.9f; } return 2 * any + all; }""",
        "reduce and",
    ),
    "forces": (
        """void f(double x[N], double force[N]) { EACH(i) for (int j = i + 1; j < N; j++) {
          double pull = tanh(x[j] - x[i]); force[i] += pull; force[j] -= pull; } }""",
        "reduce add",
    ),
}

# Each has the body of `void f(float *a, float *b, int *p, int n)`, and a part of the error.
REFUSED = [
    ("EACH(i) a[i + 1] = a[i] * b[i] + 1;", "'a[i + 1]' wrote in an earlier iteration"),
    ("float s = 0; EACH(i) { s = s * s + a[i]; b[i] = s; }", "'s' reads what 's' wrote"),
    ("EACH(i) a[p[i] & 7] = b[i];", "may overwrite what 'a[p[i] & 7]' wrote"),
    ("EACH(i) a[p[i]] += 1;", "cannot tell how long 'a' is"),
    ("for (int i = 0; i < n; i++) a[i] = 0;", "--define n=1024"),
    ("EACH(i) for (int j = 0; j < p[i]; j++) a[i] += b[j];", "bound is not affine"),
    ("EACH(i) for (int j = 0; j < i * i; j++) a[i] += 1;", "bound is not affine"),
    ("for (int i = 1; i < N; i *= 2) a[i] = 0;", "does not count"),
    ("for (unsigned i = N; i >= 0; i--) a[i] = 0;", "may overflow"),
    ("EACH(i) { a[i] = 0; i += p[i]; }", "a change of the counter 'i'"),
    ("int i = 0; while (a[i] > 0) a[i++] = 0;", "does not count"),
    ("EACH(i) { if (a[i] > 0) break; a[i] = 0; }", "'break'"),
    ("EACH(i) { if (a[i] > 0) return; a[i] = 0; }", "'return' before"),
    ("EACH(i) a[i] = rand();", "'rand', which is not known"),
    ("EACH(i) { *a = b[i]; a += p[i]; }", "the pointer 'a'"),
    ("EACH(i) a[i] = b[i - 1];", "index -1 is outside the array"),
    ("EACH(i) a[i] = *(volatile float *)b;", "cannot raise"),
    ("struct { float x; } s; EACH(i) a[i] = s.x;", "type 'struct"),
    ("memset(p, 1, 8);", "a block of bytes"),
    ("memcpy(a, b, 6);", "whole elements"),
    ("EACH(i) a[i] = M;", "undeclared identifier 'M'"),
]


@pytest.fixture
def write(tmp_path):
    def write(text, name="kernel.c"):
        (tmp_path / name).write_text(PREAMBLE + text + "\n")
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", RAISED)
def test_raised(cli, write, name):
    text, sign = RAISED[name]
    path = write(text)
    raised = cli("compile", path, "--emit", "mdh").stdout
    assert sign in raised
    assert "scf.for" not in raised or name == "tiles"
    for options in (
        ["--schedule", "model"],
        ["--target", "cuda-emulated", "--schedule", "random:1"],
    ):
        done = cli("run", path, "--check", *options)
        assert "matches the original" in done.stdout
        assert done.stderr == ""


@pytest.mark.parametrize(("body", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_refused(cli, write, body, reason):
    error = cli(
        "run", write(f"void f(float *a, float *b, int *p, int n) {{\n{body}\n}}"), status=1
    ).stderr
    assert re.search(r"kernel\.c:11:\d+: error: ", error)
    assert reason in error
    assert "note: " in error


@pytest.mark.parametrize(
    "update", ["m = MAX(m, a[i])", "m = MAX(a[i], m)", "m = MIN(m, a[i])", "m = fminf(m, a[i])"]
)
def test_extremes_treat_nan_as_c_does(cli, write, tmp_path, update):
    path = write(f"""void f(float rows[N][N], float out[N]) {{
      EACH(r) {{ float *a = rows[r], m = out[r]; EACH(i) {update}; out[r] = m; }} }}""")
    rows = np.random.default_rng(0).normal(size=(45, 45)).astype(np.float32)
    np.fill_diagonal(rows[5:], np.nan)
    rows[1, -1] = np.nan
    np.save(tmp_path / "rows.npy", rows)
    np.save(tmp_path / "out.npy", np.where(np.arange(45) % 4, 0, np.nan).astype(np.float32))
    inputs = ["--input", tmp_path / "rows.npy", "--input", tmp_path / "out.npy"]
    assert "step" not in cli("compile", path, "--emit", "mdh").stdout
    assert "matches the original" in cli("run", path, "--check", *inputs).stdout


def test_a_shallow_recurrence_stays_sequential_with_a_warning(cli, write):
    path = write("""void f(float x[N], float a[N][N]) {
      for (int i = 1; i < N; i++) x[i] = sinf(x[i - 1]);
      EACH(i) EACH(j) a[i][j] *= x[i]; }""")
    done = cli("run", path, "--check")
    assert "kernel.c:11:7: warning: the loop over 'i' stays sequential: 'x[i - 1]'" in done.stderr
    assert done.stdout.count("matches the original") == 2


SIZED = """void f(int n, int m, float scale, float a[n][m]) {
  for (int i = 0; i < n; i++) EACH(j) a[i][j] *= scale; }"""


def test_python_takes_defines(write):
    function = mdhc.compile(write(SIZED), defines={"n": 3, "m": 6, "N": 5})
    a = np.ones((3, 6), np.float32)
    np.testing.assert_array_equal(function(np.float32(2), a), [[2, 2, 2, 2, 2, 1]] * 3)
    assert mdhc.explain(write(SIZED), defines={"n": 3, "m": 45})["ops"]


@pytest.mark.parametrize("command", [["explain"], ["bench"], ["tune", "--trials=2"]], ids=str)
def test_other_commands_take_c(cli, write, command):
    assert cli(*command, write(SIZED), "--define", "n=64", "--define", "m=45").stdout


@pytest.mark.parametrize("define", ["n=big", "n=3000000000", "1=2", "scale=2"])
def test_bad_defines(cli, write, define):
    assert (
        "--define takes"
        in cli("run", write(SIZED), "--define", define, "--define=m=45", status=1).stderr
    )


def test_defines_are_for_c(cli, root):
    assert "'.c'" in cli("run", root / "examples/matmul.mlir", "--define", "N=1", status=1).stderr


def test_inputs_and_shapes_give_lengths(cli, write, run_mlir):
    path = write("void f(int *at, int *count) { EACH(i) count[at[i]]++; }")
    at = np.arange(50, dtype=np.int32) % 7
    (count,) = run_mlir(path, at, np.zeros(9, np.int32))
    np.testing.assert_array_equal(count, np.bincount(at[:45], minlength=9))
    assert "tensor<12xi32>" in cli("run", path, "--shape", "1=12", "--check").stdout
    assert "is out of range" in cli("run", path, "--shape", "1=2", status=1).stderr
    assert "but the function uses 45" in cli("run", path, "--shape", "0=44", status=1).stderr


def test_choosing_a_function(cli, write):
    path = write("void f(int a[N]) { EACH(i) a[i] = 7; }\nvoid g(int a[N]) { EACH(i) a[i] = 8; }")
    assert "among 'f', 'g'" in cli("run", path, status=1).stderr
    assert "[8, 8" in cli("run", path, "--function", "g").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_other_editors(cli, tmp_path, encoding):
    (tmp_path / "sizes.h").write_text("enum { ROWS = 3 };\n")
    text = '#include "sizes.h"\n#define N 2\n// Größe\nvoid f(int a[ROWS]) { a[N] = 1; }'
    (path := tmp_path / "my kernel.c").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert "matches" in cli("run", path, "--define", "N=1", "--check").stdout


def test_check_finds_a_difference(cli, write):
    # Only the build that --check makes is optimized.
    path = write("""void f(float a[N]) {
    #ifdef __OPTIMIZE__
      a[3] += 1;
    #endif
      EACH(i) a[i] *= 2; }""")
    assert "differs from the original: 1 wrong" in cli("run", path, "--check", status=1).stderr


def test_check_admits_what_it_cannot_judge(cli, write):
    path = write("""void f(double x[N], double y[N]) {
      for (int t = 0; t < 300; t++) { double sum = 0; EACH(i) sum += x[i];
                                      EACH(i) x[i] = sin(9 * sum + y[i]); } }""")
    done = cli("run", path, "--check")
    assert "cannot be checked" in done.stderr
    assert "matches" not in done.stdout
