"""Converts a StableHLO file for mdh-opt and mdhc."""

import argparse
import sys
from pathlib import Path

from mdhc import Error
from mdhc._files import replacing
from mdhc.stablehlo._convert import legalize_source, read_file


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m mdhc.stablehlo", description=__doc__)
    parser.add_argument("file", help="StableHLO text or bytecode; - is standard input")
    parser.add_argument("-o", "--output", default="-", help="by default, standard output")
    arguments = parser.parse_args()
    try:
        if arguments.file == "-":
            text = legalize_source(sys.stdin.buffer.read(), "<stdin>").text
        else:
            text = legalize_source(read_file(arguments.file), arguments.file).text
        if arguments.output == "-":
            sys.stdout.write(text)
        else:
            with replacing(Path(arguments.output)) as file:
                file.write(text.encode())
    except Error as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
