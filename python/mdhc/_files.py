"""Output files that are either whole or as they were."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mdhc._native import Error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file takes its place once all is written. A pipe or a device is written directly."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        draft = target.with_name(f".mdhc-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"error: cannot write '{path}': {error.strerror}") from None
