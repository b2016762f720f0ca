"""Latency against load, for each server in turn, with the starter model and one catalog."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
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
    things = shoppers.bodies(forms=[shoppers.FORMS["A thing"]])  # these need no warm-up
    with TemporaryDirectory(prefix="dmsg-bench-") as scratch:
        peers.write_stock(load(store=store.location, device="cpu"), stock := Path(scratch))
        with ExitStack() as held:
            servers = {"DMSG": held.enter_context(serve("--store", store.location, "--device", "cpu"))}
            for name, threaded in SEARCHES.items():
                servers[name] = held.enter_context(peers.search(stock, threaded))
            ours, *searches = sweep(servers, requests, seconds)
        litserves, screened = [], {}
        for tuning in peers.tunings(usable_cores()):  # one at a time: an idle LitServe polls its queues
            log.info("trying %s", tuning)
            with peers.litserve(store, stock, tuning) as server:
                screened[tuning] = closed_loop(server, things, seconds, 3 * usable_cores()).goodput()
        busiest, promptest = (
            max(screened, key=screened.__getitem__),
            min(screened, key=lambda each: each.wait_ms),
        )
        for tuning in dict.fromkeys((busiest, promptest, replace(promptest, our_graphs=True))):
            with peers.litserve(store, stock, tuning) as server:
                litserves += sweep({str(tuning): server}, requests, seconds)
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
        ratios(ours, searches, litserves[:-1], limit),
    )


def sweep(servers: Mapping[str, Server], requests: Iterator[bytes], seconds: float) -> list[Curve]:
    """The servers take turns, so that a change in the machine's speed reaches all alike."""
    log.info("loading %s", "; ".join(servers))
    for server in servers.values():
        ask_for_kits(server)

    def by_turns(clients: int) -> list[list[traffic.Samples]]:
        turn = partial(closed_loop, requests=requests, seconds=seconds / 2, clients=clients)
        return list(map(list, zip(*(map(turn, servers.values()) for _ in range(ROUNDS)), strict=True)))

    rates = [mean(each.goodput() for each in turns) for turns in by_turns(SATURATING * usable_cores())]
    idle = map(traffic.joined, by_turns(1))
    curves = [Curve(*parts, []) for parts in zip(servers, idle, rates, strict=True)]
    for share, curve in product(LOADS, curves):
        url, rate = servers[curve.name].url, share * curve.saturated
        curve.loaded.append(traffic.send(url, requests, seconds=seconds, rate=rate))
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
