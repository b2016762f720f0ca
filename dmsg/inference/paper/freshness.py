"""The numbers that steer sampling and rounding. `freshness` slides between three sets of them."""

from dataclasses import dataclass, fields

import numpy as np

from dmsg.inference.request import DEFAULT_FRESHNESS
from dmsg_catalog.space import Floats

# A slate is sampled with the next of these slot counts and cut to size, so that sizes can share a batch.
SLOT_COUNTS = (5, 10, 20, 32, 64, 100)


@dataclass(frozen=True)
class Steering:
    noise: float  # scale of the starting noise
    latent: float  # in rounding, the weight of cos(slot's latent, item)
    prior: float  # of the prior's score for the item
    centre: float  # of cos(predicted centre of the slate, item)
    text: float  # of cos(prompt, item's text)
    popularity: float  # of how often training slates hold the item
    spread: float  # of the penalty for resembling an item that is already in the slate
    alike: float  # the cosine at which that penalty starts

    def starting_noise(self, rng: np.random.Generator, slots: int, latent_dim: int) -> Floats:
        """Noise that sums to zero over the slots: items vary, but the slate as a whole does not drift."""
        noise = rng.standard_normal((slots, latent_dim), np.float32)
        noise -= noise.mean(0)
        noise *= self.noise * (slots / (slots - 1)) ** 0.5
        return noise


@dataclass(frozen=True)
class Curve:
    """The settings at freshness 0, at the default, and at 1."""

    safest: Steering
    default: Steering
    freshest: Steering

    def at(self, freshness: float) -> Steering:
        if freshness < DEFAULT_FRESHNESS:
            end, share = self.safest, 1 - freshness / DEFAULT_FRESHNESS
        else:
            end, share = self.freshest, (freshness - DEFAULT_FRESHNESS) / (1 - DEFAULT_FRESHNESS)
        pairs = ((getattr(self.default, f.name), getattr(end, f.name)) for f in fields(Steering))
        return Steering(*((1 - share) * middle + share * far for middle, far in pairs))


USUAL = Curve(  # found on the Bundle data set
    Steering(noise=0, latent=0.15, prior=1, centre=0, text=0.3, popularity=0, spread=0.6, alike=0.8),
    Steering(noise=1.7, latent=0.6, prior=1, centre=0, text=0.15, popularity=0, spread=0.3, alike=0.8),
    Steering(noise=1.7, latent=2.4, prior=1, centre=0, text=0.15, popularity=0, spread=0.3, alike=0.8),
)


def slot_count(size: int) -> int:
    return next(count for count in SLOT_COUNTS if count >= size)
