"""`dmsg serve` beside LitServe: latency against load, on the same `fast` weights and catalog."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from matplotlib.figure import Figure

from dmsg.errors import DmsgError
from dmsg.inference.model import load_model
from dmsg.inference.runtime.cores import usable_cores
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.bench.report import Ratio, Report, Table
from loadtest.bench.runtimes import eager_median
from loadtest.bench.weights import Weights
from loadtest.resilience.rig import ITEMS
from loadtest.server import Server, free_port, running, serve
from loadtest.synthetic import build_synthetic

SLACK = 5  # the P99 may be this many times an idle median
LOADS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # shares of a server's saturated throughput
SATURATING = 16  # connections for each core

log = logging.getLogger("dmsg.bench")


@dataclass(frozen=True)
class Tuning:
    """LitServe's settings."""

    workers: int
    batch: int
    wait_ms: int
    fast_queue: bool
    int8_encoder: bool = False  # DMSG's own, in place of the plain float export

    def __str__(self) -> str:
        queue = ", fast queue" * self.fast_queue
        name = "LitServe" + " with DMSG's int8 encoder" * self.int8_encoder
        return f"{name} (workers {self.workers}, batch {self.batch}, wait {self.wait_ms} ms{queue})"


@dataclass(frozen=True)
class Curve:
    name: str
    idle: traffic.Samples  # one client
    saturated: float  # requests a second
    loaded: list[traffic.Samples]

    @property
    def limit(self) -> float:
        return SLACK * self.idle.ms(50)

    def throughput(self, limit: float) -> float:
        """The highest load at which every request was answered, with a P99 of at most `limit` ms."""
        passed = [each for each in self.loaded if set(each.statuses()) == {200} and each.ms(99) <= limit]
        return max((each.goodput() for each in passed), default=0.0)


def run(fast: Weights, paper: Weights, seconds: float, plot: Path) -> Report:
    requests, cores = traffic.bodies(), usable_cores()  # no prompt comes twice, so every cache misses
    with TemporaryDirectory(prefix="dmsg-bench-") as store:
        build_synthetic(Store(store), load_model(fast.package, device="cpu").space, ITEMS)
        screened = {}
        for tuning in tunings(cores):
            log.info("trying %s", tuning)
            with litserve(fast, store, tuning) as server:
                screened[tuning] = _closed_loop(server, requests, seconds / 2, 3 * cores).goodput()
        with serve("--model", fast.package, "--store", store, "--device", "cpu") as server:
            ours = sweep("DMSG", server, requests, seconds)
        eager = eager_median(paper, rounds=round(seconds) + 1)
        best, peers = max(screened, key=screened.__getitem__), []
        for tuning in (best, replace(best, int8_encoder=True)):
            with litserve(fast, store, tuning) as server:
                peers.append(sweep(str(tuning), server, requests, seconds))
    draw([ours, *peers], plot)
    rows = [
        (c.name, c.idle.ms(50), c.idle.ms(99), c.throughput(c.limit), c.throughput(ours.limit), c.saturated)
        for c in (ours, *peers)
    ]
    header = (
        "Server",
        "One client: P50, ms",
        "P99, ms",
        "Requests a second: at its own P99 limit",
        "At DMSG's limit",
        "Saturated",
    )
    caption = f"Whole HTTP requests for 5 items from {ITEMS:,}, in 50 steps, from {fast.origin}:"
    tried = [(str(tuning), rate) for tuning, rate in screened.items()]
    return Report(
        ("onnxruntime", "litserve"),
        [
            Table(caption, header, rows),
            Table("Settings tried:", ("Server", f"Requests a second, {3 * cores} clients"), tried),
        ],
        ratios(ours, peers[0], peers[1], eager),
    )


def tunings(cores: int) -> list[Tuning]:
    return [
        Tuning(cores, 8, 1, True),
        Tuning(cores, 8, 1, False),
        Tuning(cores, 8, 0, True),
        Tuning(cores, 32, 4, True),
        Tuning(max(1, cores // 2), 16, 1, True),
    ]


def litserve(weights: Weights, store: str | Path, tuning: Tuning) -> AbstractContextManager[Server]:
    port = free_port()
    arguments = (weights.package, weights.plain, store, str(port), orjson.dumps(tuning).decode())
    command = [sys.executable, "-m", "loadtest.bench.litserve_peer", *map(str, arguments)]
    one_thread = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}  # a worker has one core
    return running(command, f"http://127.0.0.1:{port}", env=one_thread, ready="/health")


def sweep(name: str, server: Server, requests: Iterator[bytes], seconds: float) -> Curve:
    log.info("loading %s", name)
    saturated = _closed_loop(server, requests, seconds / 2, SATURATING * usable_cores()).goodput()
    idle = _closed_loop(server, requests, 2 * seconds, 1)
    loaded = [traffic.send(server.url, requests, seconds=seconds, rate=load * saturated) for load in LOADS]
    return Curve(name, idle, saturated, loaded)


def _closed_loop(server: Server, requests: Iterator[bytes], seconds: float, clients: int) -> traffic.Samples:
    traffic.send(server.url, requests, seconds=0.5, connections=clients)  # warms every worker
    samples = traffic.send(server.url, requests, seconds=seconds, connections=clients)
    if set(samples.statuses()) != {200}:
        raise DmsgError(f"a server answered {samples.statuses()}. It printed:\n{server.log()}")
    return samples


def ratios(ours: Curve, plain: Curve, helped: Curve, eager_ms: float) -> list[Ratio]:
    """`helped` has DMSG's text encoder. A peer that kept its limit at no load gives NaN, which is no win."""

    def over(peer: Curve, limit: float) -> float:
        return ours.throughput(ours.limit) / (peer.throughput(limit) or float("nan"))

    eager = f"Eager PyTorch's median on `paper` ({eager_ms:.0f} ms), over one client's P99"
    return [
        Ratio(eager, eager_ms / ours.idle.ms(99), 20),
        Ratio(
            f"Throughput over LitServe's, each at a P99 within {SLACK} times its own idle median",
            over(plain, plain.limit),
            2,
        ),
        Ratio("The same, with LitServe held to DMSG's limit", over(plain, ours.limit), 2),
        Ratio("Each at its own limit, when LitServe has DMSG's int8 encoder", over(helped, helped.limit)),
        Ratio("Saturated throughput over LitServe's", ours.saturated / plain.saturated),
    ]


def draw(curves: list[Curve], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for curve in curves:
        rates = [each.goodput() for each in curve.loaded]
        [line] = axes.plot(rates, [each.ms(99) for each in curve.loaded], "o-", label=curve.name)
        axes.plot(rates, [each.ms(50) for each in curve.loaded], "--", color=line.get_color())
    axes.set(xlabel="Requests a second", ylabel="Latency, ms: P99 solid, P50 dashed", yscale="log", xlim=0)
    axes.set_yticks([2, 5, 10, 20, 50, 100, 200], minor=False)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper left", frameon=False)
    figure.savefig(path, dpi=100)
