"""`python -m loadtest.scale`: build time, recall, latency and memory on large synthetic catalogs."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path

import click
import numpy as np

from dmsg.inference.model import Model, load_model
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.index.fitting import WANTED, share_found, top_scores
from dmsg_catalog.items.records import CHUNK
from dmsg_catalog.nearest import nearest
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.resilience.rig import ITEMS, MB, Finding, peak_megabytes
from loadtest.server import Server, serve
from loadtest.synthetic import build_synthetic

STARTER = Path(str(files("dmsg.starter") / "model"))
PROMPTS = 200
FLAT_BLOCK = 32 * CHUNK  # keys in one flat index: all of them at once would take 5 GB
FLAT_SLATES = 5
ROUNDS = 5  # the two services take turns, so that both see the same machine
FILTERS = {"filter": {"price": {"max": 50}}, "max_per": {"brand": 1}}


def builds(counts: tuple[int, int]) -> Iterator[Finding]:
    """Each in a process of its own, for a true peak. The time includes drawing keys, not embedding text."""
    costs = []
    for count in counts:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak = pool.submit(_build, count).result()
        costs.append((seconds, peak))
        yield Finding(f"build of {count:,} items", f"{seconds:.1f} s, {peak:,.0f} MB at the peak")
    more, (times, memory) = counts[1] / counts[0], np.divide(costs[1], costs[0])
    figure = f"{times:.1f} times the time and {memory:.1f} times the memory"
    yield Finding(
        f"{more:g} times the items", figure, f"{1.25 * more:g} times", max(times, memory) <= 1.25 * more
    )


def _build(count: int) -> tuple[float, float]:
    space = load_model(STARTER, device="cpu").space
    starts: list[float] = []  # of the build itself: the items and topics are ready by its first report
    with tempfile.TemporaryDirectory(prefix="dmsg-scale-") as folder:
        build_synthetic(Store(folder), space, count, progress=lambda *_: starts.append(time.perf_counter()))
        return time.perf_counter() - starts[0], peak_megabytes(os.getpid())


def recall(model: Model, catalog: Catalog) -> Iterator[Finding]:
    """Each query is a real prompt's own key: first its text alone, then all of it."""
    texts, layout = list(islice(traffic.prompts(), PROMPTS)), model.space.layout
    whole = model.space.embed(texts, texts, None)
    queries = np.array([*(layout.query(text=key[layout.text]) for key in whole), *whole])
    top = np.full((len(queries), WANTED), -np.inf, np.float32)
    for start in range(0, len(catalog), CHUNK):
        top = top_scores(top, queries @ catalog.segments[0].keys[start : start + CHUNK].T)
    shares = [
        share_found(nearest(catalog, query[None], 200, None)[1] @ query, wanted)
        for query, wanted in zip(queries, top, strict=True)
    ]
    for name, share in zip(("text", "whole"), np.reshape(shares, (2, -1)).mean(axis=1), strict=True):
        yield Finding(f"recall, {name} queries", f"{share:.1%}", "90%", bool(share >= 0.9))


def service(small: Store, large: Store, seconds: float) -> Iterator[Finding]:
    """One client, and prompts that miss the cache."""
    with serve("--store", small.location) as base, serve("--store", large.location) as big:
        for name, fields in (("default requests", {}), ("with a filter and a cap", FILTERS)):
            turns: list[tuple[Server, Iterator[bytes], list[float]]]
            turns = [(server, traffic.bodies(bool(fields), **fields), []) for server in (base, big)]
            for _ in range(ROUNDS):
                for server, bodies, latencies in turns:
                    samples = traffic.send(server.url, bodies, seconds=seconds / ROUNDS, connections=1)
                    if set(samples.statuses()) != {200}:
                        raise click.ClickException(f"requests failed: {samples.statuses()}\n{server.log()}")
                    latencies.extend(samples.latency * 1000)
            (low_50, low_99), (high_50, high_99) = (np.percentile(turn[2], [50, 99]) for turn in turns)
            figure = (
                f"{high_99:.1f} ms (P50 {high_50:.1f}) against {low_99:.1f} ms (P50 {low_50:.1f}) at "
                f"{ITEMS:,} items, {high_99 / low_99:.2f} times, over {len(turns[1][2]):,} requests"
            )
            target = ("", None) if fields else ("1.5 times", bool(high_99 <= 1.5 * low_99))
            yield Finding(f"HTTP P99, {name}", figure, *target)
        memory = big.memory()
        yield Finding("service memory", f"{memory / MB:,.0f} MB resident", "2 GB", memory < 2e9)


def measure(folder: Path, items: int, seconds: float) -> Iterator[Finding]:
    model = load_model(STARTER, device="cpu")
    small, large = Store(folder / "small"), Store(folder / "large")
    for store, count in ((small, ITEMS), (large, items)):
        start = time.perf_counter()
        info = build_synthetic(store, model.space, count)
        figure = (
            f"{count:,} items, {info.index} index, built or verified in {time.perf_counter() - start:.0f} s"
        )
        yield Finding("clustered synthetic catalog", figure)
    yield from recall(model, large.open(model.space))
    yield from service(small, large, seconds)


@click.command(context_settings={"show_default": True})
@click.option(
    "--store", type=click.Path(file_okay=False, path_type=Path), help="Keep the catalogs here, for reuse."
)
@click.option(
    "--items", default=2_800_000, type=click.IntRange(1_000, 10_000_000), help="In the large catalog."
)
@click.option("--seconds", default=20.0, type=click.FloatRange(1, 600), help="Of each load on each service.")
@click.option("--builds", "counts", type=(int, int), default=(100_000, 1_000_000), help="Two sizes to time.")
@click.option("--no-builds", is_flag=True, help="Leave out the timed builds.")
def main(store: Path | None, items: int, seconds: float, counts: tuple[int, int], no_builds: bool) -> None:
    """Measure DMSG on large clustered synthetic catalogs, and exit with 1 if a figure misses its target."""
    missed = False
    with tempfile.TemporaryDirectory(prefix="dmsg-scale-") as scratch:
        for finding in chain(
            measure(store or Path(scratch), items, seconds), () if no_builds else builds(counts)
        ):
            click.echo(finding)
            missed |= finding.met is False
    sys.exit(missed)


if __name__ == "__main__":
    main()
