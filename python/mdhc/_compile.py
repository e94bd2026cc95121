"""From a program to a Function, or to its predicted cost."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mdhc import _native
from mdhc._function import Function, prepare_array
from mdhc._native import Error
from mdhc._source import Source, encode_source

if TYPE_CHECKING:
    from mdhc.stablehlo._convert import Legalized


def compile(
    source: Source,
    target: str | os.PathLike[str] = "cpu",
    schedule: str | os.PathLike[str] = "auto",
    *,
    function: str | None = None,
    threads: int | None = None,
    shapes: Mapping[int, Sequence[int]] | None = None,
    constants: Mapping[int, object] | None = None,
    strict_math: bool = False,
    defines: Mapping[str, object] | None = None,
) -> Function:
    """Compiles one function of a program into this process.

    Args:
        source: MLIR text or bytecode, or the path of a file that holds either or C. StableHLO
            needs jaxlib.
        target: "cpu", "opencl", "cuda", another that `mdhc targets` lists, or a machine file.
        schedule: "auto", "model", "naive", "random:SEED" or a file of mappings.
        function: Which to compile; by default the only public one, or `main`.
        threads: How many to use; by default all that the machine has.
        shapes: The likely shapes of arguments whose type has a `?`, by position.
        constants: Arguments that are the same in every call, by position. What depends on them
            alone runs once, now, and the function takes only the others.
        strict_math: Whether to leave out the algebraic rewrites, which change rounding.
        defines: For C, the values of macros and integer parameters.

    Raises:
        Error: With the compiler's diagnostics.
    """
    options = make_options(target, schedule, function, threads, shapes, strict_math, defines)
    constants = constants or {}
    for position in constants:
        if not (isinstance(position, int) and 0 <= position < 2**32):
            raise Error(f"the keys of constants are positions of arguments, not {position!r}")
    legalized = None
    encoded, is_path = encode_source(source)
    if (compiled := _native.compile(encoded, is_path, options, sorted(constants))) is None:
        legalized = legalize(source)
        compiled = _native.compile(legalized.text.encode(), False, options, sorted(constants))
        assert compiled
    staged, diagnostics = compiled
    if diagnostics:
        warnings.warn(diagnostics, stacklevel=2)
    bound = _bind(staged, constants)
    return Function(bound, legalized.results[bound.name] if legalized else None)


def explain(
    source: Source,
    target: str | os.PathLike[str] = "cpu",
    schedule: str | os.PathLike[str] = "auto",
    *,
    function: str | None = None,
    threads: int | None = None,
    shapes: Mapping[int, Sequence[int]] | None = None,
    strict_math: bool = False,
    defines: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    """What `mdhc explain --json` prints. The arguments are those of `compile`.

    Raises:
        Error: With the compiler's diagnostics.
    """
    options = make_options(target, schedule, function, threads, shapes, strict_math, defines)
    if (text := _native.explain(*encode_source(source), options)) is None:
        text = _native.explain(legalize(source).text.encode(), False, options)
        assert text
    report: dict[str, Any] = json.loads(text)
    return report


def make_options(
    target: str | os.PathLike[str] = "cpu",
    schedule: str | os.PathLike[str] = "auto",
    function: str | None = None,
    threads: int | None = None,
    shapes: Mapping[int, Sequence[int]] | None = None,
    strict_math: bool = False,
    defines: Mapping[str, object] | None = None,
) -> _native.Options:
    if threads is not None and not 0 < threads < 2**63:
        raise Error(f"threads must be a positive number, not {threads}")
    return _native.Options(
        os.fsencode(target),
        os.fsencode(schedule),
        function or "",
        threads or 0,
        [f"{index}={'x'.join(map(str, shape))}" for index, shape in (shapes or {}).items()],
        bool(strict_math),
        [f"{name}={value}" for name, value in (defines or {}).items()],
    )


def legalize(source: Source) -> "Legalized":
    try:
        from mdhc.stablehlo._convert import legalize_source, load
    except ModuleNotFoundError as error:
        raise Error(f"error: the program is StableHLO\nnote: {error}") from None
    return legalize_source(*load(source))


def _bind(staged: _native.Staged, constants: Mapping[int, object]) -> _native.Function:
    types = staged.inputs
    arrays = []
    for position in sorted(constants):
        try:
            arrays.append(prepare_array(constants[position], np.dtype(types[position].dtype)))
        except Error as error:
            raise Error(f"constant argument {position}, a {types[position]}: {error}") from None
    return staged.bind(arrays)
