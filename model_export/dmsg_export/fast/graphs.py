"""The default network as the three graphs of a package. dmsg/inference/fast/sampler.py gives the shapes."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature

import onnx
import torch
from torch import Tensor, nn

from dmsg.inference.fast.sampler import CODE_DIM, FINISHED, FIXED_DIM, INPUTS, VIEWS
from dmsg.training.checkpoint import FastCheckpoint
from dmsg.training.fast.network import HIDDEN, WORD_DIM, Denoiser
from dmsg.training.fast.sampling import ddim_step, finish, slot_logits, unpack
from dmsg.training.text import SentenceEncoder
from dmsg_export.fast.nesting import Fragment, as_model, scan
from dmsg_export.fast.parity import check_parity, golden, probe_jobs
from dmsg_export.fast.quantise import quantised
from dmsg_export.graphs import Graphs
from dmsg_export.tracing import Axes, trace

CANDIDATES = "candidates"
EXAMPLE_LENGTHS = {"batch": 3, CANDIDATES: 7, "steps": 5, "slots": 6}  # tracing would fix an axis of length 1
NEXT = [f"next_{name}" for name in FINISHED]

Shape = tuple[int | str, ...]


def fast_graphs(checkpoint: FastCheckpoint, encoder: SentenceEncoder) -> Graphs:
    network, jobs = checkpoint.network, probe_jobs(checkpoint, encoder)
    widths = {"prompt": network.text_dim, "words": WORD_DIM, "total": network.latent_dim}
    inputs: dict[str, tuple[Tensor, Axes]] = {name: (torch.zeros(1, n), {}) for name, n in widths.items()}
    return Graphs(
        prepare=lambda int8: trace(quantised(network) if int8 else network, inputs, ["state", "query"]),
        step=_traced(network, _step, ["next_z", "next_level", "scores", *NEXT], ("batch",)),
        loop=lambda int8: _loop(quantised(network) if int8 else network),
        arrays=checkpoint.memory.arrays(),
        golden=golden(network, jobs),
        check_parity=partial(check_parity, network=network, jobs=jobs),
    )


def _step(
    network: Denoiser,
    keys: Tensor,
    marks: Tensor,
    base: Tensor,
    state: Tensor,
    start: Tensor,
    pull: Tensor,
    apart: Tensor,
    spread: Tensor,
    stride: Tensor,
    total: Tensor,
    nearest: Tensor,
    barred: Tensor,
    z: Tensor,
    level: Tensor,
) -> tuple[Tensor, ...]:
    """One step, and what follows if it is the slot's last. A CUDA graph can replay it: it has no branch."""
    latents, texts, codes = unpack(keys, base, network.layout)
    logits = slot_logits(network, latents, base, state, start, pull, apart, spread, total, nearest)
    z, level = ddim_step(z, level, logits - barred, codes, stride * codes), level + stride
    return z, level, *finish(z, level, logits, latents, texts, codes, marks, total, nearest, barred)


def _loop(network: Denoiser) -> onnx.ModelProto:
    """A scan over the slots, round a scan over each one's steps."""

    def before(keys: Tensor, base: Tensor, stride: Tensor, levels: Tensor) -> tuple[Tensor, ...]:
        latents, texts, codes = unpack(keys, base, network.layout)
        return latents, texts, codes, stride * codes, levels[-1] + stride, 0 * base

    def begin(
        network: Denoiser,
        latents: Tensor,
        base: Tensor,
        state: Tensor,
        start: Tensor,
        pull: Tensor,
        apart: Tensor,
        spread: Tensor,
        total: Tensor,
        nearest: Tensor,
        barred: Tensor,
    ) -> tuple[Tensor, Tensor]:
        logits = slot_logits(network, latents, base, state, start, pull, apart, spread, total, nearest)
        return logits, logits - barred

    def fragment(function: Callable[..., object], outputs: Sequence[str], **names: str) -> Fragment:
        return Fragment.of(_traced(network, function, outputs), outputs[0], names)

    step = fragment(ddim_step, ["next_z"], logits="open_logits")
    steps = scan([step], {"z": ("first_z", "next_z", "last_z")}, {"level": "levels"}, {})
    slot = [
        fragment(begin, ["logits", "open_logits"]),
        steps,
        fragment(finish, ["slot_scores", *NEXT], z="last_z", level="last_level"),
    ]
    carried = {name: (name, f"next_{name}", f"last_{name}") for name in FINISHED}
    slots = scan(slot, carried, {"first_z": "noise"}, {"slot_scores": "scores"})
    first = fragment(before, ["latents", "texts", "codes", "strided_codes", "last_level", "barred"])
    shapes = _shapes(network)
    return as_model(
        [first, slots], {name: shapes[name] for name in INPUTS}, {"scores": ("slots", 1, CANDIDATES)}
    )


def _shapes(network: Denoiser) -> dict[str, Shape]:
    """Of each argument, by its name."""
    latent, text = network.latent_dim, network.text_dim
    shapes: dict[str, Shape] = {
        "keys": (CANDIDATES, network.layout.width),
        "marks": (CANDIDATES, min(FIXED_DIM, latent)),
        "latents": (CANDIDATES, latent),
        "texts": (CANDIDATES, text),
        "codes strided_codes": (CANDIDATES, CODE_DIM),
        "base barred logits": (1, CANDIDATES),
        "nearest": (VIEWS + 1, CANDIDATES),
        "state": (1, HIDDEN),
        "start total": (1, latent),
        "pull apart spread stride level": (1, 1),
        "z": (1, CODE_DIM),
        "levels": ("steps", 1, 1),
        "noise": ("slots", 1, CODE_DIM),
    }
    return {name: shape for names, shape in shapes.items() for name in names.split()}


class _Function(nn.Module):
    def __init__(self, network: Denoiser, function: Callable[..., object]) -> None:
        super().__init__()
        self.network, self.function = network, function
        self.names = list(signature(function).parameters)
        self.takes_network = self.names[0] == "network"

    def forward(self, *tensors: Tensor) -> object:
        return self.function(self.network, *tensors) if self.takes_network else self.function(*tensors)


def _traced(
    network: Denoiser, function: Callable[..., object], outputs: Sequence[str], leading: Shape = ()
) -> onnx.ModelProto:
    """The graph's inputs are named after the function's arguments."""
    module, shapes, inputs = _Function(network, function), _shapes(network), {}
    for name in module.names[module.takes_network :]:
        shape = (*leading, *shapes[name])
        example = torch.zeros([EXAMPLE_LENGTHS[axis] if isinstance(axis, str) else axis for axis in shape])
        inputs[name] = example, {at: axis for at, axis in enumerate(shape) if isinstance(axis, str)}
    return trace(module, inputs, outputs)
