"""Prometheus metrics, and latency percentiles over the last minute. No label is a client's text.

What a request counts is kept in plain numbers that only the event loop touches, and is put into Prometheus's
form at a scrape. The client library's locks and linear searches would cost ten times as much.
"""

import collections
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Metric, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from dmsg.inference.request import Slate
from dmsg_service.deployments.deployment import Deployment
from dmsg_service.events.log import EventLog

STAGES = ("queue", "encode", "sample", "round")
WINDOW = 60  # seconds
PERCENTILES = (50, 95, 99)
FILLS = ("full", "short", "empty")
# The label for each error code that is nobody's fault.
REFUSALS = {"overloaded": "overloaded", "deadline_exceeded": "deadline", "client_left": "client_left"}

# Bucket edges in ms, close enough to read P99 from, with one at the paper's target of 150.
REQUEST_MS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100, 125, 150, 200, 250)
SLOW_MS = (350, 500, 750, 1000, 1500, 2500, 5000, 10_000)
STAGE_MS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 25, 50, 100, 250)


class RecentLatency:
    """A ring of the newest samples. Above `capacity` requests a minute, it covers less than the minute."""

    def __init__(self, capacity: int = 2**17, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._when = np.full(capacity, -np.inf)
        self._seconds = np.full(capacity, np.nan)
        self._added = 0

    def add(self, seconds: float) -> None:
        slot = self._added % len(self._when)
        self._when[slot], self._seconds[slot] = self._clock(), seconds
        self._added += 1

    def summary(self) -> tuple[int, list[float]]:
        """The count, and PERCENTILES in seconds: NaN when idle."""
        recent = self._seconds[self._when > self._clock() - WINDOW]
        return len(recent), np.percentile(recent if len(recent) else [np.nan], PERCENTILES).tolist()


class Histogram:
    def __init__(self, edges: Sequence[float]) -> None:
        self._edges, self.counts, self.total = edges, [0] * (len(edges) + 1), 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self._edges, value)] += 1
        self.total += value

    def buckets(self) -> list[tuple[str, float]]:
        return list(zip(map(floatToGoString, (*self._edges, np.inf)), accumulate(self.counts), strict=True))


def _in_seconds(edges_ms: Sequence[float]) -> Histogram:
    return Histogram([ms / 1000 for ms in (*edges_ms, *SLOW_MS)])


class Metrics(Collector):
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter = partial(Counter, namespace="dmsg", registry=registry)
        gauge = partial(Gauge, namespace="dmsg", registry=registry)

        self.batch_failures = counter("batch_failures", "Batches that raised an error.")
        self.queue_depth = gauge("queue_depth", "Requests waiting for a sampler.")
        self.helpers = gauge("helpers", "Helper processes that the cores and the memory allow.")
        self.helpers_ready = gauge("helpers_ready", "Helper processes that have loaded what is being served.")
        self.samplers = gauge("samplers", "Sampler threads.")
        self.samplers_healthy = gauge("samplers_healthy", "Sampler threads that are neither dead nor stuck.")
        self.connections = gauge("connections", "Open connections.")
        self.swaps = counter("catalog_swaps", "Catalog versions taken up or refused.", ["result"])
        self.catalog_stale = gauge("catalog_stale", "1 while the store's active version stands refused.")
        self.store_up = gauge("store_up", "0 while the catalog store cannot be read.")

        # A series that is born at 1 shows no increase, so an alert would miss its first event.
        for result in ("ok", "refused"):
            self.swaps.labels(result)
        self.requests = collections.Counter({("/slate", status): 0 for status in (200, 429, 500, 503)})
        self._refusals = dict.fromkeys(REFUSALS, 0)
        self._slates: collections.Counter[tuple[str, str]] = collections.Counter()  # by arm and fill
        self._latency = collections.defaultdict[str, Histogram](partial(_in_seconds, REQUEST_MS))  # by arm
        self._stages = [_in_seconds(STAGE_MS) for _ in STAGES]
        self.batch_size = Histogram((1, 2, 4, 8, 16, 32, 64))
        self.recent = RecentLatency()

    def watch(self, serving: Callable[[], Deployment], events: EventLog | None) -> None:
        self._serving, self._events = serving, events
        self.registry.register(self)

    def answered(self, arm: str, slate: Slate, stages: Sequence[float], total: float) -> None:
        for histogram, seconds in zip(self._stages, stages, strict=True):
            histogram.observe(seconds)
        self._latency[arm].observe(total)
        self.recent.add(total)
        self._slates[arm, "empty" if not slate.items else "short" if slate.short_because else "full"] += 1

    def failed(self, code: str) -> None:
        """A slate request got an error with this code."""
        if code in self._refusals:
            self._refusals[code] += 1

    def collect(self) -> Iterator[Metric]:
        serving = self._serving()
        for arm in serving.arms:
            self._latency.setdefault(arm.name, _in_seconds(REQUEST_MS))
            self._slates.update({(arm.name, fill): 0 for fill in FILLS})
        yield from self._counts()
        yield from self._timings()
        yield from _deployment(serving)
        yield from _event_log(self._events)

    def _counts(self) -> Iterator[Metric]:
        refusals = {(REFUSALS[code],): count for code, count in self._refusals.items()}
        for name, meaning, labels, counts in (
            ("requests", "HTTP requests.", ["route", "status"], self.requests.items()),
            ("refusals", "Slate requests that got no slate, through no fault.", ["reason"], refusals.items()),
            ("slates", "Slates served: full, short or empty.", ["arm", "fill"], self._slates.items()),
        ):
            family = CounterMetricFamily(f"dmsg_{name}", meaning, labels=labels)
            for values, count in counts:
                family.add_metric([str(value) for value in values], count)
            yield family

    def _timings(self) -> Iterator[Metric]:
        stages = zip(STAGES, self._stages, strict=True)
        for name, meaning, labels, histograms in (
            ("request_duration_seconds", "Latency of answered slates.", ["arm"], self._latency.items()),
            ("stage_duration_seconds", "A slate's time in each stage.", ["stage"], stages),
            ("batch_size", "Requests in a batch.", [], [("", self.batch_size)]),
        ):
            family = HistogramMetricFamily(f"dmsg_{name}", meaning, labels=labels)
            for value, histogram in histograms:
                family.add_metric([value] if labels else [], histogram.buckets(), histogram.total)
            yield family

        answered = self._latency.values()
        recent = SummaryMetricFamily(
            "dmsg_recent_latency_seconds",
            "Latency of answered slates, with quantiles over the last minute.",
            sum(sum(histogram.counts) for histogram in answered),
            sum(histogram.total for histogram in answered),
        )
        for percent, seconds in zip(PERCENTILES, self.recent.summary()[1], strict=True):
            recent.add_sample(recent.name, {"quantile": str(percent / 100)}, seconds)
        yield recent


def _deployment(serving: Deployment) -> Iterator[Metric]:
    model, catalog = serving.model, serving.catalog
    precisions = {"precision": model.precisions["denoiser"], "encoder_precision": model.precisions["encoder"]}
    about = {"version": model.version, "provider": model.provider, **precisions}
    yield InfoMetricFamily("dmsg_model", "The model being served.", about)
    yield InfoMetricFamily("dmsg_catalog", "The catalog version being served.", {"version": catalog.version})
    yield GaugeMetricFamily("dmsg_catalog_items", "Items in the catalog being served.", len(catalog))
    labels = ["experiment", "arm", "model"]
    shares = GaugeMetricFamily("dmsg_arm_share", "Each arm's share of the users.", labels=labels)
    for arm in serving.arms:
        shares.add_metric([serving.experiment or "", arm.name, arm.made_by], arm.share)
    yield shares


def _event_log(log: EventLog | None) -> Iterator[Metric]:
    """All zero while nothing is recorded, so that one dashboard and one set of alerts suit every service."""
    written, dropped, waiting = (log.written, log.dropped, log.waiting) if log else (0, 0, 0)
    yield CounterMetricFamily("dmsg_records_written", "Slates and events written to the log.", written)
    yield CounterMetricFamily(
        "dmsg_records_dropped", "Slates and events that the log had no room for.", dropped
    )
    yield GaugeMetricFamily("dmsg_records_waiting", "Slates and events yet to be written.", waiting)
    yield GaugeMetricFamily(
        "dmsg_records_failing", "1 while the log cannot be written.", bool(log and log.failing)
    )
