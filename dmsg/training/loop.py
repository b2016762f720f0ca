"""The optimiser's loop. A step is seeded by its number, so resuming changes nothing."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from dmsg.training.tensors import read_tensors, write_tensors

WARM_UP = 0.05  # of the steps
SEED_STRIDE = 1_000_003  # more than any run's steps, so that two seeds share no draws
SAVES, MOST_STEPS_BETWEEN_SAVES = 10, 500


def optimise(
    name: str,
    trained: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_at: Callable[[int], Tensor],
    *,
    steps: int,
    seed: int,
    state: Path,
    after_step: Callable[[int], None] = lambda step: None,
) -> None:
    """Go on from the file `state`, if there is one. Each group's learning rate warms up, then decays."""
    peaks = [group["lr"] for group in optimizer.param_groups]
    done = _restore(read_tensors(state), trained, optimizer) if state.exists() else 0
    every = min(MOST_STEPS_BETWEEN_SAVES, math.ceil(steps / SAVES))
    bar = tqdm(range(done + 1, steps + 1), name, steps, initial=done, mininterval=2)
    for step in bar:
        share = step / (steps + 1)
        for group, peak in zip(optimizer.param_groups, peaks, strict=True):
            group["lr"] = peak * min(share / WARM_UP, (1 + math.cos(math.pi * share)) / 2)
        torch.manual_seed(seed * SEED_STRIDE + step)
        loss = loss_at(step)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(trained.parameters(), 1)
        optimizer.step()
        after_step(step)
        if step % every == 0 or step == steps:
            write_tensors(state, _state(step, trained, optimizer))
            bar.set_postfix(loss=loss.item())


def _state(step: int, trained: nn.Module, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    parts = {
        "weights": trained.state_dict(),
        "progress": {"step": torch.tensor(step)},
        **{str(index): moments for index, moments in optimizer.state_dict()["state"].items()},
    }
    return {f"{part}/{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}


def _restore(state: dict[str, Tensor], trained: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in state.items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = tensor
    trained.load_state_dict(parts.pop("weights"))
    step = int(parts.pop("progress")["step"])
    moments = {int(index): tensors for index, tensors in parts.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    return step
