"""Group norm without its mean, which halves its cost on ONNX Runtime's CPU provider."""

import copy

import torch
from torch import Tensor, nn

from dmsg.training.paper.network import GROUPS, GroupNorm, Network


def centred(network: Network) -> Network:
    """The same function, in which every group that reaches a group norm has a mean of zero already.

    Only group norms read the stream between layers, so its writers can leave the mean out of their weights.
    """
    network = copy.deepcopy(network)
    if network.shape.residual_blocks:
        inner = (
            f"layers.{i}.{name}"
            for i in range(len(network.layers))
            for name in ("first.2", "second.2", "leave")
        )
        writers = [network.get_submodule(name) for name in ("enter", "shifts", *inner)]
        for tensor in (network.given, *(tensor for writer in writers for tensor in writer.parameters())):
            groups = tensor.data.unflatten(0, (-1, network.shape.width // GROUPS))
            groups -= groups.mean(1, keepdim=True)
    return network


def move_affine(norm: nn.Module, linear: nn.Module) -> None:
    """Fold a group norm's weight and bias into the dense layer right after it, which saves two operators."""
    assert isinstance(norm, GroupNorm) and isinstance(linear, nn.Linear)
    root = (len(norm.weight) // GROUPS) ** 0.5
    linear.bias.data += linear.weight @ norm.bias
    linear.weight.data *= norm.weight * root
    norm.weight.data.fill_(1 / root)  # so that each group has length 1
    norm.bias.data.zero_()


class CentredGroupNorm(nn.Module):
    """Only for tracing a `centred` network."""

    def __init__(self, norm: GroupNorm) -> None:
        super().__init__()
        size = len(norm.weight) // GROUPS
        self.weight, self.bias = nn.Buffer(norm.weight * size**0.5), nn.Buffer(norm.bias.clone())
        self.affine = bool(self.bias.any()) or not self.weight.allclose(torch.tensor(1.0))
        # To Reshape, 0 means an axis's own length.
        self.grouped = nn.Buffer(torch.tensor([0, 0, GROUPS, size]))
        self.flat = nn.Buffer(torch.tensor([0, 0, -1]))

    def forward(self, h: Tensor) -> Tensor:
        shape, emit = (*h.shape[:2], GROUPS, h.shape[2] // GROUPS), torch.onnx.ops.symbolic
        groups = emit("::Reshape", [h, self.grouped], dtype=h.dtype, shape=shape)
        groups = emit("::LpNormalization", [groups], dtype=h.dtype, shape=shape)
        normed = emit("::Reshape", [groups, self.flat], dtype=h.dtype, shape=h.shape)
        return normed * self.weight + self.bias if self.affine else normed
