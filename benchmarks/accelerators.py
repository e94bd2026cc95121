"""Times the analysis and exploration of accelerators, and simulates the tensor machines."""

import csv
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import torchvision

import mdhc.torch

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, MAESTRO = ROOT / "examples", ROOT / "test" / "python" / "maestro"
BIN = ROOT / "build" / "bin"


def run(*arguments: object, tool: str = "mdhc") -> tuple[str, float]:
    """The output, and the seconds that it took."""
    start = time.perf_counter()
    done = subprocess.run(
        [BIN / tool, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        check=True,
    )
    return done.stdout, time.perf_counter() - start


def time_analysis(folder: Path) -> None:
    """The whole command's time for each further layer, on copies of all the networks' layers."""
    copies, hardware = 8, MAESTRO / "hw" / "accelerator_1.m"
    networks = sorted((MAESTRO / "mapping").glob("*.m"))
    text = "\n".join(network.read_text() for network in networks)
    (folder / "few.m").write_text(text)
    (folder / "many.m").write_text("\n".join([text] * (1 + copies)))
    rate = json.loads(run(folder / "few.m", hardware, tool="mdhc-analysis-rate")[0])
    print("| For each layer | ms |\n|---|--:|")
    print(f"| The analysis, mean of {rate['layers']} | {rate['mean_seconds'] * 1e3:.3f} |")
    print(f"| The analysis, slowest layer | {rate['longest_seconds'] * 1e3:.3f} |")
    for flags in (["--csv", "-"], ["--json"]):
        few, many = (
            statistics.median(
                run("explain", folder / name, "--target", hardware, *flags)[1] for _ in range(7)
            )
            for name in ("few.m", "many.m")
        )
        each = (many - few) / (copies * rate["layers"])
        print(f"| All of `mdhc explain {flags[0]}` | {each * 1e3:.3f} |")


def explore(program: Path, folder: Path, *flags: object) -> tuple[list[dict[str, str]], float]:
    machines = EXAMPLES / "machines"
    where = ["--target", machines / "array.yaml", "--space", machines / "array-space.yaml"]
    _, seconds = run("explore", program, *where, "-o", folder, *flags)
    with (folder / "front.csv").open() as file:
        return list(csv.DictReader(file)), seconds


def compare_dataflows(folder: Path) -> None:
    """Each fixed dataflow gets its own best design. Ours may be no larger than that one."""
    program = folder / "resnet50.mlir"
    model = torchvision.models.resnet50().eval()
    mdhc.torch.save(torch.export.export(model, (torch.zeros(1, 3, 224, 224),)), program)
    free, seconds = explore(program, folder / "free")
    print("\n| Mappings | Search, s | ms | mJ | mm² | EDP over the free one of at most that area |")
    print("|---|--:|--:|--:|--:|--:|")

    def report(name: str, best: dict[str, str], seconds: float) -> None:
        rival = next(row for row in free if float(row["area_um2"]) <= float(best["area_um2"]))
        print(
            f"| {name} | {seconds:.0f} | {float(best['predicted_seconds']) * 1e3:.1f} "
            f"| {float(best['energy_joules']) * 1e3:.1f} | {float(best['area_um2']) / 1e6:.1f} "
            f"| {float(best['energy_delay']) / float(rival['energy_delay']):.2f} |",
            flush=True,
        )

    report("free", free[0], seconds)
    for dataflow in sorted((EXAMPLES / "dataflows").glob("*-stationary.mapping")):
        fixed, seconds = explore(program, folder / dataflow.stem, "--schedule", dataflow)
        report(dataflow.stem, fixed[0], seconds)


def simulate(folder: Path) -> None:
    large = folder / "matmul_1024.mlir"
    text = (EXAMPLES / "integer" / "matmul.mlir").read_text()
    large.write_text(text.replace("200", "1024").replace("250", "1024").replace("300", "1024"))
    portable = EXAMPLES / "dataflows" / "tensor-machine.mapping"
    print("\n| Program | Machine | Cycles | Predicted | Busy | On the unit | One mapping, cycles |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for program in [*sorted((EXAMPLES / "integer").glob("*.mlir")), large]:
        for machine in ("vta", "tpu-v1", "diannao"):
            counts: list[dict[str, Any]] = [
                json.loads(run("bench", program, "--json", "--target", machine, *flags)[0])
                for flags in ([], ["--schedule", portable])
            ]
            own = counts[0]
            print(
                f"| {program.stem} | `{machine}` | {own['cycles']:,} "
                f"| {own['predicted_cycles']:,.0f} | {own['tensor_cycles'] / own['cycles']:.0%} "
                f"| {own['device_macs'] / own['macs']:.1%} | {counts[1]['cycles']:,} |",
                flush=True,
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for measure in (time_analysis, compare_dataflows, simulate):
            measure(Path(folder))


if __name__ == "__main__":
    main()
