"""Choosing the sampling and rounding settings on held-out slates, by a coordinate search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from tqdm import tqdm

from catalog.build import catalog_from_keys
from catalog.controls import resolve
from catalog.items import Items
from catalog.rounding import Spread, round_slate
from catalog.space import Floats, unit
from inference.schedule import cosine_signal, ddim_steps
from inference.settings import Curve, Setting, slot_count
from inference.steering import Cues, catalog_query, learned_query
from training.corpus import Corpus
from training.evaluation.metrics import category_codes, score_draws
from training.network import Network
from training.prior import Prior
from training.sampling import sample
from training.text import SentenceEncoder

DRAWS = 5  # slates for each prompt
STEPS = 20  # of DDIM; more move the figures too little to change a choice
SAMPLE_BATCH = 256
TARGET_FRESHNESS = 0.61  # distinct items over five slates: that of a draw from search's best 4 x size
WORTH = {"bert_score": 1, "hit_precision": 0.6, "category_sim": 0.1}
FRESHNESS_PRICE = 0.1  # the worth that a unit of freshness costs, near the target
SAMENESS_MARGIN = 0.005
LEAST_GAIN = 2e-4  # a smaller one is noise
FRESHEST_LATENT = 4  # the latents' weight at freshness 1, as a multiple of the default's

START = Setting(noise=1.4, latent=0.8, prior=1, centre=0, text=0, popularity=0, spread=0.3, alike=0.7)
STRIDES = {"centre": 0.15, "text": 0.15, "popularity": 0.06, "spread": 0.3, "alike": 0.1, "noise": 0.3}
BOUNDS = {"noise": (0.5, 1.7), "spread": (0.1, 2), "alike": (0.2, 0.9), "text": (0, 3)}

Scores = Mapping[str, float]


class Trial:
    """Scores a setting on held-out prompts, through the same rounding that serves."""

    def __init__(
        self,
        network: Network,
        prior: Prior,
        encoder: SentenceEncoder,
        held_out: Corpus,
        items: Items,
        judge: Floats,
        size: int,
    ) -> None:
        self._network, self._held_out, self._judge, self._size = network, held_out, judge, size
        self._catalog = catalog_from_keys(items, held_out.items.keys.numpy(), "tuning", network.latent_dim)
        self._controls, self._categories = resolve(self._catalog, size), category_codes(items)
        texts = [example.prompt for example in held_out.examples]
        self._tokens = None if network.context is None else encoder.tokens(texts)
        parts = zip(
            *(part.numpy() for part in (held_out.prompts, *prior.steer(held_out.prompts))), strict=True
        )
        self._cues = [Cues(text, query, centre, float(doubt)) for text, query, centre, doubt in parts]
        self._from_catalog = [catalog_query(cues, self._catalog, self._controls) for cues in self._cues]
        self._latents = cache(self._sample)
        self.scores = cache(self._score)

    def _sample(self, noise: float, draws: int) -> Floats:
        """(prompts, draws, size, latent_dim), from the same noise for every setting."""
        network, rng, device = self._network, np.random.default_rng(0), self._network.given.device
        steps, setting, parts = ddim_steps(cosine_signal(), STEPS), replace(START, noise=noise), []
        for rows in torch.arange(len(self._held_out)).repeat_interleave(draws).split(SAMPLE_BATCH):
            start = np.array(
                [setting.starting_noise(rng, slot_count(self._size), network.latent_dim) for _ in rows]
            )
            prompts = self._held_out.prompts[rows].to(device)
            tokens = None if self._tokens is None else self._tokens[rows].to(device)
            parts.append(sample(network, torch.from_numpy(start).to(device), prompts, tokens, steps).cpu())
        return torch.cat(parts).unflatten(0, (-1, draws))[:, :, : self._size].numpy()

    def _score(self, setting: Setting) -> Scores:
        latents = setting.latent * unit(self._latents(setting.noise, DRAWS if setting.noise else 1))
        pairs = zip(self._cues, self._from_catalog, strict=True)
        return self._rounded(
            latents, [learned_query(setting, cues) + more for cues, more in pairs], setting.penalty
        )

    def search_sameness(self) -> float:
        """How alike the items of plain text search's slates are."""
        latent_dim = self._network.latent_dim
        latents = np.zeros((len(self._cues), 1, self._size, latent_dim), np.float32)
        return self._rounded(latents, [np.pad(c.text, (latent_dim, 1)) for c in self._cues], Spread())[
            "sameness"
        ]

    def _rounded(self, latents: Floats, queries: Sequence[Floats], spread: Spread) -> Scores:
        draws = np.full(latents.shape[:3], -1)
        for prompt, draw in np.ndindex(draws.shape[:2]):
            rows, _ = round_slate(
                self._catalog, latents[prompt, draw], queries[prompt], self._controls, spread
            )
            draws[prompt, draw, : len(rows)] = rows
        return score_draws(self._judge, draws, self._held_out.examples, self._categories)


def tune(trial: Trial, *, by_text: bool) -> Curve:
    """The most relevant setting at the target freshness, the most relevant at none, and a bolder one.

    With text items, the default's slates may be no more repetitive than plain search's.
    """
    most_sameness = trial.search_sameness() - SAMENESS_MARGIN if by_text else 1
    names = [name for name in STRIDES if name != "popularity" or not by_text]

    def worth(setting: Setting) -> float:
        scores = trial.scores(setting)
        bar.update()
        value = sum(weight * scores.get(name, 0) for name, weight in WORTH.items())
        if not setting.noise:
            return value
        repetition = max(0, scores["sameness"] - most_sameness)
        return value + FRESHNESS_PRICE * scores["freshness"] - repetition

    with tqdm(desc="tuning", unit=" settings", mininterval=2) as bar:
        default = START
        for _ in range(2):
            default = _at_target(trial, default)
            for name in names:
                default = _at_target(trial, _climb(default, name, worth), tolerance=0.03)
        safest = default = _at_target(trial, default)
        safest = replace(safest, noise=0, latent=default.latent / 4)
        for name in 2 * [name for name in names if name != "noise"]:
            safest = _climb(safest, name, worth)
    return Curve(safest, default, replace(default, latent=FRESHEST_LATENT * default.latent))


def _climb(setting: Setting, name: str, worth: Callable[[Setting], float]) -> Setting:
    """Step one number up, or else down, for as long as that pays."""
    low, high = BOUNDS.get(name, (-1, 3))
    best = setting
    for stride in (STRIDES[name], -STRIDES[name]):
        while low <= (value := round(getattr(best, name) + stride, 3)) <= high:
            if worth(moved := replace(best, **{name: value})) < worth(best) + LEAST_GAIN:
                break
            best = moved
        if best != setting:
            break
    return best


def _at_target(
    trial: Trial, setting: Setting, tolerance: float = 0.003, bounds: Sequence[float] = (0.1, 3)
) -> Setting:
    """Scale the latents' weight until freshness is on target. A tiny catalog may never get there."""
    for _ in range(5):
        freshness = trial.scores(setting)["freshness"]
        if abs(freshness - TARGET_FRESHNESS) <= tolerance:
            break
        latent = np.clip(setting.latent * (TARGET_FRESHNESS / freshness) ** 2, *bounds)
        setting = replace(setting, latent=round(float(latent), 3))
    return setting
