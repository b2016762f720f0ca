"""Sampling as a user would write it around an exported network: a Python loop, with one call a step."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from dmsg.inference.runtime.schedule import Steps
from dmsg_catalog.space import Floats

DENOISER, CONTEXT = "denoiser.onnx", "context.onnx"

Graph = Callable[[dict[str, Floats]], Sequence[Floats]]


def ddim(denoiser: Graph, x: Floats, prompts: Floats, memories: Sequence[Floats], steps: Steps) -> Floats:
    """From noise (B, S, D) to latents."""
    feed = {"x": x, "given": np.zeros((*x.shape[:2], 1), np.float32), "time": steps.times, "prompt": prompts}
    feed |= {f"memory{i}": memory for i, memory in enumerate(memories)}
    for time, keep, move in zip(steps.times[:, None], steps.keep, steps.move, strict=True):
        feed["x"], feed["time"] = x, time
        x = keep * x + move * denoiser(feed)[0]
    return x


def onnx_runtime(graph: Path, threads: int, axes: Mapping[str, int]) -> Graph:
    """Every graph optimisation is on by default. Fixed `axes` let the arithmetic on shapes fold away."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    for name, length in axes.items():
        options.add_free_dimension_override_by_name(name, length)
    return partial(ort.InferenceSession(graph, options, ["CPUExecutionProvider"]).run, None)
