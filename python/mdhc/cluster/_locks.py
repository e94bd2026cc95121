"""Keeps a measurement alone on its device, among all of a user's workers on one computer.

These are locks on files, which the system frees when their holders die.
"""

import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mdhc.cluster._machines import Machine


def _name_device(backend: str) -> str:
    chosen = os.environ.get(f"MDHC_{backend.upper()}_DEVICE", "")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if backend == "cuda":
        chosen = {str(n): name or "0" for n, name in enumerate(visible)}.get(chosen or "0", chosen)
    return f"{backend}-{hashlib.sha256(os.fsencode(chosen)).hexdigest()[:12]}"


@contextlib.contextmanager
def holding(machine: Machine, *, alone: bool) -> Iterator[list[int]]:
    """Waits for the worker's device. A child that inherits the descriptors holds it too."""
    folder = Path(tempfile.gettempdir(), f"mdhc-devices-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    # Everyone takes them in this order, so nobody waits in a circle.
    locks = {
        f"processor-{number}": alone and machine.uses_processors
        for number in sorted(os.sched_getaffinity(os.getpid()))
    }
    if not machine.uses_processors:
        locks[_name_device(machine.backend)] = alone
    with contextlib.ExitStack() as stack:
        descriptors = []
        for name, is_exclusive in locks.items():
            descriptors.append(os.open(folder / name, os.O_CREAT | os.O_NOFOLLOW, 0o600))
            stack.callback(os.close, descriptors[-1])
            fcntl.flock(descriptors[-1], fcntl.LOCK_EX if is_exclusive else fcntl.LOCK_SH)
        yield descriptors
