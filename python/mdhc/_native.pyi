from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Error(Exception): ...

class ArrayType:
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int | None]: ...

class Function:
    @property
    def name(self) -> str: ...
    @property
    def inputs(self) -> list[ArrayType]: ...
    @property
    def results(self) -> list[ArrayType]: ...
    def call(self, arrays: Sequence[NDArray[Any]], /) -> list[NDArray[Any]]: ...
    def call_if_ready(
        self, arguments: tuple[object, ...], array_type: type, /
    ) -> list[NDArray[Any]] | None: ...
    def call_raw(
        self, inputs: Sequence[int], extents: Sequence[int], results: Sequence[int], /
    ) -> None: ...

class Staged:
    @property
    def inputs(self) -> list[ArrayType]: ...
    def bind(self, constants: Sequence[NDArray[Any]], /) -> Function: ...

class Options:
    def __init__(
        self,
        target: bytes,
        schedule: bytes,
        function: str,
        threads: int,
        shape_hints: Sequence[str],
        strict_math: bool,
        defines: Sequence[str],
        /,
    ) -> None: ...

def compile(
    source: bytes, is_path: bool, options: Options, constants: Sequence[int], /
) -> tuple[Staged, str] | None: ...
def explain(source: bytes, is_path: bool, options: Options, /) -> str | None: ...
def view_bfloat16(source: object, /) -> NDArray[np.int16] | None: ...

class Signature:
    name: str
    inputs: list[ArrayType]
    results: list[ArrayType]

class Part:
    code: bytes
    slices: list[tuple[int, list[tuple[int, int]]]]
    points: float
    input_bytes: float
    result_bytes: float

class Split:
    op: int
    dim: int
    name: str
    combines: bool
    parts: list[Part]

class SearchedOp:
    number: int
    place: str
    incumbent: str
    seconds: float

class Candidate:
    mapping: str
    technique: str

class Search:
    code: bytes
    warnings: str
    ops: list[SearchedOp]
    def __init__(self, code: bytes, options: Options, seed: int, /) -> None: ...
    def propose(self, op: int, progress: float, /) -> Candidate | None: ...
    def observe(self, op: int, mapping: str, seconds: float | None, /) -> None: ...
    def store(self, op: int, mapping: str, seconds: float, trials: int, /) -> bytes | None: ...

def describe_machine(target: bytes, threads: int, /) -> dict[str, Any]: ...
def make_portable(
    source: bytes, is_path: bool, options: Options, /
) -> tuple[bytes, Signature, bool] | None: ...
def schedule(code: bytes, options: Options, /) -> bytes: ...
def split(
    code: bytes,
    shapes: Sequence[Sequence[int]],
    shares: Sequence[float],
    place: tuple[int, int] | None,
    /,
) -> list[Split]: ...
