"""Latency against load, for each server in turn, with the starter model and one catalog."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

from dmsg.api import load
from dmsg.inference.runtime.cores import usable_cores
from loadtest import shoppers, traffic
from loadtest.bench.catalogs import kept_store
from loadtest.bench.clients import ask_for_kits, closed_loop
from loadtest.bench.report import Ratio, Report, Table
from loadtest.bench.servers import peers
from loadtest.resilience.rig import ITEMS
from loadtest.server import Server, serve

SLACK = 5  # the P99 limit is this many times DMSG's median with one client
LOADS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # shares of a server's saturated throughput
SATURATING = 16  # connections for each core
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
    things = shoppers.bodies(forms=[shoppers.FORMS["A thing"]])  # these need no warm-up
    with TemporaryDirectory(prefix="dmsg-bench-") as scratch:
        peers.write_stock(load(store=store.location, device="cpu"), stock := Path(scratch))
        with serve("--store", store.location, "--device", "cpu") as server:
            server.wait_for_helpers()
            ours = sweep("DMSG", server, requests, seconds)
        searches, litserves, screened = [], [], {}
        for name, threaded in SEARCHES.items():
            with peers.search(stock, threaded) as server:
                searches.append(sweep(name, server, requests, seconds))
        for tuning in peers.tunings(usable_cores()):
            log.info("trying %s", tuning)
            with peers.litserve(store, stock, tuning) as server:
                screened[tuning] = closed_loop(server, things, seconds, 3 * usable_cores()).goodput()
        best = max(screened, key=screened.__getitem__)
        for tuning in (best, replace(best, our_graphs=True)):
            with peers.litserve(store, stock, tuning) as server:
                litserves.append(sweep(str(tuning), server, requests, seconds))
    curves, limit = [ours, *searches, *litserves], SLACK * ours.idle.ms(50)
    draw(curves, plot)
    rows = [(c.name, c.idle.ms(50), c.idle.ms(99), c.throughput(limit), c.saturated) for c in curves]
    header = ("Server", "One client: P50, ms", "P99, ms", "Requests a second at the limit", "Saturated")
    caption = f"Whole HTTP requests for 5 items from {ITEMS:,}. The limit is a P99 of {limit:.1f} ms:"
    tried = [(str(tuning), rate) for tuning, rate in screened.items()]
    return Report(
        ("onnxruntime", "faiss-cpu", "fastapi", "litserve"),
        [
            Table(caption, header, rows),
            Table("Settings tried:", ("Settings", f"Requests a second, {3 * usable_cores()} clients"), tried),
        ],
        ratios(ours, searches, litserves[0], limit),
    )


def sweep(name: str, server: Server, requests: Iterator[bytes], seconds: float) -> Curve:
    log.info("loading %s", name)
    ask_for_kits(server)
    saturated = closed_loop(server, requests, 2 * seconds, SATURATING * usable_cores()).goodput()
    idle = closed_loop(server, requests, 2 * seconds)
    loaded = [traffic.send(server.url, requests, seconds=seconds, rate=load * saturated) for load in LOADS]
    return Curve(name, idle, saturated, loaded)


def ratios(ours: Curve, searches: Sequence[Curve], litserve: Curve, limit: float) -> list[Ratio]:
    """Plain search is taken at its better set-up for each measure.

    Where LitServe kept the limit at no load that was tried, it is credited with the lowest.
    """
    quickest, most = min(c.idle.ms(50) for c in searches), max(c.saturated for c in searches)
    theirs = litserve.throughput(limit) or LOADS[0] * litserve.saturated
    return [
        Ratio("Plain search's median over DMSG's, one client", quickest / ours.idle.ms(50), 1),
        Ratio("Saturated throughput over plain search's", ours.saturated / most, 1.5),
        Ratio("Throughput over LitServe's, at the same P99 limit", ours.throughput(limit) / theirs, 2),
        Ratio("Saturated throughput over LitServe's", ours.saturated / litserve.saturated, 2),
    ]


def draw(curves: list[Curve], path: Path) -> None:
    figure = Figure(figsize=(7.5, 5), layout="constrained")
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
