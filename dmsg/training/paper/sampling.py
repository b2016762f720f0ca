"""DDIM in PyTorch: the reference that exported graphs must match."""

import torch
from torch import Tensor

from dmsg.inference.runtime.schedule import Steps
from dmsg.training.paper.network import Network


@torch.inference_mode()
def sample(
    network: Network, start: Tensor, prompts: Tensor, tokens: Tensor | None, steps: Steps, given: int = 0
) -> Tensor:
    """From noise (B, S, D) to latents. The first `given` slots of `start` are items, and are held fixed."""
    held = (torch.arange(start.shape[1], device=start.device) < given)[None, :, None]
    memories, x = network.memories(tokens), start
    for time, keep, move in zip(steps.times.tolist(), steps.keep.tolist(), steps.move.tolist(), strict=True):
        shifts = network.shift(torch.tensor([time], device=x.device), prompts)
        x = torch.where(held, x, keep * x + move * network.denoise(x, held.float(), shifts, memories))
    return x
