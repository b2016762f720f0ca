"""PyTorch modules to ONNX graphs."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

OPSET = 20

Axes = Mapping[int, str]  # the axes whose length is free, with their names


def trace(
    module: nn.Module, inputs: Mapping[str, tuple[Tensor, Axes]], outputs: Sequence[str]
) -> onnx.ModelProto:
    free = torch.export.ShapesCollection()
    for example, axes in inputs.values():
        free[example] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    examples = tuple(example for example, _ in inputs.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own insides
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=free.dynamic_shapes(module, examples),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    for entry in graph.input:
        for axis, name in inputs[entry.name][1].items():
            entry.type.tensor_type.shape.dim[axis].dim_param = name
    # The exporter's notes hold stack traces, and so the exporting machine's paths.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model
