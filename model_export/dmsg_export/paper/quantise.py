"""The denoiser in int8, with ONNX Runtime's fused CPU operators.

Activation scales are fixed at export. Dynamic ones would make a slate depend on its batch mates.
A layer has one weight scale: with one for each output, every call would first multiply them all out.
Weights are stored twice, in eight bits and in seven. Without VNNI, an x86 CPU adds pairs of byte products in
16 bits, where eight would overflow. The graph tries such a sum as it loads, and keeps the weights that suit.
"""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from dmsg.training.paper.network import Attend, GroupNorm, Layer, Network
from dmsg_export.paper.group_norm import CentredGroupNorm, move_affine

WEIGHT_LIMITS = (63, 127)  # the largest code in seven bits, and in eight
INPUT_LIMIT = 255
HEADROOM = 1.1  # over the range seen in calibration
ATTENTION_OPSET = 23  # the first with Attention; the other operators mean there what they do in ours
TRIAL_SIDE = 128  # of the trial sum's matrices; the exporter would multiply smaller ones itself

Range = tuple[float, float]


def emit(operator: str, inputs: list[Tensor | None], like: Tensor, **attributes: int) -> Tensor:
    """An ONNX node whose output has the type and shape of `like`."""
    version = 1 if operator.startswith("com.microsoft") else None
    return torch.onnx.ops.symbolic(
        operator, inputs, dict(attributes), dtype=like.dtype, shape=like.shape, version=version
    )


class Int8Linear(nn.Module):
    """Only for tracing: it emits operators, and computes nothing."""

    def __init__(self, linear: nn.Linear, seen: Range) -> None:
        super().__init__()
        low, high = (HEADROOM * bound for bound in seen)
        scale = max(high - low, 1e-6) / INPUT_LIMIT
        self.scale = nn.Buffer(torch.tensor(scale))
        self.zero = nn.Buffer(torch.tensor(round(-low / scale), dtype=torch.uint8))
        scales = linear.weight.abs().max().clamp(min=1e-9) / torch.tensor(WEIGHT_LIMITS)
        codes = (linear.weight.T / scales[:, None, None]).round()  # (2, inputs, outputs)
        self.weights, self.weight_scales = nn.Buffer(codes.to(torch.int8).contiguous()), nn.Buffer(scales)
        self.bias = nn.Buffer(linear.bias.clone())
        self.fits = EightBitsFit()

    def forward(self, x: Tensor) -> Tensor:
        fits = self.fits()
        weight = emit("::Gather", [self.weights, fits], self.weights[0])
        weight_scale = emit("::Gather", [self.weight_scales, fits], self.scale)
        codes = emit("::QuantizeLinear", [x, self.scale, self.zero], x.to(torch.uint8))
        inputs = [codes, weight, self.scale, weight_scale, self.zero, None, self.bias]
        return emit("com.microsoft::MatMulIntegerToFloat", inputs, x.new_empty(*x.shape[:-1], len(self.bias)))


class EightBitsFit(nn.Module):
    """1 on a CPU that sums the largest byte products exactly, and 0 on one that overflows.

    All its inputs are constants, so ONNX Runtime works it out once, when it loads the graph.
    """

    def __init__(self) -> None:
        super().__init__()
        square, largest = (TRIAL_SIDE, TRIAL_SIDE), WEIGHT_LIMITS[-1]
        self.inputs = nn.Buffer(torch.full(square, INPUT_LIMIT, dtype=torch.uint8))
        self.weights = nn.Buffer(torch.full(square, largest, dtype=torch.int8))
        self.exact = nn.Buffer(torch.tensor(TRIAL_SIDE * INPUT_LIMIT * largest, dtype=torch.int32))

    def forward(self) -> Tensor:
        sums = emit("::MatMulInteger", [self.inputs, self.weights], self.weights.int())
        return (sums.min() == self.exact).long()


class FusedAttend(Attend):
    def forward(self, query: Tensor, key: Tensor, value: Tensor, real: Tensor | None = None) -> Tensor:
        """On so few slots, this is quicker than ONNX Runtime's own MultiHeadAttention."""
        return emit(
            "::Attention", [query, key, value], query, q_num_heads=self.heads, kv_num_heads=self.heads
        )


def quantised(network: Network, calibrate: Callable[[Network], object]) -> Network:
    """A `centred` network's copy, to trace. `calibrate` samples with it, to show each layer's input range."""
    network = copy.deepcopy(network)
    for layer in network.layers:
        if isinstance(layer, Layer) and layer.enclosed:
            move_affine(*layer.enter)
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
            network.set_submodule(name, FusedAttend(module.heads))
    return network
