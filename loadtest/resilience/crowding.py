"""Default requests beside eight clients that ask, without pause, for the costliest slates of one kind."""

import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dmsg_catalog.reading import Columns, items_from_records
from loadtest import traffic
from loadtest.resilience import rig
from loadtest.resilience.rig import Finding
from loadtest.server import serve

ITEMS, BRANDS, COLOURS, TAGS = 10_000, 110, 110, 200  # so a slate of 100 under three caps barely exists
CLIENTS = 8
MAX_LATENCY_MS = 300
CAPS = {"brand": 1, "colour": 1, "tags": 1}
COSTLY: dict[str, dict[str, Any]] = {
    "100 items under three caps": {"size": 100, "max_per": CAPS, "fill": True},
    "the same at 1 step": {"size": 100, "max_per": CAPS, "fill": True, "steps": 1},
    "8 items under three caps and a budget": {"size": 8, "max_per": CAPS, "budget": 20, "steps": 1},
    "100 items at 1,000 steps": {"size": 100, "steps": 1_000, "fill": True},
    "10,000 excluded ids": {"exclude": [str(number) for number in range(1, ITEMS)]},
}


def run(seconds: float) -> Iterator[Finding]:
    rng, titles = random.Random(0), traffic.prompts(seed=1)
    records = [
        {
            "id": str(number),
            "title": next(titles),
            "price": rng.randint(1, 100),
            "brand": f"Brand {rng.randrange(BRANDS)}",
            "colour": f"Colour {rng.randrange(COLOURS)}",
            "tags": [f"tag {tag}" for tag in rng.sample(range(TAGS), 3)],
        }
        for number in range(ITEMS)
    ]
    with rig.scratch_store() as store, ThreadPoolExecutor(1) as pool:
        store.build(items_from_records(records, Columns(keep=tuple(CAPS)))[0], rig.starter_space())
        with serve("--store", store.location) as server:
            requests = traffic.bodies()
            alone = traffic.send(server.url, requests, seconds=seconds, connections=1)
            yield Finding("alone", f"P50 {alone.ms(50):.1f} ms")
            for name, fields in COSTLY.items():
                stop, bodies = threading.Event(), traffic.bodies(seed=2, **fields)
                crowd = pool.submit(
                    traffic.send, server.url, bodies, seconds=2 * seconds, connections=CLIENTS, stop=stop
                )
                beside = traffic.send(server.url, requests, seconds=seconds, rate=50)
                stop.set()
                theirs = crowd.result()
                figure = (
                    f"P50 {beside.ms(50):.1f} ms, most {beside.ms(100):.0f} ms, {beside.statuses()}; "
                    f"theirs P50 {theirs.ms(50):.0f} ms, {theirs.statuses()}"
                )
                answered = set(beside.statuses()) == {200} and 200 in theirs.statuses()
                met = answered and beside.ms(100) <= MAX_LATENCY_MS
                yield Finding(f"beside {name}", figure, f"{MAX_LATENCY_MS} ms", met)
