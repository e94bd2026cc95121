"""Runs PyTorch programs on generated code.

`torch.compile(model, backend="mdhc")` finds `backend` through an entry point, so only `save`
and `explain` need this module to be imported.
"""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError("mdhc.torch needs PyTorch; install it with: pip install 'mdhc[torch]'")

from mdhc.torch._backend import backend
from mdhc.torch._export import explain, save

__all__ = ["backend", "explain", "save"]
