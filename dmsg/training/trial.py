"""Scoring a setting on held-out prompts, in PyTorch, through the same steering and rounding that serve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dmsg.inference.paper.cues import Cues, catalog_query, learned_query
from dmsg.inference.paper.freshness import Steering, slot_count
from dmsg.inference.request import DEFAULT_STEPS
from dmsg.inference.runtime.schedule import cosine_signal, ddim_steps
from dmsg.training.checkpoint import Run, read_networks
from dmsg.training.corpus import Corpus
from dmsg.training.evaluation.metrics import category_codes, judge_vectors, score_draws
from dmsg.training.evaluation.plan import MAX_DEFAULT_SIZE
from dmsg.training.evaluation.task import DRAWS
from dmsg.training.paper.network import Network
from dmsg.training.paper.prior import Prior
from dmsg.training.paper.sampling import sample
from dmsg.training.text import SentenceEncoder
from dmsg_catalog.build import catalog_from_keys
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.table import Items
from dmsg_catalog.rounding.assign import Spread, round_slate
from dmsg_catalog.rounding.controls import resolve
from dmsg_catalog.space import Floats, Rows, unit

SAMPLE_BATCH = 256

Scores = Mapping[str, float]


@dataclass(frozen=True)
class Trial:
    network: Network
    prior: Prior
    held_out: Corpus
    tokens: Tensor | None  # of the held-out prompts
    catalog: Catalog
    judge: Floats
    categories: Rows | None
    size: int
    _latents: dict[float, Floats] = field(default_factory=dict, init=False)  # by the scale of their noise
    _scores: dict[Steering, Scores] = field(default_factory=dict, init=False)

    def scores(self, setting: Steering) -> Scores:
        if setting.noise not in self._latents:
            self._latents[setting.noise] = unit(self._sample(setting))
        if setting not in self._scores:
            queries = [learned_query(setting, cues) + more for cues, more in self._steering]
            latents = setting.latent * self._latents[setting.noise]
            self._scores[setting] = self._rounded(latents, queries, setting.penalty)
        return self._scores[setting]

    def search_sameness(self) -> float:
        """How alike the items of plain text search's slates are."""
        latent_dim = self.network.latent_dim
        latents = np.zeros((len(self.held_out), 1, self.size, latent_dim), np.float32)
        queries = [np.pad(cues.text, (latent_dim, 1)) for cues, _ in self._steering]
        return self._rounded(latents, queries, Spread())["sameness"]

    @cached_property
    def _steering(self) -> list[tuple[Cues, Floats]]:
        prompts, controls = self.held_out.prompts, resolve(self.catalog, self.size)
        parts = zip(*(part.numpy() for part in (prompts, *self.prior.steer(prompts))), strict=True)
        each = (Cues(text, query, centre, float(doubt)) for text, query, centre, doubt in parts)
        return [(cues, catalog_query(cues, self.catalog, controls)) for cues in each]

    def _sample(self, setting: Steering) -> Floats:
        """(prompts, draws, size, latent_dim), from the same noise for every setting."""
        network, rng, device = self.network, np.random.default_rng(0), self.network.given.device
        steps, draws, parts = ddim_steps(cosine_signal(), DEFAULT_STEPS), DRAWS if setting.noise else 1, []
        for rows in torch.arange(len(self.held_out)).repeat_interleave(draws).split(SAMPLE_BATCH):
            noise = [setting.starting_noise(rng, slot_count(self.size), network.latent_dim) for _ in rows]
            start, prompts = torch.from_numpy(np.array(noise)), self.held_out.prompts[rows]
            tokens = None if self.tokens is None else self.tokens[rows].to(device)
            parts.append(sample(network, start.to(device), prompts.to(device), tokens, steps).cpu())
        return torch.unflatten(torch.cat(parts), 0, (-1, draws))[:, :, : self.size].numpy()

    def _rounded(self, latents: Floats, queries: Sequence[Floats], spread: Spread) -> Scores:
        draws, controls = np.full(latents.shape[:3], -1), resolve(self.catalog, self.size)
        for prompt, draw in np.ndindex(draws.shape[:2]):
            rows, _ = round_slate(self.catalog, latents[prompt, draw], queries[prompt], controls, spread)
            draws[prompt, draw, : len(rows)] = rows
        return score_draws(self.judge, draws, self.held_out.examples, self.categories)


def make_trial(
    folder: Path,
    run: Run,
    items: Items,
    fitted: Corpus,
    held_out: Corpus,
    encoder: SentenceEncoder,
    device: torch.device,
) -> Trial:
    network, prior = read_networks(folder, run.architecture)
    return Trial(
        network.to(device),
        prior,
        held_out,
        None if network.context is None else encoder.tokens([slate.prompt for slate in held_out.examples]),
        catalog_from_keys(items, fitted.items.keys.numpy(), "trial", network.latent_dim),
        judge_vectors(run.recipe.items, fitted.items.text_vectors.numpy(), fitted.examples),
        category_codes(items),
        int(np.clip(run.length, 2, MAX_DEFAULT_SIZE)),
    )
