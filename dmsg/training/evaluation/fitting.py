"""The training loop of the two neural baselines."""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn
from tqdm import trange

MAX_EPOCHS = 100
CHECK_EVERY = 50  # steps
PATIENCE = 3  # checks without a gain
MAX_HELD_BACK = 512


def fit(network: nn.Module, loss: Callable[[Tensor], Tensor], slates: int, *, steps: int, batch: int) -> None:
    """Minimise `loss(numbers of train slates)`, and keep the weights that do best on a tenth held back."""
    order = torch.randperm(slates)
    count = min(MAX_HELD_BACK, slates // 10)
    held_back, learned = (order[:count] if count else order), order[count:]
    steps = min(steps, max(2 * CHECK_EVERY, MAX_EPOCHS * slates // batch))
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.05)
    best_loss, best_step, best_weights = torch.inf, 0, network.state_dict()
    for step in trange(1, steps + 1, desc=f"Training {type(network).__name__}", disable=None, leave=False):
        network.train()
        optimiser.zero_grad()
        torch.autograd.backward(loss(learned[torch.randint(len(learned), (min(batch, len(learned)),))]))
        optimiser.step()
        schedule.step()
        if step % CHECK_EVERY == 0 or step == steps:
            network.eval()
            with torch.no_grad():
                checked = sum(loss(part).item() * len(part) for part in torch.split(held_back, batch))
            if checked < best_loss:
                best_loss, best_step, best_weights = checked, step, deepcopy(network.state_dict())
            elif step - best_step >= PATIENCE * CHECK_EVERY:
                break
    network.load_state_dict(best_weights)
