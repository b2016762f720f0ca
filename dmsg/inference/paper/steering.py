"""How the paper's network scores a shortlist: by its sampled latents, and a query that the slots share."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dmsg.inference.draft import Candidates, Draft
from dmsg.inference.model import Model
from dmsg.inference.paper.cues import INCLUDED, learned_query
from dmsg.inference.paper.denoiser import PaperDenoiser, Prompt
from dmsg.inference.paper.freshness import Steering, slot_count
from dmsg.inference.runtime.sampler import Job
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.nearest import nearest
from dmsg_catalog.rounding.slots import Spread
from dmsg_catalog.space import Floats, unit

OWN_CANDIDATES = 128  # that a model adds by its prior
RELEVANCE, RELEVANCE_IF_FOCUSED = 0.7, 0.45  # where all that suit are of one kind, their order matters less


def score_slots(
    model: Model, denoiser: PaperDenoiser, catalog: Catalog, drafts: Sequence[Draft]
) -> list[Candidates]:
    """Sample in batches, and score each draft's candidates for each of its free slots."""
    settings = [denoiser.curve.at(draft.freshness) for draft in drafts]
    prompts = [denoiser.prepare(draft.encoded, draft.request.steps) for draft in drafts]
    batches = defaultdict(list)
    for i, draft in enumerate(drafts):  # step counts within a factor of two share a batch
        batches[slot_count(draft.controls.size), draft.request.steps.bit_length()].append(i)
    latents: dict[int, Floats] = {}
    for batch in batches.values():
        jobs = [starting_job(model, catalog, drafts[i], prompts[i], settings[i]) for i in batch]
        latents |= zip(batch, denoiser.sample(jobs), strict=True)
    return [
        _scored(model, catalog, draft, prompts[i], settings[i], latents[i][: draft.controls.size])
        for i, draft in enumerate(drafts)
    ]


def starting_job(model: Model, catalog: Catalog, draft: Draft, prompt: Prompt, setting: Steering) -> Job:
    layout, included = model.space.layout, draft.controls.included
    start = setting.starting_noise(draft.rng, slot_count(draft.controls.size), layout.latent_dim)
    if len(included):
        to_unit_variance = layout.latent_dim**0.5
        start[: len(included)] = catalog.keys(included)[:, layout.latent] * to_unit_variance
    return prompt.job(start, len(included))


def _scored(
    model: Model, catalog: Catalog, draft: Draft, prompt: Prompt, setting: Steering, latents: Floats
) -> Candidates:
    layout, found, controls = model.space.layout, draft.shortlist, draft.controls
    rows, keys, suitable = found.rows, found.keys, found.suitable
    slots = setting.latent * unit(latents)
    # A co-occurrence model knows its items by id, and their names may say nothing of a prompt.
    knows_items = model.manifest.items == "cooccurrence"
    trusted = bool(draft.text) and (knows_items or not found.focused)
    shared = learned_query(layout, setting, prompt.cues) if trusted else layout.query()
    if len(given := np.concatenate([controls.given, found.likened])):
        shared[layout.latent] += INCLUDED * catalog.keys(given)[:, layout.latent].mean(0)
    bonus = (RELEVANCE_IF_FOCUSED if found.focused else RELEVANCE) * found.relevance

    if knows_items and not found.named:
        rows, keys = nearest(catalog, shared[None], OWN_CANDIDATES + 2 * controls.free, controls.eligible)
        suitable, bonus = np.ones(len(rows), np.bool_), np.zeros(len(rows), np.float32)
    own = keys[:, layout.latent]
    scores = slots[len(controls.included) :] @ own.T + keys @ shared + bonus
    spread = Spread(setting.spread, setting.alike, own, catalog.keys(controls.included)[:, layout.latent])
    # The reply scores an item against the centroid of the slots' queries.
    shared[layout.latent] += slots.mean(0)
    return Candidates(rows, keys, scores, suitable, shared, bonus, None if found.focused else spread)
