"""The inputs of the paper's DDIM loop, and that loop in float, step by step, on bound buffers.

Shapes: N steps, B slates, S slots, D latent, W width, L layers, T prompt tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from dmsg.inference.runtime.binding import BoundGraph, DeviceThread
from dmsg.inference.runtime.schedule import Steps
from dmsg_catalog.space import Floats

PER_STEP = ("shifts", "keep", "move")  # the inputs whose first axis is the step
BY_SLOT = ("x", "given", "keep", "move")  # those whose last axis but one is the slot
WINDOW = 50  # steps whose inputs a bound graph holds at once
BOUND_SLOTS = {"cuda": 160, "cpu": 40}  # slots in a bound batch

Feed = dict[str, Floats]


@dataclass(frozen=True)
class Job:
    """One slate to sample."""

    start: Floats  # (S, D): the latents of given items, then noise
    given: int  # so many leading slots are held fixed
    steps: Steps
    shifts: Floats  # (N, L x W)
    memories: Sequence[Floats]  # (T, W) each


def stack(jobs: Sequence[Job]) -> Feed:
    """The graphs' inputs for jobs of one slot count. A step that keeps x and adds no v changes nothing:
    given slots take only such steps, and so does a job that has fewer steps than its batch mates."""
    steps, slots = max(len(job.shifts) for job in jobs), len(jobs[0].start)
    shifts = np.zeros((steps, len(jobs), jobs[0].shifts.shape[1]), np.float32)
    keep = np.ones((steps, len(jobs), slots, 1), np.float32)
    move = np.zeros_like(keep)
    given = np.zeros_like(keep[0])
    for row, job in enumerate(jobs):
        count = len(job.shifts)
        shifts[:count, row] = job.shifts
        keep[:count, row, job.given :] = job.steps.keep[:, None, None]
        move[:count, row, job.given :] = job.steps.move[:, None, None]
        given[row, : job.given] = 1
    memories = zip(*(job.memories for job in jobs), strict=True)
    return {
        "x": np.array([job.start for job in jobs]),
        "given": given,
        **dict(zip(PER_STEP, (shifts, keep, move), strict=True)),
        **{f"memory{i}": np.array(memory) for i, memory in enumerate(memories)},
    }


class BoundSampler:
    """A bucket of fixed buffers for each slot count. Between steps, x and the step number stay on the device.

    A bucket has one batch size, so a slate meets the same kernels whatever else is in its batch.
    """

    def __init__(self, graph: Path, thread: DeviceThread) -> None:
        self._graph, self._thread = graph, thread
        self._buckets: dict[int, BoundGraph] = {}

    def __call__(self, jobs: Sequence[Job]) -> Floats:
        batch = max(1, BOUND_SLOTS[self._thread.target.memory] // len(jobs[0].start))
        feeds = (stack(jobs[at : at + batch]) for at in range(0, len(jobs), batch))
        return np.concatenate([self._thread.run(partial(self._sample, feed, batch)) for feed in feeds])

    def _sample(self, feed: Feed, batch: int) -> Floats:
        slates, slots, _ = feed["x"].shape
        if slots not in self._buckets:
            self._buckets[slots] = self._bind(feed, batch)
        bucket = self._buckets[slots]
        bucket.write({name: array for name, array in feed.items() if name not in PER_STEP})
        for first in range(0, len(feed["keep"]), WINDOW):
            window = {name: feed[name][first : first + WINDOW] for name in PER_STEP}
            bucket.write({**window, "step": np.zeros(1, np.int32)})
            for _ in window["keep"]:
                bucket.run()
                bucket.feed_back("next_x", "x")
                bucket.feed_back("next_step", "step")
        return bucket.read("next_x")[:slates]

    def _bind(self, feed: Feed, batch: int) -> BoundGraph:
        shapes = {
            name: (WINDOW, batch, *array.shape[2:]) if name in PER_STEP else (batch, *array.shape[1:])
            for name, array in feed.items()
        }
        inputs = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        step = np.zeros(1, np.int32)
        outputs = {"next_x": inputs["x"], "next_step": step}
        axes = {"steps": WINDOW, "batch": batch, "slots": feed["x"].shape[1]}
        return BoundGraph(self._graph, self._thread.target, axes, {**inputs, "step": step}, outputs)
