"""The paper's DDIM loop on a CPU, on as many threads as this machine was measured to gain from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import get_ident

import numpy as np
import onnxruntime as ort

from dmsg.inference.package.manifest import sha256
from dmsg.inference.runtime.cores import processor, quickest
from dmsg.inference.runtime.kept import kept
from dmsg.inference.runtime.providers import open_session
from dmsg.inference.runtime.sampler import Feed, Job, stack
from dmsg_catalog.space import Floats

LARGE_GRAPH = 2_000_000  # bytes; in a smaller one, sharing out the work costs more than it saves
MOST_THREADS = 4
TRIALS = {5: 50, 32: 15}  # the steps that are timed, by slots: enough to outweigh starting the threads

Run = Callable[[Feed], Floats]


@dataclass(frozen=True)
class Way:
    threads: int
    by_slot: bool = False  # each thread takes some slots; otherwise ONNX Runtime shares out each operator

    @property
    def worthwhile(self) -> float:
        """The share of a simpler way's time that it must come under.

        ONNX Runtime's threads pass every layer's numbers from core to core. They lose their gain, and more,
        whenever a host moves two virtual cores to where they share no cache.
        """
        return 0.95 if self.by_slot else 0.85


ALONE = Way(1)


class LoopSampler:
    """Any number of threads may call it at once.

    A call takes one core, and runs all steps with no Python between them. A lone call takes several cores
    where they pay, with the same result to the bit.
    """

    def __init__(self, graph: Path, cores: int) -> None:
        self._ways = dict.fromkeys(TRIALS, ALONE)
        if cores > 1 and graph.stat().st_size > LARGE_GRAPH:
            counts = sorted({2, min(cores, MOST_THREADS)})
            ways = [ALONE, *(Way(count, by_slot) for count in counts for by_slot in (True, False))]
            recipe = f"threads 3 {sha256(graph)} {counts} {processor()} {ort.__version__}"
            chosen = kept(recipe, partial(_measure, graph, ways))
            self._ways = {slots: ways[number] for slots, number in zip(TRIALS, chosen, strict=True)}
        self._runs = open_ways(graph, {ALONE, *self._ways.values()})
        self._callers: set[int] = set()

    def way(self, slots: int, slates: int = 1) -> Way:
        """The one that a lone call takes."""
        way = self._ways[min(TRIALS, key=lambda tried: abs(tried - slates * slots))]
        return ALONE if way.by_slot and slates > 1 else way

    def __call__(self, jobs: Sequence[Job]) -> Floats:
        self._callers.add(get_ident())
        try:
            way = self.way(len(jobs[0].start), len(jobs)) if len(self._callers) == 1 else ALONE
            return self._runs[way](stack(jobs))
        finally:
            self._callers.remove(get_ident())


def open_ways(graph: Path, ways: Collection[Way]) -> dict[Way, Run]:
    """Those that this graph allows."""
    runs: dict[Way, Run] = {
        way: partial(_in_one_call, open_session(graph, threads=way.threads))
        for way in ways
        if not way.by_slot
    }
    if by_slot := [way for way in ways if way.by_slot]:
        from dmsg.inference.paper.pieces import cut  # onnx is slow to import
        from dmsg.inference.paper.shares import SharedSlate

        if pieces := cut(graph):
            runs |= {way: SharedSlate(pieces, way.threads) for way in by_slot}
    return runs


def _in_one_call(session: ort.InferenceSession, feed: Feed) -> Floats:
    latents: Floats = session.run(None, feed)[0]
    return latents


def _measure(graph: Path, ways: Sequence[Way]) -> bytes:
    """The best of these ways for each of TRIALS, a byte each. One that changes a bit is ruled out."""
    runs, inputs = open_ways(graph, ways), open_session(graph).get_inputs()
    rng, chosen = np.random.default_rng(0), []
    for slots, steps in TRIALS.items():
        free = {"steps": steps, "batch": 1, "slots": slots}
        shapes = {entry.name: [free.get(axis, axis) for axis in entry.shape] for entry in inputs}
        feed = {name: rng.random(shape, np.float32) for name, shape in shapes.items()}
        wanted = runs[ALONE](feed)
        exact = [way for way in ways[1:] if way in runs and np.array_equal(runs[way](feed), wanted)]
        racing = [ALONE, *exact]
        best = racing[quickest([(way.worthwhile, partial(runs[way], feed)) for way in racing])]
        chosen.append(ways.index(best))
    return bytes(chosen)
