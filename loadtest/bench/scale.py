"""Large synthetic catalogs: latency, recall and memory, and how the cost of a build grows."""

import logging
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, repeat
from statistics import mean
from typing import Any

import numpy as np

from dmsg.api import DMSG, load
from dmsg.inference.fast.denoiser import FastDenoiser
from dmsg.inference.model import Model
from dmsg_catalog.index.fitting import FOUND, WANTED, share_found, top_scores
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.items.records import CHUNK
from dmsg_catalog.nearest import nearest
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats
from dmsg_catalog.store.versions import Store
from loadtest import shoppers
from loadtest.bench.catalogs import kept_store
from loadtest.bench.clients import ask_for_kits, closed_loop
from loadtest.bench.report import Cell, Ratio, Report, Table
from loadtest.resilience.rig import ITEMS, MB, peak_megabytes, starter_space
from loadtest.server import serve
from loadtest.synthetic import build_synthetic, invented

PROMPTS = 100
CHEAP, BRAND = 20, invented(1)  # the limits under which recall is measured too
ROUNDS = 5  # the two services take turns, so that both see the same machine
SLOWDOWN = 1.5  # the most by which the large catalog's P99 may exceed the small one's
GROWTH = 1.25  # the most by which an item may cost more to build in the larger catalog
LOADS: dict[str, dict[str, Any]] = {
    "Shoppers' prompts": {},
    "With a filter and a cap": {"filter": {"size": "M"}, "max_per": {"brand": 1}},
}

log = logging.getLogger("dmsg.bench")


def run(items: int, seconds: float) -> Report:
    small, large = kept_store(ITEMS), kept_store(items)
    rows: list[list[Cell]] = []
    ratios = []
    with serve("--store", small.location) as base, serve("--store", large.location) as big:
        ask_for_kits(base)
        ask_for_kits(big)
        for seed, (name, fields) in enumerate(LOADS.items()):
            log.info("timing: %s", name)
            turns = [(server, shoppers.bodies(seed, **fields), list[float]()) for server in (base, big)]
            for _ in range(ROUNDS):
                for server, bodies, latencies in turns:
                    latencies.extend(1000 * closed_loop(server, bodies, seconds / ROUNDS).latency)
            (low_50, low_99), (high_50, high_99) = (
                np.percentile(turn[2], [50, 99]).tolist() for turn in turns
            )
            rows.append([name, low_50, low_99, high_50, high_99])
            ratios.append(
                Ratio(
                    f"{name}: P99 at {items:,} items over that at {ITEMS:,}", high_99 / low_99, most=SLOWDOWN
                )
            )
        memory = big.memory() // MB
    header = [name for count in (ITEMS, items) for name in (f"{count:,} items: P50, ms", "P99, ms")]
    figures: list[tuple[Cell, ...]] = [
        (name, f"{share:.1%}") for name, share in recall(load(store=large.location, device="cpu"))
    ]
    figures.append(("The service's resident memory", f"{memory:,} MB"))
    tables = [
        Table("Whole HTTP requests, with one client:", ["Requests", *header], rows),
        Table(f"At {items:,} items:", ("Measure", "Figure"), figures),
    ]
    return Report(("onnxruntime", "faiss-cpu"), tables, ratios)


def recall(loaded: DMSG) -> Iterator[tuple[str, float]]:
    """The share of a query's true best eligible items that the index finds."""
    log.info("scoring every key")
    catalog, (by_text, by_model) = loaded.catalog, _queries(loaded.model)
    on_sale = Eligible(catalog)
    cheap = on_sale.meeting([Condition("price", high=CHEAP)])
    branded = on_sale.only(
        np.flatnonzero(catalog.matching(frozenset([Condition("brand", frozenset([BRAND]))])))
    )
    cases = {
        "by the prompt's text": (by_text, on_sale),
        "by the model's query": (by_model, on_sale),
        f"among the {cheap.mask.mean():.0%} under a price": (by_text, cheap),
        f"among the {branded.mask.mean():.1%} of one brand": (by_text, branded),
    }
    tops = dict.fromkeys(cases, np.full((PROMPTS, WANTED), -np.inf, np.float32))
    for start in range(0, len(catalog), CHUNK):
        keys = catalog.segments[0].keys[start : start + CHUNK]
        for name, (queries, eligible) in cases.items():
            tops[name] = top_scores(tops[name], queries @ keys[eligible.mask[start : start + CHUNK]].T)
    for name, (queries, eligible) in cases.items():
        scores = (nearest(catalog, query[None], FOUND, eligible)[1] @ query for query in queries)
        yield f"Recall of the best {WANTED}, {name}", mean(map(share_found, scores, tops[name], strict=True))


def _queries(model: Model) -> tuple[Floats, Floats]:
    """The search asks by text alone. In the catalog that it was trained on, a model asks by whole keys."""
    denoiser = model.denoiser
    assert isinstance(denoiser, FastDenoiser)
    layout, texts = model.space.layout, list(islice(shoppers.prompts(), PROMPTS))
    vectors, none_given = model.embed_texts(texts), np.empty((0, layout.width), np.float32)
    expected = map(
        denoiser.expect, vectors, (denoiser.memory.read(text)[0] for text in texts), repeat(none_given)
    )
    return np.array([layout.query(text=vector) for vector in vectors]), np.array([e.query for e in expected])


def builds(counts: tuple[int, int]) -> Report:
    """Each in a process of its own, for a true peak. The time includes drawing keys, not embedding text."""
    costs = []
    for count in counts:
        log.info("building %s items", f"{count:,}")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            costs.append(pool.submit(_build, count).result())
    more = counts[1] / counts[0]
    ratios = [
        Ratio(f"{name}, for {more:g} times the items", large / small, most=GROWTH * more)
        for name, small, large in zip(("Time", "Memory"), *costs, strict=True)
    ]
    rows = [(count, *cost) for count, cost in zip(counts, costs, strict=True)]
    table = Table("Builds, without embedding:", ("Products", "Time, s", "Peak memory, MB"), rows)
    return Report(("faiss-cpu", "bm25s"), [table], ratios)


def _build(count: int) -> tuple[float, float]:
    space, started = starter_space(), time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="dmsg-scale-") as folder:
        build_synthetic(Store(folder), space, count, variants=True)
        return time.perf_counter() - started, peak_megabytes(os.getpid())
