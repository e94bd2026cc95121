"""Builds and runs the source that `mdhc compile --emit` prints, without mdhc.

CUDA runs on the host, against the stand-in for its runtime in cuda/.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

KINDS = ["openmp-c", "opencl-c", "cuda-c"]
WARNINGS = ["-Wall", "-Werror", "-Wno-unused", "-Wno-pass-failed", "-Wno-tautological-compare"]
# Overflow and accesses out of bounds stop the program.
CHECKS = ["-fsanitize=signed-integer-overflow,array-bounds", "-fsanitize-trap=all"]
C_TYPES = {"float32": "float", "float64": "double", "bool": "_Bool"}
C_TYPES |= {"float16": "uint16_t", "bfloat16": "uint16_t"}


class Allocated(np.ndarray):
    """Stands for a result that the function takes from malloc."""


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}: status {done.returncode}\n{done.stderr[:3000]}"
    return done


def compile_with_nvcc(source, folder, *flags):
    nvcc = next(Path(sys.prefix).glob("lib/*/site-packages/nvidia/*/bin/nvcc"))
    (folder / "program.cu").write_text(source)
    run([nvcc, "-c", "program.cu", *flags], cwd=folder)


class Built:
    """`source` as an object file, and a driver that calls it in a process of its own."""

    def __init__(self, source, kind, folder):
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.libraries = ["-lm", "-fopenmp", "-lstdc++"]
        self.environment = dict(os.environ)
        flags = ["-xc", "-std=c11", "-fopenmp", *WARNINGS, *CHECKS]
        if kind == "cuda-c":
            source = re.sub(r"(\w+)<<<(.*?)>>>", r"launch(\1, \2)", source, flags=re.DOTALL)
            source = re.sub(r"extern __shared__.*", "", source)
            flags[:3] = ["-xc++", "-std=c++20", "-I", Path(__file__).parent / "cuda"]
        if kind == "opencl-c":
            self.libraries.append("-l:libOpenCL.so.1")
            if (driver := Path(sys.prefix, "lib", "libintelocl.so")).exists():
                (self.folder / "driver.icd").write_text(f"{driver}\n")
                self.environment["OCL_ICD_VENDORS"] = str(self.folder)
        self.source = source
        (self.folder / "program.c").write_text(source)
        compiler = shutil.which("clang-22") or "clang"
        self.compile = lambda *words: run([compiler, *words], cwd=self.folder)
        self.compile(*flags, "-c", "program.c")

    def run_main(self, text, *, check=True):
        (self.folder / "main.c").write_text(text)
        self.compile("-w", "main.c", "program.o", "-o", "main", *self.libraries)
        options = {"cwd": self.folder, "env": self.environment, "timeout": 60}
        if check:
            return run(["./main"], **options)
        return subprocess.run(["./main"], capture_output=True, text=True, check=False, **options)

    def call(self, name, arguments, returns=None):
        """Gives the arguments as the call leaves them, and then its value if it `returns` a dtype.

        A NumPy scalar is passed by value, and an array by its address.
        """
        arrays = [*arguments, *([np.zeros((), returns)] if returns else [])]
        declared, passed, body = [], [], []
        for n, array in enumerate(arrays):
            (self.folder / f"{n}.bin").write_bytes(array.tobytes())
            element = C_TYPES.get(array.dtype.name, f"int{8 * array.itemsize}_t")
            body.append(f'{element} *a{n} = load("{n}.bin", {array.nbytes});')
            declared.append(element if isinstance(array, np.generic) else "void *")
            sign = "*" if isinstance(array, np.generic) else "&" * isinstance(array, Allocated)
            passed.append(f"{sign}a{n}")
        value = (f"{element} ", f"*{passed.pop()} = ") if returns else ("void ", "")
        del declared[len(passed) :]
        body.append(f"{value[1]}{name}({', '.join(passed)});")
        body += [f'save("{n}.bin", a{n}, {array.nbytes});' for n, array in enumerate(arrays)]
        self.run_main(f"""
            #include <stdint.h>
            #include <stdio.h>
            #include <stdlib.h>
            {value[0]}{name}({", ".join(declared)});
            static void *load(const char *path, size_t bytes) {{
              void *data = malloc(bytes + 1);
              fread(data, 1, bytes, fopen(path, "r"));
              return data;
            }}
            static void save(const char *path, void *data, size_t bytes) {{
              fwrite(data, 1, bytes, fopen(path, "w"));
            }}
            int main(void) {{ {" ".join(body)} }}""")
        return [
            np.fromfile(self.folder / f"{n}.bin", array.dtype).reshape(array.shape)
            for n, array in enumerate(arrays)
        ]

    def call_program(self, inputs, like):
        """Calls an MLIR program, and gives results of the types in `like`, or the error."""
        name, parameters = re.search(
            r"int (\w+_run)\((.*?), *\s*char \*error\)", self.source, re.DOTALL
        ).groups()
        arrays = iter([*inputs, *map(np.zeros_like, like)])
        arguments, results, extents = [], [], {}
        for parameter in map(str.strip, parameters.split(",")):
            axis = re.search(r"_extent(\d+)$", parameter)
            if not axis:
                array = next(arrays)
            if axis and "*" in parameter:
                extents[len(arguments)] = array.shape[int(axis[1])]
                arguments.append(np.zeros((), np.int64))
            elif axis:
                arguments.append(np.int64(array.shape[int(axis[1])]))
            elif "*" in parameter:
                results += [] if parameter.startswith("const") else [len(arguments)]
                arguments.append(
                    np.asarray(array).view(Allocated if "**" in parameter else np.ndarray)
                )
            else:
                arguments.append(np.asarray(array)[()])
        *after, error, status = self.call(name, [*arguments, np.zeros(256, np.int8)], np.int32)
        if status != 0:
            return error.tobytes().split(b"\0")[0].decode()
        assert {position: after[position] for position in extents} == extents
        return [after[position] for position in results]
