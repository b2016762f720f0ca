"""Training the denoiser and its tables on some slates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from dmsg.inference.fast.memory import Memory
from dmsg.inference.items import ItemEncoder
from dmsg.inference.package.manifest import ItemKind
from dmsg.training.corpus import Corpus, Embedded
from dmsg.training.data.directory import Example
from dmsg.training.fast.counting import make_memory
from dmsg.training.fast.network import Denoiser
from dmsg.training.fast.objective import BATCH, LESSONS, Learner
from dmsg.training.fast.tables import ItemTable, WordTable
from dmsg.training.loop import optimise

LEARNING_RATE, TABLE_LEARNING_RATE, WEIGHT_DECAY = 2e-3, 8e-3, 0.1
LEAST_STEPS, MOST_STEPS = 200, 10_000


@dataclass(frozen=True)
class Fitted:
    network: Denoiser
    items: ItemEncoder
    memory: Memory


def usual_steps(kind: ItemKind, slates: int) -> int:
    return int(np.clip(LESSONS[kind].epochs * slates // BATCH, LEAST_STEPS, MOST_STEPS))


def fit(
    data: Embedded,
    slates: Sequence[Example],
    kind: ItemKind,
    *,
    steps: int,
    seed: int,
    state: Path,
    device: torch.device,
) -> Fitted:
    torch.manual_seed(seed)
    by_text, text_dim = kind == "text", data.vectors.shape[1]
    items = ItemTable(data.vectors, data.supplied, slates, by_text=by_text)
    words = WordTable(slates, learned=not by_text)
    network = Denoiser(items.latent_dim, text_dim, by_text=by_text)
    learner, corpus = Learner(network, items, words).to(device), Corpus(slates, data)
    groups = [
        {"params": [*network.parameters(), items.projection], "lr": LEARNING_RATE},
        {"params": [items.own, items.bias, words.vectors], "lr": TABLE_LEARNING_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    optimise(
        "denoiser",
        learner,
        optimizer,
        lambda _: learner(corpus, LESSONS[kind]),
        steps=steps,
        seed=seed,
        state=state,
    )
    network.cpu().eval().requires_grad_(False)
    return Fitted(network, items.encoder(data.ids), make_memory(words, data, slates))
