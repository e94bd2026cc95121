"""A job's program in its machine-independent form, from which any worker's code is made."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdhc import _native
from mdhc._compile import legalize, make_options
from mdhc._function import prepare_array
from mdhc._native import Error
from mdhc._source import Source, encode_source
from mdhc.cluster._option import Cut

DEFAULT_EXTENT = 64

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Program:
    """`code` is bytecode of mdh ops without mappings, with hints for arguments of `shapes`."""

    code: bytes
    signature: _native.Signature
    uses_doubles: bool
    result_dtypes: Sequence[Any]
    shapes: tuple[Shape, ...] = ()

    @staticmethod
    def load(source: Source, function: str | None = None) -> "Program":
        options, legalized = make_options(function=function), None
        if (saved := _native.make_portable(*encode_source(source), options)) is None:
            legalized = legalize(source)
            saved = _native.make_portable(legalized.text.encode(), False, options)
            assert saved
        signature = saved[1]
        dtypes = [type_.dtype for type_ in signature.results]
        return Program(*saved, legalized.results[signature.name] if legalized else dtypes)

    def check_inputs(self, inputs: Sequence[Any]) -> list[NDArray[Any]]:
        types = self.signature.inputs
        if len(inputs) != len(types):
            listed = ", ".join(map(str, types))
            raise Error(f"the program takes ({listed}), but was given {len(inputs)} input(s)")
        arrays = []
        for position, (given, type_) in enumerate(zip(inputs, types, strict=True)):
            try:
                array = prepare_array(given, np.dtype(type_.dtype)).view(type_.dtype)
            except Error as error:
                raise Error(f"input {position}, a {type_}: {error}") from None
            if array.shape != _fill_shape(type_, array.shape):
                raise Error(f"input {position} has the shape {array.shape}; give a {type_}")
            arrays.append(array)
        return arrays

    def guess_shapes(self, hints: Mapping[int, Sequence[int]]) -> tuple[Shape, ...]:
        """Of random inputs."""
        types = self.signature.inputs
        for position, hint in hints.items():
            if position not in range(len(types)) or tuple(hint) != _fill_shape(
                types[position], hint
            ):
                listed = ", ".join(map(str, types))
                raise Error(f"the shape {tuple(hint)} does not fit input {position} of ({listed})")
        return tuple(_fill_shape(type_, hints.get(n, ())) for n, type_ in enumerate(types))

    def specialize(self, shapes: tuple[Shape, ...]) -> "Program":
        code, types = self.code, self.signature.inputs
        if hints := {n: shapes[n] for n, type_ in enumerate(types) if None in type_.shape}:
            hinted = _native.make_portable(code, False, make_options(shapes=hints))
            assert hinted
            code = hinted[0]
        return replace(self, code=code, shapes=shapes)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.code + repr(self.shapes).encode()).hexdigest()

    @cached_property
    def array_bytes(self) -> int:
        """Of its inputs and results. A result's `?` is a guess."""
        types = [*self.signature.inputs, *self.signature.results]
        shapes = [*self.shapes, *(_fill_shape(type_, ()) for type_ in self.signature.results)]
        pairs = zip(types, shapes, strict=True)
        return sum(math.prod(shape) * np.dtype(type_.dtype).itemsize for type_, shape in pairs)

    def draw_inputs(self) -> list[NDArray[Any]]:
        """From the ranges that `mdhc run` uses."""
        random, arrays = np.random.default_rng(0), []
        for type_, shape in zip(self.signature.inputs, self.shapes, strict=True):
            is_integer = np.dtype(type_.dtype).kind in "bi"
            values = random.integers(1, 4, shape) if is_integer else random.uniform(-1, 1, shape)
            arrays.append(values.astype(type_.dtype))
        return arrays

    def list_splits(self, shares: Sequence[float]) -> list[_native.Split]:
        """Their parts have sizes, but no code."""
        return _native.split(self.code, self.shapes, shares, None)

    def split(self, cut: Cut) -> list[_native.Part]:
        """One part for each worker, then the one that joins them."""
        return _native.split(self.code, self.shapes, cut.shares, (cut.op, cut.dim))[0].parts


def slice_inputs(part: _native.Part, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    return [
        inputs[n][tuple(slice(*bounds) for bounds in box)] if box else inputs[n]
        for n, box in part.slices
    ]


def _fill_shape(type_: _native.ArrayType, hint: Sequence[int]) -> Shape:
    hints = dict(enumerate(hint))
    return tuple(
        hints.get(axis, DEFAULT_EXTENT) if extent is None else extent
        for axis, extent in enumerate(type_.shape)
    )
