"""Several times the load that the service can answer. The sender has one core, and the service another."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import psutil

from loadtest import traffic
from loadtest.resilience import rig
from loadtest.resilience.rig import Finding
from loadtest.server import Server, serve_apart
from loadtest.synthetic import build_synthetic

CLIENTS = (4, 16, 64)  # the peak is the best goodput with this many clients, each waiting for its reply
MAX_LATENCY_MS = 2_000


def _measure(server: Server, requests: Iterator[bytes], **load: Any) -> tuple[traffic.Samples, float, float]:
    """The samples, and their slates for each second: of the clock, and of the service's CPU time."""
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    samples = traffic.send(server.url, requests, **load)
    spent = sum(process.cpu_times()[:2]) - before
    return samples, samples.goodput(), samples.statuses().get(200, 0) / spent


def run(seconds: float, times: float) -> Iterator[Finding]:
    with rig.scratch_store() as store:
        build_synthetic(store, rig.starter_space(), rig.ITEMS)
        with serve_apart("--store", store.location) as server, ThreadPoolExecutor(1) as pool:
            requests, brief = traffic.bodies(), seconds / 6
            peak, peak_by_cpu = max(
                _measure(server, requests, seconds=brief, connections=n)[1:] for n in CLIENTS
            )
            yield Finding("peak", f"{peak:.0f} slates a second")
            before = traffic.send(server.url, requests, seconds=brief, rate=peak / 4)

            flood = pool.submit(_measure, server, requests, seconds=seconds, rate=times * peak)
            probes = []
            while not wait([flood], timeout=0.5).done:
                for path in ("/livez", "/readyz"):
                    asked = time.perf_counter()
                    probes.append((server.http.get(path).is_success, time.perf_counter() - asked))
            during, goodput, by_cpu = flood.result()
            after = traffic.send(server.url, requests, seconds=brief, rate=peak / 4)
            yield rig.peak_memory(server)

    statuses, share = during.statuses(), goodput / peak
    yield Finding("offered", f"{len(during) / seconds:.0f} requests a second for {seconds:g} s")
    yield Finding("replies by status", str(statuses), "only 200, 429, 503", set(statuses) <= {200, 429, 503})
    yield Finding("goodput", f"{goodput:.0f} a second, {share:.1%} of peak", "90%", share >= 0.9)
    # Other programs on the service's core disturb this far less.
    yield Finding(
        "slates for each second of the service's CPU time",
        f"{by_cpu:.0f}, {by_cpu / peak_by_cpu:.1%} of peak",
    )
    figure = f"P50 {during.ms(50):.0f} ms, P99 {during.ms(99):.0f} ms, most {during.ms(100):.0f} ms"
    yield Finding("accepted requests", figure, f"{MAX_LATENCY_MS} ms", during.ms(100) <= MAX_LATENCY_MS)
    passed, slowest = sum(ok for ok, _ in probes), max(took for _, took in probes)
    figure = f"{passed} of {len(probes)} passed, the slowest in {slowest * 1000:.0f} ms"
    yield Finding("probes", figure, "all, within 1 s", passed == len(probes) and slowest <= 1)
    figure = f"P50 {after.ms(50):.1f} ms, against {before.ms(50):.1f} ms before; {after.statuses()}"
    recovered = set(after.statuses()) == {200} and after.ms(50) <= 1.25 * before.ms(50)
    yield Finding("straight afterwards, at a quarter of peak", figure, "only 200, 1.25 times", recovered)
