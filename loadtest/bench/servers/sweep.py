"""Latency against load, for each server in turn, with the starter model and one catalog."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

from dmsg.api import load
from dmsg.inference.runtime.cores import usable_cores
from loadtest import shoppers, traffic
from loadtest.bench.catalogs import kept_store
from loadtest.bench.clients import ask_for_kits, closed_loop
from loadtest.bench.report import Ratio, Report, Table
from loadtest.bench.servers import peers
from loadtest.bench.servers.peers import Turn
from loadtest.resilience.rig import ITEMS
from loadtest.server import Server, serve

SLACK = 5  # the P99 limit is this many times DMSG's median with one client
LOADS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # shares of a server's saturated throughput
SATURATING = 16  # connections for each core
ROUNDS = 6
SEARCHES = {"Plain search, a process for each core": False, "Plain search, one process with threads": True}

log = logging.getLogger("dmsg.bench")


@dataclass(frozen=True)
class Curve:
    name: str
    idle: traffic.Samples  # one client
    saturated: float  # requests a second
    loaded: list[traffic.Samples]

    def throughput(self, limit: float) -> float:
        """The highest load at which every request was answered, with a P99 of at most `limit` ms."""
        passed = [each for each in self.loaded if set(each.statuses()) == {200} and each.ms(99) <= limit]
        return max((each.goodput() for each in passed), default=0.0)


def run(seconds: float, plot: Path) -> Report:
    requests, store = shoppers.bodies(), kept_store(ITEMS)
    tunings = peers.tunings(usable_cores())
    with TemporaryDirectory(prefix="dmsg-bench-") as scratch, ExitStack() as held:
        peers.write_stock(load(store=store.location, device="cpu"), stock := Path(scratch))
        turns: dict[str, Turn] = {}

        def start(name: str, starting: AbstractContextManager[Server]) -> Server:
            log.info("starting %s", name)
            ask_for_kits(server := held.enter_context(starting))
            turns[name] = lambda: nullcontext(server)
            return server

        start("DMSG", serve("--store", store.location, "--device", "cpu"))
        for name, threaded in SEARCHES.items():
            start(name, peers.search(stock, threaded))
        for tuning in (*tunings, replace(tunings[0], our_graphs=True)):
            server = start(str(tuning), peers.litserve(store, stock, tuning))
            turns[str(tuning)] = held.enter_context(peers.suspended(server))
        curves = sweep(turns, requests, seconds)
    ours, searches, litserves = curves[0], curves[1 : 1 + len(SEARCHES)], curves[1 + len(SEARCHES) : -1]
    limit = SLACK * ours.idle.ms(50)
    draw(curves, plot)
    rows = [(c.name, c.idle.ms(50), c.idle.ms(99), c.throughput(limit), c.saturated) for c in curves]
    header = ("Server", "One client: P50, ms", "P99, ms", "Requests a second at the limit", "Saturated")
    caption = f"Whole HTTP requests for 5 items from {ITEMS:,}. The limit is a P99 of {limit:.1f} ms:"
    libraries = ("onnxruntime", "faiss-cpu", "fastapi", "litserve")
    return Report(libraries, [Table(caption, header, rows)], ratios(ours, searches, litserves, limit))


def sweep(turns: Mapping[str, Turn], requests: Iterator[bytes], seconds: float) -> list[Curve]:
    """The servers take turns, so that a change in the machine's speed reaches all alike."""

    def by_turns(clients: int) -> list[list[traffic.Samples]]:
        log.info("timing each with %d clients", clients)
        samples: dict[str, list[traffic.Samples]] = {name: [] for name in turns}
        for _, name in product(range(ROUNDS), turns):
            with turns[name]() as server:
                samples[name].append(closed_loop(server, requests, seconds / 2, clients))
        return list(samples.values())

    rates = [mean(each.goodput() for each in rounds) for rounds in by_turns(SATURATING * usable_cores())]
    idle = map(traffic.joined, by_turns(1))
    curves = [Curve(*parts, []) for parts in zip(turns, idle, rates, strict=True)]
    log.info("offering each a rising load")
    for share, curve in product(LOADS, curves):
        with turns[curve.name]() as server:
            rate = share * curve.saturated
            curve.loaded.append(traffic.send(server.url, requests, seconds=seconds, rate=rate))
    return curves


def ratios(ours: Curve, searches: Sequence[Curve], litserves: Sequence[Curve], limit: float) -> list[Ratio]:
    """Each peer is taken at its best set-up for each measure.

    Where LitServe kept the limit at no load that was tried, it is credited with the lowest.
    """
    quickest, most = min(c.idle.ms(50) for c in searches), max(c.saturated for c in searches)
    theirs = max(c.throughput(limit) or LOADS[0] * c.saturated for c in litserves)
    return [
        Ratio("Plain search's median over DMSG's, one client", quickest / ours.idle.ms(50), 1),
        Ratio("Saturated throughput over plain search's", ours.saturated / most, 1.5),
        Ratio("Throughput over LitServe's, at the same P99 limit", ours.throughput(limit) / theirs, 2),
        Ratio(
            "Saturated throughput over LitServe's", ours.saturated / max(c.saturated for c in litserves), 2
        ),
    ]


def draw(curves: list[Curve], path: Path) -> None:
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    axes = figure.subplots()
    for curve in curves:
        rates = [each.goodput() for each in curve.loaded]
        [line] = axes.plot(rates, [each.ms(99) for each in curve.loaded], "o-", label=curve.name)
        axes.plot(rates, [each.ms(50) for each in curve.loaded], "--", color=line.get_color())
    axes.set(xlabel="Requests a second", ylabel="Latency, ms: P99 solid, P50 dashed", yscale="log", xlim=0)
    axes.set_yticks([1, 2, 5, 10, 20, 50, 100, 200], minor=False)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper left", frameon=False)
    figure.savefig(path, dpi=100)
