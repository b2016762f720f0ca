"""Which items the default denoiser chooses among, and who ranks them first: the model, or the search.

At home, in the catalog that it was trained on, a model leads on any prompt that it can speak to. Abroad it
knows only what kinds of thing go together, so it leads on kits and complements, and the search on all else.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from dmsg.inference.batch import Batch
from dmsg.inference.draft import Candidates, Draft
from dmsg.inference.fast.abroad.kits import propose_abroad
from dmsg.inference.fast.abroad.stock import Stock
from dmsg.inference.fast.denoiser import FastDenoiser
from dmsg.inference.fast.proposal import SHARPNESS, Expectation, Proposal, make_job, propose
from dmsg.inference.fast.sampler import CANDIDATE_COUNTS, Job
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.items import look_up
from dmsg.inference.model import Model
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.segment import Segment
from dmsg_catalog.space import Floats, KeyLayout, Mask

HOME_SAMPLE, HOME_SHARE = 200, 0.25  # a catalog is home if training saw this share of a sample of its items
FAMILIAR = 0.5  # the share of a prompt's words that training must have seen
# The search's relevance is the logit. Among things of one kind the network only holds back near copies.
ONE_KIND = Tuning(temperature=0.07, pull=0, apart=0.003)
ANY_KIND = Tuning(temperature=0.05, pull=0.005, apart=0.02)

_homes: WeakKeyDictionary[Segment, WeakKeyDictionary[FastDenoiser, bool]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Plan:
    expected: Expectation
    proposal: Proposal
    suitable: Mask
    tuning: Tuning
    scores: Floats  # that the reply gives


def score_slots(
    model: Model, denoiser: FastDenoiser, catalog: Catalog, batch: Batch, drafts: Mapping[int, Draft]
) -> dict[int, Candidates]:
    plans = batch.each(partial(_plan, model, denoiser, catalog), drafts)
    set_out = batch.each(partial(_set_out, model.space.layout), plans, drafts)
    waiting = [(candidates, sampled, job) for candidates, sampled, job in set_out.values() if job]
    results = denoiser.sample([job for _, _, job in waiting])
    for (candidates, sampled, _), result in zip(waiting, results, strict=True):
        candidates.scores[: len(result), sampled] = result
    return {place: candidates for place, (candidates, _, _) in set_out.items()}


def warm(model: Model, denoiser: FastDenoiser, catalog: Catalog) -> None:
    if denoiser.kinds and not _is_home(denoiser, catalog):
        Stock(model, denoiser.kinds, catalog).warm()


def _set_out(layout: KeyLayout, plan: Plan, draft: Draft) -> tuple[Candidates, Mask, Job | None]:
    """The candidates, scored by their logits for now; which of them to sample among; and that job."""
    proposal, free, logits = plan.proposal, draft.controls.free, plan.proposal.logits
    sampled = plan.suitable & ~draft.shortlist.rules_out(proposal.keys)
    if np.count_nonzero(sampled) > CANDIDATE_COUNTS[-1]:
        sampled[np.argsort(np.where(sampled, -logits, np.inf), kind="stable")[CANDIDATE_COUNTS[-1] :]] = False
    scores = np.empty((free, len(logits)), np.float32)
    temperature = plan.tuning.temperature_at(draft.freshness, given=bool(len(plan.expected.given)))
    scores[:] = (logits - logits.max(initial=-np.inf)) / temperature
    typical = layout.query(text=draft.encoded.vector)
    bonus = plan.scores - proposal.keys @ typical
    candidates = Candidates(proposal.rows, proposal.keys, scores, plan.suitable, typical, bonus)
    if not (slots := min(free, int(np.count_nonzero(sampled)))):
        return candidates, sampled, None
    offered, steps = proposal if sampled.all() else proposal.part(sampled), draft.request.steps
    job = make_job(layout, plan.expected, offered, plan.tuning, draft.freshness, draft.rng, slots, steps)
    return candidates, sampled, job


def _plan(model: Model, denoiser: FastDenoiser, catalog: Catalog, draft: Draft) -> Plan:
    found, controls, memory = draft.shortlist, draft.controls, denoiser.memory
    words, known_words = memory.read(draft.text)
    has_prompts, at_home = bool(len(memory.words)), _is_home(denoiser, catalog)
    expect = partial(denoiser.expect, draft.encoded.vector * bool(draft.text and has_prompts), words)
    is_open = not (found.focused or len(found.likened))

    if at_home and _leads_at_home(draft, known_words, has_prompts):
        expected, tuning = expect(catalog.keys(controls.given)), denoiser.tuning
        proposal = propose(
            catalog,
            model.space.layout,
            memory,
            tuning,
            expected,
            controls.given,
            controls.eligible,
            controls.free,
        )
        return _led_by_model(expected, proposal, tuning)
    if is_open and not at_home and (has_prompts if draft.text else len(controls.given)) and denoiser.kinds:
        stock = Stock(model, denoiser.kinds, catalog)
        if abroad := propose_abroad(stock, model.space.layout, catalog, draft, expect):
            plan = _led_by_model(*abroad)  # of the things that belong, those that the prompt names come first
            cosines = plan.proposal.keys[:, model.space.layout.text] @ draft.encoded.vector
            return replace(plan, scores=plan.scores / 2 + cosines) if draft.text else plan
    proposal, tuning = Proposal(found.rows, found.keys, found.relevance), ANY_KIND if is_open else ONE_KIND
    return Plan(expect(catalog.keys(controls.given)), proposal, found.suitable, tuning, found.relevance)


def _led_by_model(expected: Expectation, proposal: Proposal, tuning: Tuning) -> Plan:
    """All that it proposes suits. The likeliest item scores 1."""
    scores = 1 + (proposal.logits - proposal.logits.max(initial=-np.inf)) / SHARPNESS
    return Plan(expected, proposal, np.ones(len(scores), np.bool_), tuning, scores)


def _leads_at_home(draft: Draft, known_words: float, has_prompts: bool) -> bool:
    found = draft.shortlist
    if len(found.likened):
        return False
    if not draft.text:
        return True
    if found.named:  # unless the name is an everyday word of the training prompts
        return known_words == 1
    return known_words >= FAMILIAR or (has_prompts and bool(found.suitable.any()))


def _is_home(denoiser: FastDenoiser, catalog: Catalog) -> bool:
    built = catalog.segments[0]
    verdicts = _homes.setdefault(built, WeakKeyDictionary())
    if denoiser not in verdicts:
        ids = catalog.id_hashes(np.arange(0, len(built), 1 + len(built) // HOME_SAMPLE))
        _, known = look_up(denoiser.memory.items, ids)
        in_catalog = (
            catalog.rows_of(denoiser.memory.items[:: 1 + len(denoiser.memory.items) // HOME_SAMPLE]) >= 0
        )
        verdicts[denoiser] = bool(max(known.mean(), in_catalog.mean()) >= HOME_SHARE)
    return verdicts[denoiser]
