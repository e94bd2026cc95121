"""Reads a queue of jobs from YAML. docs/cluster.md gives the format."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml
from numpy.typing import NDArray

from mdhc._native import Error
from mdhc.cluster._job import Job

VERSION = 1
MAX_FILE_BYTES = 4 << 20

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    """`place` is its file, line and column."""

    job: Job
    outputs: list[Path]
    place: str


def read_array(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file)
    except OSError as error:
        raise Error(f"cannot read '{path}': {error.strerror}") from None
    except (MemoryError, ValueError) as error:
        raise Error(f"'{path}' is no .npy array: {error}; write it with numpy.save") from None


def parse_shape(text: str) -> tuple[int, tuple[int, ...]]:
    if not (match := re.fullmatch(r"([0-9]{1,9})=([0-9]{1,15}(?:x[0-9]{1,15})*)", text)):
        raise Error(f"{text!r} is not an argument's position and shape, as in 0=8x512")
    return int(match[1]), tuple(map(int, match[2].split("x")))


def _parse_number(text: str) -> int | float | str:
    """Leaves it to `Job` to say what it wanted instead."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


class _Reader:
    """It takes scalars as they are written, so a job may be called `no` or `007`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.read_array = functools.cache(read_array)
        # What must not be overwritten.
        self.used = {path.resolve()}

    def locate(self, mark: Any) -> str:
        return f"{self.path}:{mark.line + 1}:{mark.column + 1}"

    def fail(self, node: yaml.Node, message: object) -> Error:
        return Error(f"{self.locate(node.start_mark)}: {message}")

    @contextlib.contextmanager
    def blaming(self, node: yaml.Node) -> Iterator[None]:
        try:
            yield
        except (Error, OSError, RuntimeError, ValueError) as error:
            raise self.fail(node, error) from None

    def read_scalar(self, node: yaml.Node, convert: Callable[[str], T]) -> T:
        if not isinstance(node, yaml.ScalarNode) or not node.value:
            raise self.fail(node, "expected one word, number or path")
        with self.blaming(node):
            return convert(node.value)

    def read_list(self, node: yaml.Node, convert: Callable[[str], T]) -> list[T]:
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        return [self.read_scalar(item, convert) for item in items]

    def read_record(
        self, node: yaml.Node, readers: Mapping[str, Callable[[yaml.Node], Any]], *required: str
    ) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise self.fail(node, f"expected 'key: value' pairs for {' and '.join(required)}")
        values = {}
        for key_node, value in node.value:
            key = self.read_scalar(key_node, str)
            if key not in readers:
                raise self.fail(key_node, f"unknown key {key!r}; use {', '.join(readers)}")
            if key in values:
                raise self.fail(key_node, f"the key '{key}' is repeated; keep one")
            values[key] = readers[key](value)
        if missing := [key for key in required if key not in values]:
            raise self.fail(node, f"the key '{missing[0]}' is missing")
        return values

    def find_input(self, text: str) -> Path:
        self.used.add((self.path.parent / text).resolve())
        return self.path.parent / text

    def check_version(self, text: str) -> None:
        if text != str(VERSION):
            is_newer = text.isdecimal() and int(text) > VERSION
            remedy = "upgrade mdhc" if is_newer else f"write 'version: {VERSION}'"
            raise Error(f"this release does not read version {text!r}; {remedy}")

    def read_job(self, node: yaml.Node) -> Entry:
        def scalar(convert: Callable[[str], Any]) -> Callable[[yaml.Node], Any]:
            return functools.partial(self.read_scalar, convert=convert)

        def listed(convert: Callable[[str], Any]) -> Callable[[yaml.Node], Any]:
            return functools.partial(self.read_list, convert=convert)

        readers = {
            "program": scalar(self.find_input),
            "inputs": listed(lambda text: self.read_array(self.find_input(text))),
            "outputs": listed(self.path.parent.joinpath),
            "shapes": lambda value: dict(self.read_list(value, parse_shape)),
            "targets": listed(str),
            **dict.fromkeys(["name", "function", "strategy"], scalar(str)),
            **dict.fromkeys(["repeat", "arrival", "deadline", "workers"], scalar(_parse_number)),
        }
        fields = self.read_record(node, readers, "program")
        outputs = fields.pop("outputs", [])
        with self.blaming(node):
            return Entry(Job(**fields), outputs, self.locate(node.start_mark))

    def read_jobs(self, node: yaml.Node) -> list[Entry]:
        if not isinstance(node, yaml.SequenceNode) or not node.value:
            raise self.fail(node, "expected a list of jobs, such as '- {program: a.mlir}'")
        entries = list(map(self.read_job, node.value))
        for entry, item in zip(entries, node.value, strict=True):
            with self.blaming(item):
                for output in entry.outputs:
                    if output.resolve() in self.used:
                        raise Error(f"the output '{output}' is in use; choose another name")
                    self.used.add(output.resolve())
        return entries

    def compose(self) -> yaml.Node:
        try:
            with self.path.open("rb") as file:
                text = file.read(MAX_FILE_BYTES + 1)
            if len(text) > MAX_FILE_BYTES:
                raise Error(f"{self.path}: a queue has at most 4 MiB; divide it")
            root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
        except OSError as error:
            raise Error(f"cannot read '{self.path}': {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            raise Error(f"{self.locate(error.problem_mark)}: {error.problem}") from None
        except yaml.YAMLError:
            raise Error(f"{self.path}: it has bytes that are not text; save it as UTF-8") from None
        except RecursionError:
            raise Error(f"{self.path}: its brackets nest too deeply") from None
        if root is None:
            raise Error(f"{self.path}: the file is empty; give 'version: {VERSION}' and 'jobs'")
        return root


def read_queue(path: Path) -> tuple[list[Entry], set[Path]]:
    """The jobs, and all files that they read or write. Paths start at the file's folder."""
    reader = _Reader(path)
    readers: dict[str, Callable[[yaml.Node], Any]] = {
        "version": lambda node: reader.read_scalar(node, reader.check_version),
        "jobs": reader.read_jobs,
    }
    return reader.read_record(reader.compose(), readers, *readers)["jobs"], reader.used
