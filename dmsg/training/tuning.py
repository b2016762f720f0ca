"""Choosing the sampling and rounding settings on held-out slates, by a coordinate search."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from dmsg.inference.paper.freshness import Curve, Steering
from dmsg.training.trial import Scores, Trial

TARGET_FRESHNESS = 0.61  # distinct items over five slates: that of a draw from search's best 4 x size
WORTH = {"bert_score": 1, "hit_precision": 1, "category_sim": 0.1}
ROUNDS = 5  # at most; the search ends at a round that moves nothing
SAMENESS_MARGIN = 0.005
LEAST_GAIN = 2e-4  # a smaller one is noise
FRESHEST_LATENT = 4  # the latents' weight at freshness 1, as a multiple of the default's

START = Steering(noise=1.4, latent=0.8, prior=1, centre=0, text=0, popularity=0, spread=0.3, alike=0.7)
STRIDES = {"centre": 0.15, "text": 0.15, "popularity": 0.05, "spread": 0.3, "alike": 0.1, "noise": 0.3}
BOUNDS = {"latent": (0.1, 4), "noise": (0.5, 1.7), "spread": (0.1, 2), "alike": (0.2, 0.9), "text": (0, 3)}


def tune(trial: Trial, *, by_text: bool) -> Curve:
    """The most relevant setting at the target freshness, the most relevant at none, and a bolder one.

    With text items, the default's slates may be no more repetitive than plain search's.
    """
    most_sameness = trial.search_sameness() - SAMENESS_MARGIN if by_text else 1
    names = [name for name in STRIDES if name != "popularity" or not by_text]

    def worth(setting: Steering, price: float = 0) -> float:
        scores = trial.scores(setting)
        repetition = max(0, scores["sameness"] - most_sameness) if setting.noise else 0
        bar.update()
        return _relevance(scores) + price * scores["freshness"] - repetition

    with tqdm(desc="tuning", unit=" trials", mininterval=2) as bar:
        default = START
        for _ in range(ROUNDS):
            default = before = at_target(trial, default)
            priced = partial(worth, price=_freshness_price(trial, default))
            for name in names:
                default = at_target(trial, _climb(default, name, priced), tolerance=0.015)
            if default == before:
                break
        default = at_target(trial, default)
        safest = replace(default, noise=0, latent=default.latent / 4)
        for name in 2 * [name for name in names if name != "noise"]:
            safest = _climb(safest, name, worth)
    return Curve(safest, default, replace(default, latent=FRESHEST_LATENT * default.latent))


def _relevance(scores: Scores) -> float:
    return sum(weight * scores.get(name, 0) for name, weight in WORTH.items())


def _freshness_price(trial: Trial, setting: Steering) -> float:
    """The relevance that a unit of freshness costs here. It lets unequal freshness be compared."""
    safer, bolder = (trial.scores(replace(setting, latent=scale * setting.latent)) for scale in (0.8, 1.25))
    return max(0, _relevance(safer) - _relevance(bolder)) / max(
        bolder["freshness"] - safer["freshness"], 0.01
    )


def _climb(setting: Steering, name: str, worth: Callable[[Steering], float]) -> Steering:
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


def at_target(trial: Trial, setting: Steering, tolerance: float = 0.003) -> Steering:
    """Scale the latents' weight until freshness is on target. A tiny catalog may never get there."""
    for _ in range(5):
        freshness = trial.scores(setting)["freshness"]
        if abs(freshness - TARGET_FRESHNESS) <= tolerance:
            break
        latent = np.clip(setting.latent * (TARGET_FRESHNESS / freshness) ** 2, *BOUNDS["latent"])
        setting = replace(setting, latent=round(float(latent), 3))
    return setting
