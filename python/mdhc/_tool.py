"""The command-line tools that come with the package."""

import os
import signal
import sys
from pathlib import Path


def path(name: str = "mdhc") -> Path:
    """Where a tool is: inside an installed package, or beside one in a build folder."""
    package = Path(__file__).parent
    installed = package / "bin" / name
    return installed if installed.exists() else package.parents[1] / "bin" / name


def main() -> None:
    """Becomes the tool that this script is named after."""
    tool = path(Path(sys.argv[0]).name)
    # Python ignores these, and a program that it becomes would too.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(tool, [tool.name, *sys.argv[1:]])


def cluster() -> None:
    """Runs `mdhc-cluster`, or says what it lacks."""
    try:
        from mdhc.cluster._command import main
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}")
    sys.exit(main())
