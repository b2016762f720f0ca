"""Prompt in, slate out. HTTP, the command line, Python and evaluation all call `generate`."""

import secrets
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from time import perf_counter

import numpy as np

from dmsg.errors import DmsgError
from dmsg.inference.freshness import Steering, slot_count
from dmsg.inference.model import Model, Prompt
from dmsg.inference.request import Order, Slate, SlateItem, SlateRequest
from dmsg.inference.runtime.sampler import Job
from dmsg.inference.steering import catalog_query, learned_query
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.rounding.assign import round_slate
from dmsg_catalog.rounding.controls import Controls, resolve
from dmsg_catalog.space import Floats, Rows, unit


@dataclass(frozen=True)
class Draft:
    """A request that is checked and encoded, and waits to be sampled."""

    size: int
    seed: int
    order: Order
    setting: Steering
    controls: Controls
    prompt: Prompt
    job: Job
    rng: np.random.Generator
    encode_seconds: float


def generate(model: Model, catalog: Catalog, requests: Sequence[SlateRequest]) -> list[Slate | Exception]:
    """A slate, or its own error, for each request. No slate depends on the other requests."""
    results: dict[int, Slate | Exception] = {}
    batches: dict[tuple[int, int], dict[int, Draft]] = defaultdict(dict)
    for i, request in enumerate(requests):
        try:
            draft = encode(model, catalog, request)
        except DmsgError as error:
            results[i] = error
        else:  # step counts within a factor of two share a batch
            batches[slot_count(draft.size), request.steps.bit_length()][i] = draft
    for drafts in batches.values():
        started = perf_counter()
        sampled = model.sample([draft.job for draft in drafts.values()])
        seconds = perf_counter() - started
        for (i, draft), latents in zip(drafts.items(), sampled, strict=True):
            try:
                results[i] = round_and_order(model, catalog, draft, latents[: draft.size], seconds)
            except DmsgError as error:
                results[i] = error
    return [results[i] for i in range(len(requests))]


def generate_one(model: Model, catalog: Catalog, request: SlateRequest) -> Slate:
    return _raised(generate(model, catalog, [request])[0])


def generate_all(model: Model, catalog: Catalog, requests: Iterable[SlateRequest]) -> Iterator[Slate]:
    """Slates in order, for any number of requests: in batches, and on every sampler."""
    waiting = iter(requests)
    running: deque[Future[list[Slate | Exception]]] = deque()
    with ThreadPoolExecutor(model.samplers, "dmsg-bulk") as threads:
        while (batch := list(islice(waiting, model.max_batch))) or running:
            if batch:
                running.append(threads.submit(generate, model, catalog, batch))
            if not batch or len(running) > 2 * model.samplers:
                yield from map(_raised, running.popleft().result())


def _raised(result: Slate | Exception) -> Slate:
    if isinstance(result, Exception):
        raise result
    return result


def encode(model: Model, catalog: Catalog, request: SlateRequest) -> Draft:
    started = perf_counter()
    size = slate_size(model, request)
    controls = resolve(
        catalog,
        size,
        exclude=request.exclude,
        include=request.include,
        filter=request.filter,
        max_per=request.max_per,
    )
    seed = secrets.randbits(32) if request.seed is None else request.seed
    rng = np.random.default_rng(seed)
    setting = model.manifest.settings.at(model.freshness if request.freshness is None else request.freshness)
    prompt = model.prepare(request.prompt, request.steps, cache=True)
    latent_dim = model.space.latent_dim
    start = setting.starting_noise(rng, slot_count(size), latent_dim)
    if given := len(controls.included):
        start[:given] = catalog.keys(controls.included)[:, :latent_dim] * latent_dim**0.5  # unit variance
    job = prompt.job(start, given)
    return Draft(size, seed, request.order, setting, controls, prompt, job, rng, perf_counter() - started)


def round_and_order(
    model: Model, catalog: Catalog, draft: Draft, latents: Floats, sample_seconds: float
) -> Slate:
    started = perf_counter()
    prompt, setting, controls = draft.prompt, draft.setting, draft.controls
    shared = learned_query(setting, prompt.cues) + catalog_query(prompt.cues, catalog, controls)
    slots = setting.latent * unit(latents)
    rounded, _ = round_slate(catalog, slots[len(controls.included) :], shared, controls, setting.penalty)
    rows = np.concatenate([controls.included, rounded])
    # An item's score is against the centroid of the slots' queries.
    keys = catalog.keys(rows)
    scores = keys[:, : latents.shape[1]] @ slots.mean(0) + keys @ shared
    places = ordered(scores, draft.order, draft.rng)
    items = [
        SlateItem(id, title, round(score, 4), attributes)
        for (id, title, attributes), score in zip(
            catalog.records(rows[places]), scores[places].tolist(), strict=True
        )
    ]
    timings = {"encode": draft.encode_seconds, "sample": sample_seconds, "round": perf_counter() - started}
    return Slate(items, draft.seed, model.version, catalog.version, prompt.truncated, _timings=timings)


def ordered(scores: Floats, order: Order, rng: np.random.Generator) -> Rows:
    """The paper's Table 2."""
    if order == "centroid":
        return np.argsort(-scores, kind="stable")
    return rng.permutation(len(scores)) if order == "shuffle" else np.arange(len(scores))


def slate_size(model: Model, request: SlateRequest) -> int:
    return model.length if request.size is None else request.size


def work(model: Model, request: SlateRequest) -> int:
    """A request's relative cost."""
    return slot_count(slate_size(model, request)) * request.steps


def warm_up(model: Model, catalog: Catalog) -> None:
    """Run a request through this thread and this catalog, so that no caller is the first."""
    generate_one(model, catalog, SlateRequest(prompt="warm up", exclude=["no such id"]))
