"""The denoiser in int8, with ONNX Runtime's fused CPU operators.

Activation scales are fixed at export. Dynamic ones would make a slate depend on its batch mates.
Weights use seven bits: without VNNI, a CPU adds pairs of byte products in 16 bits, and 8 would overflow.
A layer has one weight scale: with one for each output, every call would first multiply them all out.
"""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from dmsg.training.paper.network import Attend, GroupNorm, Network
from dmsg_export.group_norm import CentredGroupNorm

WEIGHT_LIMIT = 63
HEADROOM = 1.1  # over the range seen in calibration

Range = tuple[float, float]


class Int8Linear(nn.Module):
    """Only for tracing: it emits operators, and computes nothing."""

    def __init__(self, linear: nn.Linear, seen: Range) -> None:
        super().__init__()
        low, high = (HEADROOM * bound for bound in seen)
        scale = max(high - low, 1e-6) / 255
        weight_scale = linear.weight.abs().max().clamp(min=1e-9) / WEIGHT_LIMIT
        self.scale = nn.Buffer(torch.tensor(scale))
        self.zero = nn.Buffer(torch.tensor(round(-low / scale), dtype=torch.uint8))
        self.weight = nn.Buffer((linear.weight.T / weight_scale).round().to(torch.int8).contiguous())
        self.weight_scale, self.bias = nn.Buffer(weight_scale), nn.Buffer(linear.bias.clone())

    def forward(self, x: Tensor) -> Tensor:
        codes = torch.onnx.ops.symbolic(
            "::QuantizeLinear", [x, self.scale, self.zero], dtype=torch.uint8, shape=x.shape
        )
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            [codes, self.weight, self.scale, self.weight_scale, self.zero, None, self.bias],
            dtype=torch.float32,
            shape=(*x.shape[:-1], len(self.bias)),
            version=1,
        )


class FusedAttend(Attend):
    def forward(self, query: Tensor, key: Tensor, value: Tensor, real: Tensor | None = None) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::MultiHeadAttention",
            [query, key, value],
            {"num_heads": self.heads},
            dtype=torch.float32,
            shape=query.shape,
            version=1,
        )


class FusedCrossAttend(FusedAttend):
    """Keys and values are split into heads here, which runs once, and not by the operator at each step."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor, real: Tensor | None = None) -> Tensor:
        return super().forward(query, self.split(key), self.split(value))


def quantised(network: Network, calibrate: Callable[[Network], object]) -> Network:
    """A `centred` network's copy, to trace. `calibrate` samples with it, to show each layer's input range."""
    network = copy.deepcopy(network)
    in_loop = [
        (name, module)
        for name, module in network.named_modules()
        if name.startswith(("layers", "enter", "leave"))
    ]
    ranges: dict[nn.Module, Range] = {}

    def observe(module: nn.Module, inputs: tuple[Tensor]) -> None:
        low, high = ranges.get(module, (0, 0))
        ranges[module] = min(low, float(inputs[0].min())), max(high, float(inputs[0].max()))

    for _, module in in_loop:
        if isinstance(module, nn.Linear):
            module.register_forward_pre_hook(observe)
    calibrate(network)
    for name, module in in_loop:
        if isinstance(module, nn.Linear):
            network.set_submodule(name, Int8Linear(module, ranges[module]))
        elif isinstance(module, GroupNorm):
            network.set_submodule(name, CentredGroupNorm(module))
        elif isinstance(module, Attend):
            fused = FusedCrossAttend if ".cross." in name else FusedAttend
            network.set_submodule(name, fused(module.heads))
    return network
