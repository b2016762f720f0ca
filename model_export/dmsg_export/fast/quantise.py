"""The default network in int8.

A call samples one slate, so each input's scale can be found as it comes, and no slate depends on another.
Weights use seven bits: without VNNI, a CPU adds pairs of byte products in 16 bits, and 8 would overflow.
"""

import copy

import torch
from torch import Tensor, nn

from dmsg.training.fast.network import Denoiser

WEIGHT_LIMIT = 63


class DynamicInt8Linear(nn.Module):
    """Only for tracing: it emits an operator, and computes nothing."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        scales = linear.weight.abs().amax(1).clamp(min=1e-9) / WEIGHT_LIMIT  # of each output
        self.weight = nn.Buffer((linear.weight.T / scales).round().to(torch.int8).contiguous())
        self.scales, self.bias = nn.Buffer(scales), nn.Buffer(linear.bias.clone())

    def forward(self, x: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            [x, self.weight, self.scales, None, self.bias],
            dtype=torch.float32,
            shape=(*x.shape[:-1], len(self.bias)),
            version=1,
        )


def quantised(network: Denoiser) -> Denoiser:
    network = copy.deepcopy(network)
    for name, layer in list(network.named_children()):
        if isinstance(layer, nn.Linear) and layer.bias is not None:
            network.set_submodule(name, DynamicInt8Linear(layer))
    return network
