"""The items that a model expects for a prompt and some given items, and a sampler's job over them."""

from dataclasses import dataclass

import numpy as np

from dmsg.inference.fast.memory import Memory
from dmsg.inference.fast.sampler import CODE_DIM, FIXED_DIM, LEAST_LOGIT, VIEWS, Job, schedule
from dmsg.inference.fast.tuning import Tuning
from dmsg_catalog.catalog import NO_ROWS, Catalog
from dmsg_catalog.nearest import nearest
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats, KeyLayout, Mask, Rows, unit

SHARPNESS = 8  # a logit is this many times the inner product of a key and a query
CANDIDATES, PER_SLOT = 96, 2  # in a shortlist, or more for a long slate
MOST_PARTNERS = 32  # that join it


@dataclass(frozen=True)
class Expectation:
    """What the network makes of a prompt and the given items, before any slot is sampled."""

    state: Floats  # (1, hidden)
    query: Floats  # (key width,)
    given: Floats  # (given items, key width)


@dataclass(frozen=True)
class Proposal:
    rows: Rows
    keys: Floats
    logits: Floats
    marks: tuple[Floats, Floats] | None = None  # of these and of the given items, where latents will not do

    def part(self, mask: Mask) -> Proposal:
        marks = self.marks and (self.marks[0][mask], self.marks[1])
        return Proposal(self.rows[mask], self.keys[mask], self.logits[mask], marks)


def fixed_part(layout: KeyLayout, keys: Floats) -> Floats:
    return unit(keys[:, : min(FIXED_DIM, layout.latent_dim)])


def propose(
    catalog: Catalog,
    layout: KeyLayout,
    memory: Memory,
    tuning: Tuning,
    expected: Expectation,
    given: Rows,
    eligible: Eligible,
    slots: int,
) -> Proposal:
    """In the catalog that the model knows: the network's best items, and the given ones' partners."""
    rows, keys = nearest(catalog, expected.query[None], max(CANDIDATES, PER_SLOT * slots), eligible)
    partners, strengths = _partners(catalog, memory, given if tuning.partners else NO_ROWS, eligible)
    if len(partners):
        more = partners[~np.isin(partners, rows)]
        rows, keys = np.concatenate([rows, more]), np.concatenate([keys, catalog.keys(more)])
    if not len(rows):
        return Proposal(rows, keys, np.empty(0, np.float32))
    logits = SHARPNESS * (keys @ expected.query)
    chances = np.exp(logits - logits.max())
    chances /= chances.sum()
    if len(partners):
        chances *= 1 - tuning.partners
        chances += tuning.partners * ((rows[:, None] == partners) @ (strengths / strengths.sum()))
        logits = np.log(chances + np.float32(1e-30))
    if tuning.centre:
        fixed = fixed_part(layout, keys)
        logits += tuning.centre * (fixed @ unit(chances @ fixed))
    return Proposal(rows, keys, logits)


def _partners(catalog: Catalog, memory: Memory, given: Rows, eligible: Eligible) -> tuple[Rows, Floats]:
    if not len(given):
        return NO_ROWS, np.empty(0, np.float32)
    ids, strengths = memory.partners_of(catalog.id_hashes(given))
    rows = catalog.rows_of(ids)
    usable = np.flatnonzero((rows >= 0) & eligible[np.maximum(rows, 0)])
    best = usable[np.argsort(-strengths[usable], kind="stable")[:MOST_PARTNERS]]
    return rows[best], strengths[best]


def make_job(
    layout: KeyLayout,
    expected: Expectation,
    proposal: Proposal,
    tuning: Tuning,
    freshness: float,
    rng: np.random.Generator,
    slots: int,
    steps: int,
) -> Job:
    keys, given = proposal.keys, expected.given
    sharpness = 1 / tuning.temperature_at(freshness, given=bool(len(given)))
    marks, given_marks = proposal.marks or (fixed_part(layout, keys), fixed_part(layout, given))
    nearest_given = np.zeros((VIEWS + 1, len(keys)), np.float32)
    if len(given):
        views = [(fixed_part(layout, given), fixed_part(layout, keys))]
        views += [(given[:, part], keys[:, part]) for part in (layout.latent, layout.text)]
        for cosines, (theirs, ours) in zip(nearest_given, [*views, (given_marks, marks)], strict=True):
            (theirs @ ours.T).max(0, initial=0, out=cosines)
    noise = rng.standard_normal((slots, 1, CODE_DIM), np.float32)
    stride, levels = schedule(steps, slots)
    logits = sharpness * (proposal.logits - proposal.logits.max())
    return Job(
        keys=keys,
        marks=marks,
        base=np.maximum(logits, LEAST_LOGIT, dtype=np.float32)[None],
        state=expected.state,
        start=SHARPNESS * expected.query[None, layout.latent],
        total=given[:, layout.latent].sum(0, keepdims=True),
        nearest=nearest_given,
        pull=np.full((1, 1), sharpness * tuning.pull, np.float32),
        apart=np.full((1, 1), sharpness * tuning.apart, np.float32),
        spread=np.full((1, 1), sharpness * tuning.spread, np.float32),
        stride=stride,
        levels=levels,
        noise=noise if freshness else np.zeros_like(noise),
    )
