"""The paper's network as the three graphs of a package."""

from collections.abc import Callable
from functools import partial

import onnx
import torch
from torch import Tensor, nn

from dmsg.inference.runtime.schedule import cosine_signal
from dmsg.training.checkpoint import PaperCheckpoint
from dmsg.training.paper.network import CONTEXT_TOKENS, Network
from dmsg.training.paper.prior import Prior
from dmsg.training.text import SentenceEncoder
from dmsg_export.graphs import Graphs
from dmsg_export.paper.group_norm import centred
from dmsg_export.paper.loops import as_counted_step, as_loop
from dmsg_export.paper.parity import Reference, check_parity
from dmsg_export.paper.quantise import ATTENTION_OPSET, quantised
from dmsg_export.tracing import trace


def paper_graphs(checkpoint: PaperCheckpoint, encoder: SentenceEncoder) -> Graphs:
    network = centred(checkpoint.network)
    reference = Reference(checkpoint.network, encoder, checkpoint.settings.default)
    return Graphs(
        prepare=lambda _: trace_prepare(network, checkpoint.prior),
        step=as_counted_step(trace_step(network)),
        loop=lambda int8: int8_loop(network, reference.calibrate) if int8 else as_loop(trace_step(network)),
        arrays={"signal": cosine_signal()},
        golden=reference.golden(),
        check_parity=partial(check_parity, reference=reference),
        context_tokens=0 if network.context is None else CONTEXT_TOKENS,
    )


def int8_loop(network: Network, calibrate: Callable[[Network], object]) -> onnx.ModelProto:
    step = trace_step(quantised(network, calibrate))
    for opset in step.opset_import:
        if not opset.domain:
            opset.version = ATTENTION_OPSET
    return as_loop(step)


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
