"""A run of the default model: fit it on most of the slates, tune it on the rest, then fit it on all."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from dmsg.inference.fast.tuning import Tuning
from dmsg.training.checkpoint import BEST, ITEMS, MEMORY, STATE, TRIAL_STATE, Run
from dmsg.training.corpus import Embedded
from dmsg.training.data.directory import Dataset, Example
from dmsg.training.evaluation.metrics import judge_vectors
from dmsg.training.evaluation.plan import MAX_DEFAULT_SIZE
from dmsg.training.fast.choosing import choose_tuning
from dmsg.training.fast.fitting import fit, usual_steps
from dmsg.training.fast.trial import Trial, halved, whole
from dmsg.training.tensors import write_arrays, write_tensors
from dmsg_catalog.build import catalog_from_keys

MOST_HELD_OUT, HELD_OUT_SHARE = 600, 0.1
BLOCKS = 200  # neighbouring slates often share an author, so they are held out together

log = logging.getLogger("dmsg")


def train_fast(
    folder: Path, run: Run, data: Embedded, dataset: Dataset, device: torch.device
) -> tuple[Tuning, dict[str, float]]:
    """Gives the tuning, and its figures on the held-out slates."""
    slates, seed = dataset.train, run.recipe.seed
    kept, held_out = split_slates(slates, seed)
    steps = run.recipe.steps or usual_steps(run.items, len(slates))
    fit_on = partial(fit, data, kind=run.items, steps=steps, seed=seed, device=device)
    fitted = fit_on(kept, state=folder / TRIAL_STATE)

    log.info("choosing the settings on %d held-out slates", len(held_out))
    keys = fitted.items.keys(data.ids, data.vectors, data.supplied)
    catalog = catalog_from_keys(dataset.items, keys, "trial", fitted.network.latent_dim)
    size = int(np.clip(run.length, 2, MAX_DEFAULT_SIZE))
    trial = partial(Trial, fitted, data, catalog, judge_vectors(run.items, data.vectors, kept), size=size)
    tuning, figures = choose_tuning(trial(whole(held_out)), trial(halved(held_out)))

    fitted = fit_on(slates, state=folder / STATE)
    write_tensors(folder / BEST, fitted.network.state_dict())
    write_arrays(folder / ITEMS, fitted.items.arrays())
    write_arrays(folder / MEMORY, fitted.memory.arrays())
    return tuning, {"steps": steps, **{name: round(value, 4) for name, value in figures.items()}}


def split_slates(slates: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """The slates to fit, and those held out."""
    blocks = np.array_split(np.arange(len(slates)), BLOCKS)
    shuffled = np.concatenate([blocks[at] for at in np.random.default_rng(seed).permutation(BLOCKS)])
    held = set(shuffled[: min(MOST_HELD_OUT, int(HELD_OUT_SHARE * len(slates)))].tolist())
    return [s for i, s in enumerate(slates) if i not in held], [s for i, s in enumerate(slates) if i in held]
