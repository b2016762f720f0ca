"""The prior: a small network from a prompt to a query that scores the items such prompts usually get.

Rounding adds that score to each slot's. It works on keys, not ids, so it carries over to any catalog.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from dmsg.inference.package.manifest import ItemKind
from dmsg.training.corpus import Corpus
from dmsg.training.paper.network import PROMPT_SCALE
from dmsg_catalog.space import KeyLayout

HIDDEN, DROPOUT = 512, 0.3
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.1
CENTRE_SCALE = 5  # the network gives the centre this many times too long, so that its numbers are near 1
TOPICS = 256
BATCH, SLOTS = 128, 8
EPOCHS, LEAST_STEPS = 20, 200
CANDIDATES = 16_384  # in each step's softmax; a larger catalog is sampled
SHARPNESS = 8  # logits are this many times the score
CENTRE_LOSS = 5


@dataclass(frozen=True)
class PriorLesson:
    """How the prior is taught. The target is a softmax over each item's likeness to the real slate."""

    temperature: float
    exact: float  # the share of the target on the slate's own items
    dropout: float  # on the prompt vector
    made_up: float  # the share of prompts that an item's text replaces, here and for the denoiser
    doubts: bool  # whether an unfamiliar prompt is better served by text search


LESSONS: dict[ItemKind, PriorLesson] = {
    "text": PriorLesson(temperature=0.12, exact=0, dropout=0.4, made_up=0.3, doubts=True),
    # Here the same items recur from slate to slate, and their names say little.
    "cooccurrence": PriorLesson(temperature=0.08, exact=0.9, dropout=0.1, made_up=0, doubts=False),
}


class Prior(nn.Module):
    def __init__(self, latent_dim: int, text_dim: int) -> None:
        super().__init__()
        self.latent_dim = latent_dim
        self.hidden = nn.Sequential(nn.Linear(text_dim, HIDDEN), nn.GELU(), nn.Dropout(DROPOUT))
        self.query = nn.Linear(HIDDEN, KeyLayout.of(latent_dim, text_dim).width)
        self.centre = nn.Linear(HIDDEN, latent_dim)
        self.search = nn.Parameter(torch.ones(()))  # it starts as plain embedding search
        # Until `learn_topics`, no prompt is in doubt.
        self.topics = nn.Buffer(torch.zeros(TOPICS, text_dim))
        self.familiar, self.strange = nn.Buffer(torch.tensor(-1.0)), nn.Buffer(torch.tensor(-2.0))
        for layer in (self.query, self.centre):
            nn.init.zeros_(layer.weight)

    def forward(self, prompt: Tensor, dropout: float = 0) -> tuple[Tensor, Tensor]:
        """The query (B, key_dim), and the mean of the slate's latents (B, latent_dim)."""
        hidden = self.hidden(functional.dropout(PROMPT_SCALE * prompt, dropout, self.training))
        query = self.query(hidden) / SHARPNESS + self.search * functional.pad(prompt, (self.latent_dim, 1))
        return query, self.centre(hidden) / CENTRE_SCALE

    def steer(self, prompt: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What rounding takes: the query, the direction of the centre, and the doubt (B,)."""
        query, centre = self(prompt)
        nearest = (prompt @ self.topics.T).amax(-1)
        doubt = (self.familiar - nearest) / (self.familiar - self.strange)
        return query, functional.normalize(centre, dim=-1), doubt.clamp(0, 1)

    def learn_topics(self, prompts: Tensor) -> None:
        """Cluster the training prompts. Doubt starts at the lower quartile of their nearness to a cluster."""
        count = int(np.clip(len(prompts.unique(dim=0)) // 4, 1, TOPICS))
        clusters = KMeans(count, max_iter=20, random_state=0).fit(prompts.numpy())
        topics = functional.normalize(torch.from_numpy(clusters.cluster_centers_))
        self.topics.copy_(topics[torch.arange(TOPICS) % count])
        familiar = float((prompts @ topics.T).amax(1).quantile(0.25))
        unrelated = float(prompts.mean(0).square().sum())  # the mean cosine between two prompts
        self.familiar.fill_(familiar)
        self.strange.fill_(familiar - max(0.8 * (familiar - unrelated), 0.01))


def train_prior(
    corpus: Corpus, all_keys: Tensor, layout: KeyLayout, lesson: PriorLesson, most_steps: int
) -> Prior:
    device = all_keys.device
    steps = min(most_steps, max(LEAST_STEPS, EPOCHS * len(corpus) // BATCH))
    prior = Prior(layout.latent_dim, corpus.prompts.shape[1]).to(device)
    if lesson.doubts:
        prior.learn_topics(corpus.prompts)
    optimizer = torch.optim.AdamW(prior.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps)
    for _ in trange(steps, desc="prior", mininterval=2):
        batch = corpus.draw(BATCH, SLOTS, lesson.made_up)
        rows, keys = batch.rows.to(device), all_keys
        if len(keys) > CANDIDATES:
            others = torch.randint(len(keys), (CANDIDATES,), device=device)
            sampled, places = torch.cat([rows.flatten(), others]).unique(return_inverse=True)
            rows, keys = places[: rows.numel()].view_as(rows), keys[sampled]
        latents = keys[:, layout.latent]
        slate = latents[rows]  # (B, SLOTS, latent_dim)
        nearest = reduce(torch.maximum, (slot @ latents.T for slot in slate.unbind(1)))  # (B, candidates)
        likeness = (nearest + slate.mean(1) @ latents.T) / 2
        target = (1 - lesson.exact) * (likeness / lesson.temperature).softmax(1)
        target.scatter_add_(1, rows, torch.full(rows.shape, lesson.exact / SLOTS, device=device))
        query, centre = prior(batch.prompts.to(device), lesson.dropout)
        loss = functional.cross_entropy(SHARPNESS * query @ keys.T, target)
        loss = loss + CENTRE_LOSS * (centre - slate.mean(1)).square().sum(1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return prior.eval()
