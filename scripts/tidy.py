"""Runs clang-tidy in parallel on the given C++ files, or on all that the build compiles.

Most of its time goes on MLIR's headers, so files are checked in groups, through one file that
includes them all. Those that turn out to clash are checked apart. A clean group is not checked
again until one of its files, a header, its flags or the checks change.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE_FOLDERS = [
    ROOT / name for name in ("benchmarks", "examples", "include", "lib", "python", "test", "tools")
]

MAX_GROUP_FILES = 32
LOCAL_NAME = re.compile(
    r"^(?:static [^(=;{\[]*?(\w+)\s*[(=;{\[]|(?:class|struct|enum class|using) (\w+) [:{=f])",
    re.MULTILINE,
)

Flags = tuple[str, ...]


@dataclass
class Group:
    flags: Flags
    files: list[Path] = field(default_factory=list)
    namespaces: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)


def read_flags(build: Path) -> dict[Path, Flags]:
    """The compiler's flags for each of our source files."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        if any(file.is_relative_to(folder) for folder in SOURCE_FOLDERS):
            words = shlex.split(entry["command"])
            flags[file] = tuple(words[1 : words.index("-o")])
    return flags


def form_groups(flags: dict[Path, Flags]) -> list[Group]:
    """No file sees a `using namespace` that it lacks, or another's local name that it has too."""
    singles = []
    for file, own in sorted(flags.items()):
        text = file.read_text()
        namespaces = set(re.findall(r"^using namespace (.*);", text, re.MULTILINE))
        singles.append(Group(own, [file], namespaces, set(map("".join, LOCAL_NAME.findall(text)))))

    groups: list[Group] = []
    for single in sorted(singles, key=lambda single: len(single.namespaces)):
        for group in reversed(groups):
            if (
                group.flags == single.flags
                and len(group.files) < MAX_GROUP_FILES
                and group.namespaces <= single.namespaces
                and group.names.isdisjoint(single.names)
            ):
                group.files += single.files
                group.namespaces = single.namespaces
                group.names |= single.names
                break
        else:
            groups.append(single)
    # The largest first, so that no core is left with one at the end.
    return sorted(groups, key=lambda group: -len(group.files))


def hash_shared_inputs(tool: str) -> bytes:
    """A digest of everything that can change the verdict on any file."""
    digest = hashlib.sha256(subprocess.check_output([tool, "--version"]))
    headers = [
        path
        for folder in SOURCE_FOLDERS
        for pattern in ("*.h", "*.td")
        for path in folder.rglob(pattern)
    ]
    for path in [ROOT / ".clang-tidy", *sorted(headers)]:
        digest.update(path.read_bytes())
    return digest.digest()


class Checker:
    def __init__(self, tool: str, build: Path) -> None:
        self.tool = tool
        self.shared = hash_shared_inputs(tool)
        self.folder = build / "tidy"
        self.folder.mkdir(exist_ok=True)

    def is_clean(self, files: list[Path], flags: Flags) -> bool:
        contents = b"".join(file.read_bytes() for file in files)
        key = hashlib.sha256(self.shared + repr((files, flags)).encode() + contents).hexdigest()
        stamp = self.folder / key
        if not stamp.exists() and self._check(files, flags, stamp.with_suffix(".cpp")):
            stamp.touch()
        return stamp.exists()

    def _check(self, files: list[Path], flags: Flags, joined: Path) -> bool:
        joined.write_text("".join(f'#include "{file}" // NOLINT\n' for file in files))
        command: list[str | Path] = [self.tool, "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        # One file's local names are no concern of the next.
        command += [joined, "--", *flags, "-w"] if len(files) > 1 else [files[0], "--", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        joined.unlink()
        if done.returncode == 0:
            return True

        broken = re.findall(r"^(.*?):\d+:\d+: error: .*clang-diagnostic", done.stdout, re.MULTILINE)
        if len(files) == 1 or not broken:
            print(done.stdout + done.stderr, flush=True)
            return False
        apart = [file for file in files if str(file) in broken]
        if len(apart) in (0, len(files)):
            apart = files[::2]
        rest = [file for file in files if file not in apart]
        verdicts = [self.is_clean(group, flags) for group in (rest, apart)]
        return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--clang-tidy", default="clang-tidy-22")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    flags = read_flags(options.build)
    files = [file.resolve() for file in options.files] or list(flags)
    for file in files:
        if file not in flags:
            sys.exit(f"error: the build does not compile {file}; name .cpp files, not headers")
    groups = form_groups({file: flags[file] for file in files})

    checker = Checker(options.clang_tidy, options.build)
    with ThreadPoolExecutor(options.jobs) as pool:
        clean = sum(pool.map(lambda group: checker.is_clean(group.files, group.flags), groups))
    print(f"clang-tidy: {clean} of {len(groups)} groups of files are clean")
    return 0 if clean == len(groups) else 1


if __name__ == "__main__":
    sys.exit(main())
