from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Error(Exception): ...

class ArrayType:
    @property
    def dtype(self) -> str: ...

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
        /,
    ) -> None: ...

def compile(
    source: bytes, is_path: bool, options: Options, constants: Sequence[int], /
) -> tuple[Staged, str] | None: ...
def explain(source: bytes, is_path: bool, options: Options, /) -> str | None: ...
def view_bfloat16(source: object, /) -> NDArray[np.int16] | None: ...
