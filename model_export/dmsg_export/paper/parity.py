"""PyTorch as the reference: calibration runs, golden outputs, and the check of a package against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dmsg.inference.model import Model
from dmsg.inference.package.golden import AGREEMENT, GOLDEN_SLOTS, PROMPTS, agreement, require
from dmsg.inference.paper.denoiser import PaperDenoiser
from dmsg.inference.paper.freshness import Steering, slot_count
from dmsg.inference.request import DEFAULT_STEPS
from dmsg.inference.runtime.schedule import cosine_signal, ddim_steps
from dmsg.training.paper.network import Network
from dmsg.training.paper.sampling import sample
from dmsg.training.text import SentenceEncoder
from dmsg_catalog.space import Floats, unit
from dmsg_export.graphs import BATCHES, PROBES


@dataclass(frozen=True)
class Reference:
    network: Network
    encoder: SentenceEncoder
    setting: Steering

    def noise(self, slates: int, slots: int, given: int = 0) -> Floats:
        rng, dim = np.random.default_rng([slates, slots]), self.network.latent_dim
        start = np.array([self.setting.starting_noise(rng, slots, dim) for _ in range(slates)])
        start[:, :given] = unit(start[:, :given]) * dim**0.5
        return start

    def latents(
        self, prompts: Sequence[str], start: Floats, given: int = 0, steps: int = DEFAULT_STEPS
    ) -> Floats:
        vectors = torch.from_numpy(self.encoder.vectors(prompts))
        tokens = None if self.network.context is None else self.encoder.tokens(prompts)
        schedule = ddim_steps(cosine_signal(), steps)
        return sample(self.network, torch.from_numpy(start), vectors, tokens, schedule, given).numpy()

    def calibrate(self, network: Network) -> None:
        """Sample across the range of what serving asks: sizes, given items, and no noise at all."""
        other = Reference(network, self.encoder, self.setting)
        for slots, given, scale in ((5, 0, 1), (5, 2, 1), (5, 0, 0), (20, 0, 1)):
            other.latents(PROBES, scale * self.noise(len(PROBES), slots, given), given, steps=16)

    def golden(self) -> dict[str, NDArray[Any]]:
        noise = self.noise(len(PROMPTS), max(GOLDEN_SLOTS))
        latents = {
            f"latents{n}": self.latents(PROMPTS, noise[:, :n]).astype(np.float16) for n in GOLDEN_SLOTS
        }
        return {"noise": noise, **latents}


def check_parity(model: Model, reference: Reference) -> float:
    """Compare every slate of batches of several sizes after all steps. Gives the worst cosine."""
    denoiser, prompts = model.denoiser, [PROBES[i % len(PROBES)] for i in range(max(BATCHES))]
    assert isinstance(denoiser, PaperDenoiser)
    slots, worst = slot_count(model.length), 1.0
    for given, batches in ((0, BATCHES), (2, (2,))):
        start = reference.noise(max(batches), slots, given)
        wanted = reference.latents(prompts[: len(start)], start, given)
        jobs = [
            denoiser.prepare(model.encode(prompt), DEFAULT_STEPS).job(x, given)
            for prompt, x in zip(prompts, start, strict=False)
        ]
        for batch in batches:
            for row, got in enumerate(denoiser.sample(jobs[:batch])):
                what = f"the {model.precision} graph, in row {row} of a batch of {batch},"
                require(got, wanted[row], AGREEMENT[model.precision], what)
                worst = min(worst, agreement(got, wanted[row]))
    return worst
