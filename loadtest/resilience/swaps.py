"""Catalog swaps under steady load. The catalogs are clustered synthetic vectors."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import orjson

from dmsg_catalog.space import ItemSpace
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.resilience import rig
from loadtest.resilience.rig import ITEMS, Finding
from loadtest.server import serve
from loadtest.synthetic import build_synthetic

SETTLE = 0.5  # seconds after a switch that still count as part of it
QUIET = 2.0  # seconds of quiet before each activation


def many(count: int, rate: int) -> Iterator[Finding]:
    """Three good versions with disjoint ids take turns; every fifth swap is to a bad one."""
    space = rig.starter_space()
    with rig.scratch_store() as store:
        seeds = {build_synthetic(store, space, ITEMS, seed=seed).version: seed for seed in range(3)}
        good, bad, first = cycle(seeds), cycle(_bad_versions(store, space)), list(seeds)[-1]
        whole: Counter[bool] = Counter()

        def check(status: int, body: bytes) -> None:
            if status == 200:
                slate = orjson.loads(body)
                prefix = f"synthetic-{seeds.get(slate['catalog'])}-"
                whole[all(item["id"].startswith(prefix) for item in slate["items"])] += 1

        with serve("--store", store.location) as server:
            rig.fill_caches(server, traffic.bodies(1))
            with rig.steady_load(server, traffic.bodies(), rate, check) as load:
                time.sleep(QUIET)
                before = server.memory()
                delays = [
                    rig.activate(server, store, next(bad if swap % 5 == 4 else good), bad=swap % 5 == 4)
                    for swap in range(count)
                ]
                rig.activate(server, store, first)
                time.sleep(1)
                after = server.memory()
            samples = load.result()
            yield Finding(
                "swaps", f"{count}, {count // 5} of them bad; {ITEMS:,} items; {rate} requests a second"
            )
            yield rig.all_answered(samples)
            yield Finding(
                "slates that mix versions", f"{whole[False]} of {whole.total()}", "0", not whole[False]
            )
            yield Finding("slowest switch", f"{max(delays):.2f} s", "2 s", max(delays) <= 2)
            yield Finding("latency", f"P50 {samples.ms(50):.1f} ms, P99 {samples.ms(99):.1f} ms")
            yield rig.memory_held(before, after)
            yield rig.peak_memory(server)


def _bad_versions(store: Store, space: ItemSpace) -> list[str]:
    """Each has its largest file cut short, altered, or deleted."""
    versions = []
    for seed, ending in enumerate((b"", b"damaged!", None), 10):
        before = set(Path(store.location).rglob("*"))
        versions.append(build_synthetic(store, space, ITEMS, seed=seed, activate=False).version)
        largest = max(set(Path(store.location).rglob("*")) - before, key=lambda file: file.stat().st_size)
        if ending is None:
            largest.unlink()
        else:
            largest.write_bytes(largest.read_bytes()[:-8] + ending)
    return versions


def large(items: int, activations: int, rate: int, kept: Path | None) -> Iterator[Finding]:
    """Go from an ordinary version to a prebuilt large one, often, since one switch gives too few samples.

    Quiet stretches on the ordinary version alternate with the activations, so both see the same machine.
    """
    space = rig.starter_space()
    with rig.scratch_store() as scratch:
        store = Store(kept) if kept else scratch
        big = build_synthetic(store, space, items, activate=False).version
        small = build_synthetic(store, space, ITEMS).version
        quiet, busy, delays = [], [], []
        with serve("--store", store.location) as server:
            with rig.steady_load(server, traffic.bodies(), rate) as load:
                for _ in range(activations):
                    time.sleep(SETTLE + QUIET)
                    start = time.perf_counter()
                    delays.append(rig.activate(server, store, big))
                    time.sleep(SETTLE)
                    quiet.append((start - QUIET, start))
                    busy.append((start, time.perf_counter()))
                    rig.activate(server, store, small)
            samples = load.result()
            calm, during = samples.within(*quiet), samples.within(*busy)
            ratio = during.ms(99) / calm.ms(99)
            yield Finding("activations", f"{activations}, of {items:,} items; {rate} requests a second")
            yield rig.all_answered(samples)
            yield Finding("quiet P99", f"{calm.ms(99):.1f} ms over {len(calm)} requests")
            figure = f"{during.ms(99):.1f} ms over {len(during)} requests, {ratio:.2f} times quiet"
            yield Finding("P99 while activating", figure, "1.5 times", ratio <= 1.5)
            yield Finding("slowest switch", f"{max(delays):.2f} s", "2 s", max(delays) <= 2)
            yield rig.peak_memory(server)
