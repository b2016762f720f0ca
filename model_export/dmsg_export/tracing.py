"""PyTorch modules to ONNX graphs."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

from dmsg.training.paper.network import CONTEXT_TOKENS, Network
from dmsg.training.paper.prior import Prior

OPSET = 20

Axes = Mapping[int, str]  # the axes whose length is free, with their names


class Prepare(nn.Module):
    """All that a prompt fixes before the first step."""

    def __init__(self, network: Network, prior: Prior) -> None:
        super().__init__()
        self.network, self.prior = network, prior

    def forward(self, times: Tensor, prompt: Tensor, tokens: Tensor | None = None) -> tuple[Tensor, ...]:
        return *self.prior.steer(prompt), self.network.shift(times, prompt), *self.network.memories(tokens)


class Step(nn.Module):
    """One DDIM step."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, x: Tensor, given: Tensor, shifts: Tensor, keep: Tensor, move: Tensor, *memories: Tensor
    ) -> Tensor:
        return keep * x + move * self.network.denoise(x, given, shifts, list(memories))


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
    # The exporter's notes hold stack traces, and so the paths of this machine.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model


def memory_names(network: Network) -> list[str]:
    return [] if network.context is None else [f"memory{i}" for i in range(len(network.context.memories))]


def trace_prepare(network: Network, prior: Prior) -> onnx.ModelProto:
    inputs = {"times": (torch.zeros(3), {0: "steps"}), "prompt": (torch.zeros(1, network.text_dim), {})}
    if network.context is not None:
        inputs["tokens"] = torch.zeros(1, CONTEXT_TOKENS, network.text_dim), {}
    return trace(
        Prepare(network, prior), inputs, ["prior", "centre", "doubt", "shifts", *memory_names(network)]
    )


def trace_step(network: Network) -> onnx.ModelProto:
    batch, slots, width = 3, 7, network.shape.width  # tracing would fix an axis of length 1
    by_slate, by_slot = {0: "batch"}, {0: "batch", 1: "slots"}
    inputs = {
        "x": (torch.zeros(batch, slots, network.latent_dim), by_slot),
        "given": (torch.zeros(batch, slots, 1), by_slot),
        "step_shifts": (torch.zeros(batch, len(network.layers) * width), by_slate),
        "step_keep": (torch.zeros(batch, slots, 1), by_slot),
        "step_move": (torch.zeros(batch, slots, 1), by_slot),
        **{name: (torch.zeros(batch, CONTEXT_TOKENS, width), by_slate) for name in memory_names(network)},
    }
    return trace(Step(network), inputs, ["next_x"])
