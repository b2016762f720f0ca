"""Training the paper's network and its prior."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmsg.inference.paper.freshness import SLOT_COUNTS, slot_count
from dmsg.inference.runtime.schedule import TRAIN_STEPS, cosine_signal
from dmsg.training.checkpoint import BEST, ITEMS, PRIOR, STATE, Run, read_items
from dmsg.training.corpus import Batch, Corpus, Embedded
from dmsg.training.data.directory import Example
from dmsg.training.loop import optimise
from dmsg.training.paper.item_vectors import fit_cooccurrence
from dmsg.training.paper.network import PAPER, Network
from dmsg.training.paper.prior import LESSONS, train_prior
from dmsg.training.tensors import write_arrays, write_tensors
from dmsg.training.text import SentenceEncoder
from dmsg.training.text_axes import fit_text
from dmsg_catalog.space import KeyLayout

STEPS = 3_000
BATCH_SLOTS = 640  # slates times slots in a batch
LEARNING_RATE = 0.38  # over the width
WEIGHT_DECAY = 0.05
AVERAGING = 0.005  # the weight of each step in the moving average, which is what gets saved
WITH_GIVEN, GIVEN = 0.25, 0.4  # the share of slates with given items, and of given items in those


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


def train_paper(
    folder: Path,
    run: Run,
    data: Embedded,
    slates: Sequence[Example],
    encoder: SentenceEncoder,
    device: torch.device,
) -> None:
    """Each stage saves its result in the folder, and is skipped on a resume."""
    seed, steps, lesson = run.recipe.seed, run.recipe.steps or STEPS, LESSONS[run.items]
    if not (folder / ITEMS).exists():
        by_text = run.items == "text"
        items = fit_text(data.vectors) if by_text else fit_cooccurrence(data.ids, data.vectors, slates, seed)
        write_arrays(folder / ITEMS, items.arrays())
    items, corpus = read_items(folder), Corpus(slates, data)
    keys = torch.from_numpy(items.keys(data.ids, data.vectors, data.supplied)).to(device)
    layout = KeyLayout(len(items.offset), keys.shape[1])
    if not (folder / PRIOR).exists():
        torch.manual_seed(seed)
        write_tensors(folder / PRIOR, train_prior(corpus, keys, layout, lesson, steps).state_dict())

    torch.manual_seed(seed)
    network = Network(PAPER, layout.latent_dim, data.vectors.shape[1]).to(device)
    average = copy.deepcopy(network).eval().requires_grad_(False)
    optimizer = torch.optim.AdamW(
        network.parameters(), LEARNING_RATE / PAPER.width, weight_decay=WEIGHT_DECAY, fused=True
    )
    signal = torch.from_numpy(cosine_signal()).float().to(device)
    objective = Objective(keys[:, layout.latent] * layout.latent_dim**0.5, signal, encoder)
    slot_counts = [count for count in SLOT_COUNTS if count <= slot_count(run.length)]

    def loss_at(step: int) -> Tensor:
        slots = slot_counts[step % len(slot_counts)]
        return objective(network, corpus.draw(BATCH_SLOTS // slots, slots, lesson.made_up))

    def follow(step: int) -> None:
        for averaged, latest in zip(average.parameters(), network.parameters(), strict=True):
            averaged.lerp_(latest.detach(), max(AVERAGING, min(1, 4 / step)))

    both = nn.ModuleList([network, average])
    optimise(
        "denoiser", both, optimizer, loss_at, steps=steps, seed=seed, state=folder / STATE, after_step=follow
    )
    write_tensors(folder / BEST, average.state_dict())
