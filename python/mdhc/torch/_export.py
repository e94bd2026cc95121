"""Saving an exported program as mdh, or predicting its cost."""

import os
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from mdhc import _compile
from mdhc import _ir as ir
from mdhc._files import replacing
from mdhc._native import Error
from mdhc.torch._decompositions import decompositions
from mdhc.torch._diagnostics import refuse
from mdhc.torch._fused_layers import FUSED_LAYERS
from mdhc.torch._lowering import has_lowering
from mdhc.torch._lowering.dtypes import element_type
from mdhc.torch._sizes import SYMBOLIC
from mdhc.torch._translate import (
    Translator,
    find_obstacle,
    find_tensor_obstacle,
    to_numpy,
    traced,
    traced_tensors,
)


def save(
    program: ExportedProgram, path: str | os.PathLike[str], *, embed_weights: bool = True
) -> dict[str, torch.Tensor]:
    """Writes `program` as an mdh function, for `mdhc compile` or `mdhc.compile`.

    The function takes the program's inputs, flattened, and then any weights that are not
    embedded. It gives the flattened outputs. All are row-major arrays.

    Returns:
        The weights to pass, by name and in order.

    Raises:
        Error: If an op cannot be lowered, or the program changes an input or a buffer.
    """
    if not isinstance(program, ExportedProgram):
        raise TypeError(f"expected what torch.export.export gives, not a {type(program).__name__}")
    text, weights = _translate(program, embed_weights)
    with replacing(Path(path)) as file:
        file.write(text.encode("ascii"))
    return weights


def explain(
    model: torch.nn.Module,
    *inputs: Any,
    target: str | os.PathLike[str] = "cpu",
    schedule: str | os.PathLike[str] = "auto",
) -> dict[str, Any]:
    """What `mdhc.explain` says of `model` on such inputs, with its weights as constants.

    Raises:
        Error: As `save` does, or with the compiler's diagnostics.
    """
    text, _ = _translate(torch.export.export(model, inputs), embed_weights=True)
    return _compile.explain(text, target, schedule)


def _translate(
    program: ExportedProgram, embed_weights: bool
) -> tuple[str, dict[str, torch.Tensor]]:
    table = torch.export.default_decompositions().materialize() | decompositions() | FUSED_LAYERS
    program = program.run_decompositions({o: f for o, f in table.items() if not has_lowering(o)})
    for output in program.graph_signature.output_specs:
        if output.kind not in (OutputKind.USER_OUTPUT, OutputKind.TOKEN):
            raise Error(
                f"the program changes '{output.target}', but an mdh function only reads its "
                "arguments; export in eval mode, or return the new value"
            )

    specs = zip(
        program.graph.output_node().args[0], program.graph_signature.output_specs, strict=True
    )
    outputs = [o for o, spec in specs if spec.kind is OutputKind.USER_OUTPUT and o is not None]
    nodes = _find_needed_nodes([output for output in outputs if isinstance(output, Node)])
    translator = Translator()
    weights = _add_arguments(translator, program, embed_weights)
    translator.translate(nodes)
    if translator.failures:
        raise refuse(translator.failures, _REMEDY)
    results = [_make_result(translator, output) for output in outputs]
    if translator.sizes.scalars:
        raise Error(
            f"mdh cannot compute {translator.sizes.scalars[0][0]} from the sizes of the inputs; "
            "export with those sizes static"
        )
    return translator.builder.finish(results), weights


_REMEDY = "a saved program cannot call PyTorch; rewrite the op, or export the parts around it"


def _find_needed_nodes(outputs: list[Node]) -> list[Node]:
    """Those that compute the outputs' tensors. This leaves out PyTorch's assertions."""
    needed, pending = set(), list(outputs)
    while pending:
        node = pending.pop()
        if node not in needed and node.op != "placeholder" and traced_tensors(node):
            needed.add(node)
            pending += node.all_input_nodes
    operators = [node for node in needed if isinstance(node.target, torch._ops.OperatorBase)]
    if obstacles := {node: why for node in operators if (why := find_obstacle(node))}:
        raise refuse(obstacles, _REMEDY)
    return sorted(needed)


def _add_arguments(
    translator: Translator, program: ExportedProgram, embed_weights: bool
) -> dict[str, torch.Tensor]:
    builder, specs = translator.builder, program.graph_signature.input_specs
    placeholders = list(zip(program.graph.find_nodes(op="placeholder"), specs, strict=True))
    inputs = [node for node, spec in placeholders if spec.kind is InputKind.USER_INPUT]
    tensors = [tensor for node in inputs for tensor in traced_tensors(node)]
    translator.sizes.declare([size for tensor in tensors for size in tensor.shape])

    def add_argument(node: Node) -> None:
        value = traced(node)
        if obstacle := find_tensor_obstacle(value):
            raise Error(f"cannot save the input '{node.name}': {obstacle}")
        shape = translator.shape_of(value)
        translator.values[node] = builder.argument(shape, element_type(value.dtype))

    for node in inputs:
        if isinstance(traced(node), torch.Tensor):
            add_argument(node)
        elif isinstance(traced(node), torch.SymInt):
            translator.sizes.define(traced(node), builder.argument([], ir.i64))

    stored, passed = program.state_dict | program.constants, {}
    for node, spec in placeholders:
        if spec.kind not in (InputKind.USER_INPUT, InputKind.TOKEN) and node.users:
            if embed_weights:
                translator.values[node] = builder.constant(to_numpy(stored[spec.target]))
            else:
                add_argument(node)
                passed[spec.target] = stored[spec.target].detach()
    return passed


def _make_result(translator: Translator, output: Any) -> ir.Tensor:
    """A number becomes a tensor of rank 0."""
    value = translator.value_of(output) if isinstance(output, Node) else output
    if isinstance(value, ir.Tensor):
        return value
    if not isinstance(value, (int, float, ir.Index, *SYMBOLIC)):
        raise Error(f"cannot save the output {value!r}; return only tensors and numbers")
    dtype = ir.bool_ if isinstance(value, bool) else ir.f64 if isinstance(value, float) else ir.i64
    return translator.builder.full([], value, dtype)
