"""Compiles tensor programs, written in MLIR, into functions over arrays."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from mdhc._compile import compile, explain
from mdhc._function import Function
from mdhc._native import Error

__all__ = ["Error", "Function", "compile", "explain"]


def __getattr__(name: str) -> _ModuleType:
    """Imports a front end, and so its framework, when it is first used."""
    if name not in ("jax", "stablehlo", "tensorflow", "torch"):
        raise AttributeError(f"module 'mdhc' has no attribute {name!r}")
    return _importlib.import_module(f"mdhc.{name}")
