"""What the export needs of either network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import onnx
from numpy.typing import NDArray

from dmsg.inference.model import GPU_BATCH, Model

BATCHES = (1, 2, 3, 7, GPU_BATCH)  # the sizes at which a package must agree with PyTorch
# Model-written, and from many domains, since a package may serve any catalog.
PROBES = (
    "running shoes and socks",
    "jazz",
    "everything needed to bake bread at home for the first time",
    "a quiet gaming computer",
    "80s synth pop for a night drive",
    "silver earrings",
    "spicy snacks for a party",
    "tent, stove and lamp",
)


@dataclass(frozen=True)
class Graphs:
    prepare: Callable[[bool], onnx.ModelProto]  # these two run on a CPU: in int8, or else in float
    loop: Callable[[bool], onnx.ModelProto]
    step: onnx.ModelProto
    arrays: dict[str, NDArray[Any]]
    golden: dict[str, NDArray[Any]]
    check_parity: Callable[[Model], float]  # raises ModelError, or gives the worst cosine to PyTorch
    context_tokens: int = 0
