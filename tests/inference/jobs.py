"""Jobs for both samplers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dmsg.inference.fast.proposal import Proposal, make_job
from dmsg.inference.fast.tuning import Tuning

OLD_STARTER = Path(__file__).parents[1] / "released" / "0.1" / "starter"


def paper_job(model, prompt, start, steps=50, given=0):
    return model.denoiser.prepare(model.encode(prompt), steps).job(start, given)


def fast_job(model, catalog, prompt, *, candidates=40, slots=5, steps=50, seed=0, logits=None, weight=10):
    """With no `logits`, the first five candidates lead by so much that no rounding error changes a pick."""
    rng = np.random.default_rng(seed)
    rows = np.random.default_rng(0).permutation(len(catalog))[: candidates + 1]
    keys = catalog.keys(rows)
    if logits is None:
        logits = np.zeros(candidates, np.float32)
        logits[:5] = 400 * np.arange(5, 0, -1)
    denoiser = model.denoiser
    expected = denoiser.expect(model.encode(prompt).vector, denoiser.memory.read(prompt)[0], keys[:1])
    tuning = Tuning(temperature=1, pull=weight, apart=weight)
    job = make_job(
        model.space.layout, expected, Proposal(rows[1:], keys[1:], logits), tuning, 0.5, rng, slots, steps
    )
    return replace(job, base=logits[None])
