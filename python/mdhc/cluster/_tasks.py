"""What runs on the workers."""

import asyncio
import functools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Worker, get_worker
from numpy.typing import NDArray

from mdhc import _tool
from mdhc._compile import compile
from mdhc._function import Function
from mdhc._native import Error
from mdhc.cluster._locks import holding
from mdhc.cluster._machines import Machine

TARGET_VARIABLE = "MDHC_TARGET"
# A long job reports this often, so that a lost worker costs no more of it.
CHUNK_SECONDS = 1.0

_PROBE = """
func.func @probe(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = tosa.add %x, %x : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}"""

Arrays = list[NDArray[Any]]


def _get_target() -> str:
    return os.environ.get(TARGET_VARIABLE) or "cpu"


@functools.cache
def _describe() -> Machine:
    """Fails unless the target's code runs here."""
    machine = Machine.describe(_get_target())
    compile(_PROBE, _get_target(), "naive")(np.zeros(4, np.int32))
    return machine


async def announce(dask_worker: Worker) -> tuple[str, str, Machine]:
    """Its name, its version of mdhc and its machine. It answers even while it has tasks."""
    return str(dask_worker.name), version("mdhc"), await asyncio.to_thread(_describe)


@dataclass(eq=False)
class Loaded:
    """Compiled code with its inputs. It stays on its worker."""

    function: Function
    inputs: Arrays

    def call(self, given: Sequence[NDArray[Any]] = ()) -> Arrays:
        results = self.function(*given, *self.inputs)
        return list(results) if isinstance(results, tuple) else [results]


def load(code: bytes, *inputs: NDArray[Any]) -> Loaded:
    with holding(_describe(), alone=False):
        arrays = [np.require(array, requirements=["C", "A"]) for array in inputs]
        return Loaded(compile(code, _get_target()), arrays)


def run_part(loaded: Loaded, *pieces: Arrays) -> Arrays:
    with holding(_describe(), alone=False):
        return loaded.call([array for piece in pieces for array in piece])


def run_chunk(loaded: Loaded, most: int) -> tuple[int, float, Arrays]:
    """How often it ran and for how long, and the results if that was `most` times."""
    with holding(_describe(), alone=False):
        start = time.perf_counter()
        for count in range(1, most):
            loaded.call()
            if (seconds := time.perf_counter() - start) > CHUNK_SECONDS:
                return count, seconds, []
        results = loaded.call()
        return most, time.perf_counter() - start, results


@dataclass(frozen=True)
class Batch:
    """Mappings to time against an op's own. Each trial is published on `topic` as it ends."""

    op: int
    mappings: tuple[str, ...]
    seconds: float
    is_final: bool
    topic: str
    number: int


def measure(batch: Batch, code: bytes, *inputs: NDArray[Any]) -> dict[str, Any]:
    """The op's summary as `mdhc tune` gives it, with its log in "trials".

    That command has processes of its own, so a candidate that crashes spares the worker.
    """
    worker, machine, asked = get_worker(), _describe(), time.monotonic()
    with (
        holding(machine, alone=True) as locks,
        tempfile.TemporaryDirectory(dir=worker.local_directory) as name,
    ):
        seconds = batch.seconds - (0 if batch.is_final else time.monotonic() - asked)
        if seconds <= 0:
            return {"trials": [], "measured_seconds": None}
        folder = Path(name)
        (folder / "program").write_bytes(code)
        (folder / "machine.yaml").write_text(machine.text)
        (folder / "candidates").write_text(";\n".join(batch.mappings))
        reading, writing = os.pipe()
        command = [str(_tool.path()), "tune", "program", "--target", "machine.yaml", "--json"]
        command += ["--op", str(batch.op), "--candidates", "candidates", "--time", str(seconds)]
        command += ["--log", f"/dev/fd/{writing}"]
        for position, array in enumerate(inputs):
            np.save(folder / f"{position}.npy", array)
            command += ["--input", f"{position}.npy"]
        with (
            open(reading) as log,
            open(writing, "wb") as log_end,
            (folder / "output").open("wb") as output,
            (folder / "errors").open("wb") as errors,
            subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | {"MDHC_CACHE_DIR": name},
                stdout=output,
                stderr=errors,
                pass_fds=[writing, *locks],
            ) as tuner,
        ):
            log_end.close()
            trials = []
            for line in log:
                if line.endswith("\n"):
                    trials.append(json.loads(line))
                    worker.log_event(batch.topic, [batch.number, line])
        if tuner.returncode != 0:
            said = (folder / "errors").read_text(errors="replace").strip()
            raise Error(said or f"`mdhc tune` ended with status {tuner.returncode}")
        summary: dict[str, Any] = json.loads((folder / "output").read_text())["ops"][0]
        return summary | {"trials": trials}
