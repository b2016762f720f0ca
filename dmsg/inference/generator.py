"""Prompt in, slate out: read, encode, shortlist, sample, round, order. Every way in calls `generate`."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from time import perf_counter

import numpy as np

from dmsg.inference.batch import Batch
from dmsg.inference.draft import Candidates, Draft, encode_brief, read_request, shortlisted, slate_size
from dmsg.inference.model import Model
from dmsg.inference.paper.freshness import slot_count
from dmsg.inference.request import Order, ShortBecause, Slate, SlateItem, SlateRequest
from dmsg.inference.steering import score_slots, warm_steering
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.rounding.slots import Rounded, round_slots
from dmsg_catalog.space import Floats, Rows
from dmsg_catalog.words.lexicon import spellings_by_shape

SCORE_DIGITS = 4
LIMIT_WORK = 40  # in DDIM steps for each slot: what one cap, or a budget, can add to rounding


def generate(
    model: Model, catalog: Catalog, requests: Sequence[SlateRequest], *, search_only: bool = False
) -> list[Slate | Exception]:
    """A slate, or its own error, for each request. No slate depends on the other requests.

    With `search_only` the shortlist's best items are the slate, and the model lends only its text encoder.
    """
    batch, started = Batch(), perf_counter()
    briefs = batch.each(partial(read_request, model, catalog), dict(enumerate(requests)))
    encoded = batch.each(partial(encode_brief, model), briefs)
    drafts = batch.each(partial(shortlisted, model), encoded, briefs)
    shortlisted_at = perf_counter()
    if search_only:
        scored = batch.each(partial(by_relevance, model), drafts)
    else:
        scored = score_slots(model, catalog, batch, drafts)
    timings = {"encode": shortlisted_at - started, "sample": perf_counter() - shortlisted_at}
    slates = batch.each(partial(round_and_order, model, catalog, timings), scored, drafts)
    return [slates[i] if i in slates else batch.errors[i] for i in range(len(requests))]


def generate_one(
    model: Model, catalog: Catalog, request: SlateRequest, *, search_only: bool = False
) -> Slate:
    return _raised(generate(model, catalog, [request], search_only=search_only)[0])


def generate_all(
    model: Model, catalog: Catalog, requests: Iterable[SlateRequest], *, search_only: bool = False
) -> Iterator[Slate]:
    """Slates in order, for any number of requests: in batches, and on every sampler."""
    waiting = iter(requests)
    running: deque[Future[list[Slate | Exception]]] = deque()
    work_on = partial(generate, model, catalog, search_only=search_only)
    with ThreadPoolExecutor(model.samplers, "dmsg-bulk") as threads:
        while (batch := list(islice(waiting, model.max_batch))) or running:
            if batch:
                running.append(threads.submit(work_on, batch))
            if not batch or len(running) > 2 * model.samplers:
                yield from map(_raised, running.popleft().result())


def _raised(result: Slate | Exception) -> Slate:
    if isinstance(result, Exception):
        raise result
    return result


def by_relevance(model: Model, draft: Draft) -> Candidates:
    found = draft.shortlist
    scores = np.broadcast_to(found.relevance, (draft.controls.free, len(found.rows)))
    typical = model.space.layout.query(text=draft.encoded.vector)
    return Candidates(
        found.rows, found.keys, scores, found.suitable, typical, found.relevance - found.keys @ typical
    )


def round_and_order(
    model: Model, catalog: Catalog, timings: dict[str, float], candidates: Candidates, draft: Draft
) -> Slate:
    started = perf_counter()
    request, controls = draft.request, draft.controls
    pool, rounded = _round(catalog, draft, candidates)
    records = controls.choose(catalog, rounded.rows).records(range(len(rounded.rows)), draft.fields)
    if controls.included_choice is not None:
        records = controls.included_choice.records(range(len(controls.included)), draft.fields) + records
    scores = catalog.keys(np.concatenate([controls.included, rounded.rows])) @ candidates.typical
    bonuses = np.append(candidates.bonus[pool], 0)  # a refill comes after the pool, and has none
    scores[len(controls.included) :] += bonuses.take(np.array(rounded.places, np.int64), mode="clip")
    items = [
        SlateItem(item, title, round(score, SCORE_DIGITS), attributes)
        for (item, title, attributes), score in zip(records, scores.tolist(), strict=True)
    ]
    items = [items[at] for at in ordered(scores, request.order, draft.rng).tolist()]
    short_because = None if len(items) == controls.size else _short_because(draft, candidates, rounded)
    timings = {**timings, "round": perf_counter() - started}
    truncated = draft.encoded.truncated
    return Slate(
        items, draft.seed, model.version, catalog.version, truncated, draft.understood, short_because, timings
    )


def _round(catalog: Catalog, draft: Draft, candidates: Candidates) -> tuple[Rows, Rounded]:
    """Which candidates went into rounding, and what came of it."""
    fill, found = draft.request.fill, draft.shortlist
    allowed = ~found.rules_out(candidates.keys)
    pool = np.flatnonzero(allowed if fill else allowed & candidates.suitable)
    scores, spread = candidates.scores[:, pool], candidates.spread
    if fill and scores.size:
        scores[:, ~candidates.suitable[pool]] -= np.ptp(scores) + 1
    if spread is not None:
        spread = replace(spread, vectors=spread.vectors[pool])
    rounded = round_slots(
        catalog,
        draft.controls,
        candidates.rows[pool],
        scores,
        spread,
        lambda eligible, count: found.more(eligible, count, fill),
        exhaustive=fill,
    )
    return pool, rounded


def _short_because(draft: Draft, candidates: Candidates, rounded: Rounded) -> ShortBecause:
    if rounded.stopped_by is not None:
        return rounded.stopped_by
    none_left_out = candidates.suitable.all() and np.isin(draft.shortlist.rows, candidates.rows).all()
    if draft.request.fill or none_left_out:
        return "few_eligible" if draft.controls.budget is None or len(candidates.rows) else "budget"
    return "few_suit" if len(rounded.rows) else "nothing_suits"


def ordered(scores: Floats, order: Order, rng: np.random.Generator) -> Rows:
    """The paper's Table 2."""
    if order == "centroid":
        return np.argsort(-scores, kind="stable")
    return rng.permutation(len(scores)) if order == "shuffle" else np.arange(len(scores))


def work(model: Model, request: SlateRequest) -> int:
    """A request's relative cost."""
    limits = len(request.max_per) + (request.budget is not None)
    return slot_count(slate_size(model, request)) * (request.steps + LIMIT_WORK * limits)


def warm_up(model: Model, catalog: Catalog) -> None:
    """Embed the catalog's categories, and run a request with a slip in it, so that no caller is the first."""
    for segment in catalog.segments:
        spellings_by_shape(segment.words)
    warm_steering(model, catalog)
    generate_one(model, catalog, SlateRequest(prompt="warm upp nowww", exclude=["no such id"], fill=True))
