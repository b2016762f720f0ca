"""Mixed requests, swaps and edits for a long time, to show any leak."""

import secrets
import time
from collections.abc import Iterator
from itertools import chain, cycle
from statistics import median

from loadtest import traffic
from loadtest.resilience import rig
from loadtest.resilience.rig import MB, Finding
from loadtest.server import serve
from loadtest.synthetic import build_synthetic

PARTS = 10  # the run is cut into this many


def run(seconds: float, rate: int) -> Iterator[Finding]:
    kinds = [traffic.bodies(seed) for seed in range(16)] + [
        traffic.bodies(16, size=30),
        traffic.bodies(17, filter={"price": {"max": 40}}),
        traffic.bodies(18, max_per={"brand": 1}),
        traffic.bodies(19, exclude=[f"synthetic-0-{rig.ITEMS}-{n}" for n in range(1000)]),
    ]
    requests, token = chain.from_iterable(zip(*kinds, strict=False)), secrets.token_hex()
    space, titles = rig.starter_space(), traffic.prompts()
    with rig.scratch_store() as store:
        versions = cycle([build_synthetic(store, space, rig.ITEMS, seed=seed).version for seed in range(3)])
        with serve("--store", store.location, env={"DMSG_ADMIN_TOKEN": token}) as server:
            rig.fill_caches(server, requests)
            memory: list[list[int]] = [[] for _ in range(PARTS)]
            with rig.steady_load(server, requests, rate) as load:
                for readings in memory:
                    end = time.monotonic() + seconds / PARTS
                    while time.monotonic() < end:
                        rig.activate(server, store, next(versions))
                        edit = {"upsert": [{"id": "new", "title": next(titles)}]}
                        admin = {"Authorization": f"Bearer {token}"}
                        server.http.patch("/catalog/items", json=edit, headers=admin).raise_for_status()
                        time.sleep(1)
                        readings.append(server.memory())
            samples, medians = load.result(), [median(readings) for readings in memory]
            rounds, lasted = sum(map(len, memory)), samples.scheduled[-1] - samples.scheduled[0]
            yield Finding(
                "soak", f"{lasted:.0f} s, {rate} requests a second, {rounds} swaps and as many edits"
            )
            yield rig.all_answered(samples)
            yield Finding("latency", f"P50 {samples.ms(50):.1f} ms, P99 {samples.ms(99):.1f} ms")
            yield Finding("MB in each tenth of the run", " ".join(f"{each / MB:.0f}" for each in medians))
            yield rig.memory_held(medians[0], medians[-1])
            yield rig.peak_memory(server)
