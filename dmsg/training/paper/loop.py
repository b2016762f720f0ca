"""The denoiser's training loop. A step is seeded by its number, so resuming changes nothing."""

import copy
import math
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from dmsg.inference.paper.freshness import SLOT_COUNTS, slot_count
from dmsg.inference.runtime.schedule import TRAIN_STEPS, cosine_signal
from dmsg.training.checkpoint import BEST, STATE, Run, read_tensors, write_tensors
from dmsg.training.corpus import Batch, Corpus
from dmsg.training.paper.network import Network
from dmsg.training.paper.prior import LESSONS
from dmsg.training.text import SentenceEncoder

BATCH_SLOTS = 640  # slates times slots in a batch
LEARNING_RATE = 0.38  # over the width
WARM_UP = 0.05  # of the steps
AVERAGING = 0.005  # the weight of each step in the moving average, which is what gets saved
WITH_GIVEN, GIVEN = 0.25, 0.4  # the share of slates with given items, and of given items in those
CHECKS, MOST_STEPS_BETWEEN_CHECKS, VALIDATION_BATCHES = 10, 250, 8


@dataclass(frozen=True)
class Objective:
    """Equation 2, over the slots that are neither padding nor given."""

    latents: Tensor  # (items, D), of unit variance
    signal: Tensor  # (TRAIN_STEPS,)
    encoder: SentenceEncoder

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        device = self.latents.device
        clean, real = self.latents[batch.rows.to(device)], batch.real.to(device)  # (B, S, D), (B, S)
        times = torch.randint(TRAIN_STEPS, (len(clean),), device=device)
        signal, noise = self.signal[times, None, None], torch.randn_like(clean)
        noisy = signal.sqrt() * clean + (1 - signal).sqrt() * noise
        velocity = signal.sqrt() * noise - (1 - signal).sqrt() * clean
        given = (torch.rand(len(clean), 1, 1) < WITH_GIVEN) & (torch.rand(*real.shape, 1) < GIVEN)
        given = given.to(device)
        tokens = None if network.context is None else self.encoder.tokens(batch.texts).to(device)
        x = torch.where(given, clean, noisy)
        predicted = network(x, times.float(), batch.prompts.to(device), tokens, given.float(), real)
        errors = functional.mse_loss(predicted, velocity, reduction="none")  # (B, S, D)
        return errors[real & ~given[..., 0]].mean()


def train_denoiser(
    folder: Path, run: Run, train: Corpus, validation: Corpus, encoder: SentenceEncoder, device: torch.device
) -> dict[str, float]:
    """Train on from the folder's state. Gives the best validation loss, its step, and the time."""
    recipe, items = run.recipe, train.items
    torch.manual_seed(recipe.seed)
    network = Network(run.architecture, items.latent_dim, items.text_vectors.shape[1]).to(device)
    average = copy.deepcopy(network).eval().requires_grad_(False)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    signal = torch.from_numpy(cosine_signal()).float().to(device)
    objective = Objective(items.latents.to(device) * items.latent_dim**0.5, signal, encoder)
    slot_counts = [count for count in SLOT_COUNTS if count <= slot_count(run.length)]

    def loss_of(model: Network, corpus: Corpus, step: int, made_up: float) -> Tensor:
        torch.manual_seed(recipe.seed * 1_000_003 + step)
        slots = slot_counts[step % len(slot_counts)]
        return objective(model, corpus.draw(BATCH_SLOTS // slots, slots, made_up))

    figures = {"steps": 0.0, "best_step": 0.0, "validation_loss": math.inf, "denoiser_seconds": 0.0}
    if (folder / STATE).exists():
        figures = _restore(read_tensors(folder / STATE), network, average, optimizer)
    done, started = int(figures["steps"]), monotonic() - figures["denoiser_seconds"]
    every = min(MOST_STEPS_BETWEEN_CHECKS, math.ceil(recipe.steps / CHECKS))
    bar = tqdm(range(done + 1, recipe.steps + 1), "denoiser", recipe.steps, initial=done, mininterval=2)
    for step in bar:
        share = step / (recipe.steps + 1)
        rate = min(share / WARM_UP, (1 + math.cos(math.pi * share)) / 2)
        optimizer.param_groups[0]["lr"] = rate * LEARNING_RATE / run.architecture.width
        loss = loss_of(network, train, step, LESSONS[recipe.items].made_up)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        for averaged, latest in zip(average.parameters(), network.parameters(), strict=True):
            averaged.lerp_(latest.detach(), max(AVERAGING, min(1, 4 / step)))
        if step % every and step < recipe.steps:
            continue
        checked = sum(float(loss_of(average, validation, -i, 0)) for i in range(VALIDATION_BATCHES))
        if checked / VALIDATION_BATCHES < figures["validation_loss"]:
            write_tensors(folder / BEST, average.state_dict())
            figures.update(best_step=step, validation_loss=checked / VALIDATION_BATCHES)
        figures.update(steps=step, denoiser_seconds=monotonic() - started)
        write_tensors(folder / STATE, _state(network, average, optimizer, figures))
        bar.set_postfix(loss=loss.item(), best_validation=figures["validation_loss"])
    return figures


def _state(
    network: Network, average: Network, optimizer: torch.optim.Optimizer, figures: dict[str, float]
) -> dict[str, Tensor]:
    parts = {
        "network": network.state_dict(),
        "average": average.state_dict(),
        "figures": {name: torch.tensor(value, dtype=torch.float64) for name, value in figures.items()},
        **{str(index): moments for index, moments in optimizer.state_dict()["state"].items()},
    }
    return {f"{part}/{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}


def _restore(
    state: dict[str, Tensor], network: Network, average: Network, optimizer: torch.optim.Optimizer
) -> dict[str, float]:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in state.items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = tensor
    network.load_state_dict(parts.pop("network"))
    average.load_state_dict(parts.pop("average"))
    figures = {name: float(value) for name, value in parts.pop("figures").items()}
    moments = {int(index): tensors for index, tensors in parts.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    return figures
