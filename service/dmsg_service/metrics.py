"""Prometheus metrics, and latency percentiles over the last minute. No label is a client's text."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

STAGES = ("queue", "encode", "sample", "round")
WINDOW = 60  # seconds
PERCENTILES = (50, 95, 99)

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

    def count(self) -> int:
        return int((self._when > self._clock() - WINDOW).sum())

    def percentile(self, percent: int) -> float:
        """In seconds; NaN when idle."""
        recent = self._seconds[self._when > self._clock() - WINDOW]
        return float(np.percentile(recent, percent)) if len(recent) else float("nan")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter = partial(Counter, namespace="dmsg", registry=registry)
        gauge = partial(Gauge, namespace="dmsg", registry=registry)
        histogram = partial(Histogram, namespace="dmsg", registry=registry)
        info = partial(Info, namespace="dmsg", registry=registry)

        self.requests = counter("requests", "HTTP requests.", ["route", "status"])
        self.refusals = counter("refusals", "Slate requests that got no slate, through no fault.", ["reason"])
        self.batch_size = histogram("batch_size", "Requests in a batch.", buckets=(1, 2, 4, 8, 16, 32, 64))
        self.batch_failures = counter("batch_failures", "Batches that raised an error.")
        self.queue_depth = gauge("queue_depth", "Requests waiting for a sampler.")
        self.samplers = gauge("samplers", "Sampler threads.")
        self.samplers_healthy = gauge("samplers_healthy", "Sampler threads that are neither dead nor stuck.")
        self.model = info("model", "The model being served.")
        self.catalog = info("catalog", "The catalog version being served.")
        self.catalog_items = gauge("catalog_items", "Items in the catalog being served.")
        self.swaps = counter("catalog_swaps", "Catalog versions taken up or refused.", ["result"])
        self.catalog_stale = gauge("catalog_stale", "1 while the store's active version stands refused.")
        self.store_up = gauge("store_up", "0 while the catalog store cannot be read.")

        self.recent = RecentLatency()
        recent = gauge("recent_latency_seconds", "Latency of the last minute's slates.", ["quantile"])
        for percent in PERCENTILES:
            recent.labels(percent / 100).set_function(partial(self.recent.percentile, percent))
        edges = [ms / 1000 for ms in REQUEST_MS + SLOW_MS]
        self._latency = histogram("request_duration_seconds", "Latency of answered slates.", buckets=edges)
        edges = [ms / 1000 for ms in STAGE_MS + SLOW_MS]
        stages = histogram(
            "stage_duration_seconds", "A slate's time in each stage.", ["stage"], buckets=edges
        )
        self._stages = {stage: stages.labels(stage) for stage in STAGES}

        # A series that is born at 1 shows no increase, so an alert would miss its first event.
        for reason in ("overloaded", "deadline", "client_left"):
            self.refusals.labels(reason)
        for result in ("ok", "refused"):
            self.swaps.labels(result)
        for status in (200, 429, 500, 503):
            self.requests.labels("/slate", status)

    def answered(self, seconds: dict[str, float]) -> None:
        """Record one slate's stages and its total."""
        for stage, histogram in self._stages.items():
            histogram.observe(seconds[stage])
        self._latency.observe(seconds["total"])
        self.recent.add(seconds["total"])
