"""Exported programs are saved as mdh, compiled ahead of time, and run without PyTorch."""

import ctypes
import subprocess

import pytest
import torch
from torch import nn
from torch.export import Dim, export

import mdhc
import mdhc.torch
from torch_checks import assert_same


def make_classifier():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(36, 5)
    model = nn.Sequential(*layers).requires_grad_(False)
    model(torch.randn(8, 3, 5, 5))
    return model.eval()


@pytest.mark.parametrize("embed_weights", [True, False])
def test_a_library_runs_any_batch(embed_weights, bin_dir, tmp_path):
    model = make_classifier()
    program = export(model, (torch.randn(2, 3, 5, 5),), dynamic_shapes=[{0: Dim("batch")}])
    weights = mdhc.torch.save(program, tmp_path / "net.mlir", embed_weights=embed_weights)
    assert set(weights) == (
        set() if embed_weights else set(model.state_dict()) - {"1.num_batches_tracked"}
    )
    command = [bin_dir / "mdhc", "compile", "net.mlir", "-o", "libnet.so"]
    subprocess.run(command, cwd=tmp_path, check=True)

    run = ctypes.CDLL(tmp_path / "libnet.so").net_run
    for batch in (0, 1, 7):
        x, y = torch.randn(batch, 3, 5, 5), torch.empty(batch, 5)
        first, *others = (ctypes.c_void_p(t.data_ptr()) for t in (x, *weights.values(), y))
        assert run(first, ctypes.c_int64(batch), *others, None, ctypes.c_size_t(0), None) == 0
        assert_same(y, model(x))


class Pairing(nn.Module):
    def forward(self, pairs, longer):
        return pairs.reshape(-1, 2).sum(1) + longer[1:], pairs.shape[0] * 3


def test_sizes_may_be_derived_and_returned(tmp_path):
    n, inputs = Dim("n", min=2), (torch.randn(8), torch.randn(5))
    program = export(Pairing(), inputs, dynamic_shapes=[{0: 2 * n}, {0: n + 1}])
    mdhc.torch.save(program, tmp_path / "f.mlir")
    inputs = torch.randn(14), torch.randn(8)
    sums, count = mdhc.compile(tmp_path / "f.mlir")(*inputs)
    assert_same(torch.from_numpy(sums), Pairing()(*inputs)[0])
    assert count == 42


class Inverting(nn.Module):
    def forward(self, x):
        return torch.linalg.inv(x)


class Mutating(nn.Module):
    def forward(self, x):
        return x.add_(1) * 2


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Inverting, r"export.py:\d+:1: error: mdhc cannot lower aten.linalg_inv.*\n.*inv\(x\)"),
        (Mutating, "the program changes 'x'"),
    ],
)
def test_what_cannot_be_saved_leaves_the_file_alone(module, message, tmp_path):
    path = tmp_path / "f.mlir"
    path.write_text("old")
    with pytest.raises(mdhc.Error, match=message):
        mdhc.torch.save(export(module(), (torch.eye(3),)), path)
    assert path.read_text() == "old"


def test_a_model_is_analysed_on_an_array(root):
    report = mdhc.torch.explain(
        make_classifier(),
        torch.randn(2, 3, 5, 5),
        target=root / "examples" / "machines" / "array.yaml",
        schedule=root / "examples" / "dataflows" / "row-stationary.mapping",
    )
    # Folding the batch norm into the filters is no part of a call.
    assert report["macs"] == 2 * (4 * 3 * 3 * 3 * 3 * 3 + 36 * 5)
    assert {op["mapping_origin"] for op in report["ops"] if op["runs"]} == {"file"}
    assert report["accelerator"]["cycles"] >= report["macs"] / 256
