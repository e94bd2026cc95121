"""The cluster as a machine: kinds of workers, and the network above them."""

import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mdhc import _native


@dataclass(frozen=True)
class Machine:
    """What a worker announces. Those with one `key` are of a kind, and share tuned mappings."""

    name: str
    text: str
    key: str
    backend: str
    cores: int
    memory_bytes: int
    uses_processors: bool
    has_doubles: bool

    @staticmethod
    def describe(target: str, threads: int = 0) -> "Machine":
        return Machine(**_native.describe_machine(os.fsencode(target), threads))


@dataclass(frozen=True)
class Network:
    """The level above the workers. The defaults are those of Dask over 10 Gb/s."""

    bytes_per_second: float = 1e9
    latency_seconds: float = 0.01

    def get_seconds(self, size: float, hops: int = 1) -> float:
        return hops * self.latency_seconds + size / self.bytes_per_second


class Kinds:
    """Names each kind of machine, and keeps the file of the first that announced it."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="mdhc-")
        self._names: dict[str, str] = {}
        self.machines: dict[str, Machine] = {}

    def add(self, machine: Machine) -> str:
        if machine.key not in self._names:
            name = machine.name
            if name in self.machines:
                name += "-" + hashlib.sha256(machine.key.encode()).hexdigest()[:6]
            self.get_file(name).write_text(machine.text)
            self.machines[name], self._names[machine.key] = machine, name
        return self._names[machine.key]

    def get_file(self, kind: str) -> Path:
        return Path(self._folder.name, f"{kind}.yaml")

    def matches(self, kind: str, targets: Iterable[str]) -> bool:
        machine = self.machines[kind]
        return not targets or not {kind, machine.name, machine.backend}.isdisjoint(targets)

    def close(self) -> None:
        self._folder.cleanup()


def list_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "none"
