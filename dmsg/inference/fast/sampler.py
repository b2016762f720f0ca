"""DDIM over a shortlist on ONNX Runtime: in one call on a CPU, or step by step on bound buffers.

Slots finish in turn. A slot's x0 is the mean of the candidates' codes, weighted by a softmax of their logits
and the Gaussian likelihood of x_t. With z = x_t / sigma_t and the level alpha_t / sigma_t, that likelihood is
level * (z . code), and a DDIM step (eta 0) adds x0 to z, times the rise in level.

Shapes: B slates, K candidates, S slots, N steps a slot, D latent, C code, H hidden.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path

import numpy as np

from dmsg.inference.runtime.binding import BoundGraph, DeviceThread
from dmsg.inference.runtime.providers import open_session
from dmsg_catalog.space import Floats

CODE_DIM = 64
FIXED_DIM = 80  # a latent starts with so many numbers that training does not learn
VIEWS = 3  # in which items are compared: the fixed part of the latent, all of it, and the text
BARRED = 2e4  # comes off the logit of padding, and of an item that has a slot; twice this still fits fp16
LEAST_LOGIT = -BARRED / 4
ONE_STEP_LEVEL = 1.3  # where one step ends. Its noise then has the spread of a softmax's, which is Gumbel
CANDIDATE_COUNTS = (128, 256)  # that bound buffers hold
BOUND_SLATES = {"cuda": 16, "cpu": 2}  # in a bound batch
FINISHED = ("total", "nearest", "barred")  # what the finished slots leave for the next

Feed = dict[str, Floats]


@dataclass(frozen=True)
class Job:
    """One slate to sample. The graphs' inputs have these names."""

    keys: Floats  # (K, key width)
    marks: Floats  # (K, FIXED_DIM): unit vectors, which are close for items that meet one need
    base: Floats  # (1, K): the logits before any slot has finished, from LEAST_LOGIT to 0
    state: Floats  # (1, H): the prompt, as the network holds it
    start: Floats  # (1, D): the network's query that `base` already holds
    total: Floats  # (1, D): the sum of the given items' latents
    nearest: Floats  # (VIEWS + 1, K): each candidate's greatest cosine to a given item; last, by marks
    pull: Floats  # (1, 1): the weight of the change in the network's query
    apart: Floats  # (1, 1): the weight of its likeness term
    spread: Floats  # (1, 1): the weight of the penalty for a close mark
    stride: Floats  # (1, 1): the rise in level at each step
    levels: Floats  # (N, 1, 1)
    noise: Floats  # (S, 1, C)


INPUTS = tuple(part.name for part in fields(Job))


def schedule(steps: int, slots: int) -> tuple[Floats, Floats]:
    """The stride and the levels of a slot's share of the steps. More steps go further, and more finely."""
    count = math.ceil(steps / slots)
    stride = np.full((1, 1), ONE_STEP_LEVEL / math.sqrt(count), np.float32)
    return stride, np.arange(count, dtype=np.float32)[:, None, None] * stride


def stack(jobs: Sequence[Job], candidates: int) -> Feed:
    """Jobs with the same levels as one batch, padded to so many candidates and to the most slots."""
    slots, first = max(len(job.noise) for job in jobs), jobs[0]
    shapes = {name: getattr(first, name).shape for name in INPUTS} | {
        "keys": (candidates, first.keys.shape[1]),
        "marks": (candidates, first.marks.shape[1]),
        "base": (1, candidates),
        "nearest": (VIEWS + 1, candidates),
        "noise": (slots, 1, CODE_DIM),
    }
    feed = {name: np.zeros((len(jobs), *shape), np.float32) for name, shape in shapes.items()}
    feed["base"] -= BARRED
    for row, job in enumerate(jobs):
        for name in INPUTS:
            array = getattr(job, name)
            feed[name][row][tuple(map(slice, array.shape))] = array
    return feed


class LoopSampler:
    """All of a slate's steps in one call, on one core. Any number of threads may call it at once."""

    def __init__(self, graph: Path) -> None:
        self._session = open_session(graph)

    def __call__(self, jobs: Sequence[Job]) -> list[Floats]:
        """Each job's scores, (S, K). A slot's item is its best one that no earlier slot took."""
        return [self._session.run(("scores",), vars(job))[0][:, 0] for job in jobs]


class BoundSampler:
    """A bucket of fixed buffers for each count of candidates. Between steps, z stays on the device.

    A bucket has one batch size, so a slate meets the same kernels whatever else is in its batch.
    """

    def __init__(self, graph: Path, thread: DeviceThread) -> None:
        self._graph, self._thread = graph, thread
        self._batch = BOUND_SLATES[thread.target.memory]
        self._buckets: dict[int, BoundGraph] = {}

    def __call__(self, jobs: Sequence[Job]) -> list[Floats]:
        alike = defaultdict(list)
        for i, job in enumerate(jobs):
            alike[next(n for n in CANDIDATE_COUNTS if n >= len(job.keys)), len(job.levels)].append(i)
        scores: dict[int, Floats] = {}
        for (candidates, _), members in alike.items():
            for first in range(0, len(members), self._batch):
                batch = members[first : first + self._batch]
                sampled = self._thread.run(partial(self._sample, stack([jobs[i] for i in batch], candidates)))
                scores |= dict(zip(batch, sampled, strict=False))
        return [scores[i][: len(job.noise), : len(job.keys)] for i, job in enumerate(jobs)]

    def _sample(self, feed: Feed) -> Floats:
        noise, levels = feed.pop("noise"), feed.pop("levels")
        first_level = levels[:, 0]
        feed |= {"z": noise[:, 0], "level": first_level, "barred": np.zeros_like(feed["base"])}
        candidates = feed["base"].shape[2]
        if candidates not in self._buckets:
            self._buckets[candidates] = self._bind(feed)
        bucket, scores = self._buckets[candidates], []
        bucket.write(feed)
        for slot in range(noise.shape[1]):
            bucket.write({"z": noise[:, slot], "level": first_level})
            for _ in range(levels.shape[1]):
                bucket.run()
                bucket.feed_back("next_z", "z")
                bucket.feed_back("next_level", "level")
            scores.append(bucket.read("scores"))
            for name in FINISHED:
                bucket.feed_back(f"next_{name}", name)
        return np.concatenate(scores, 1)

    def _bind(self, feed: Feed) -> BoundGraph:
        inputs = {name: np.zeros((self._batch, *array.shape[1:]), np.float32) for name, array in feed.items()}
        outputs = {f"next_{name}": inputs[name] for name in ("z", "level", *FINISHED)}
        axes = {"batch": self._batch, "candidates": feed["base"].shape[2]}
        return BoundGraph(
            self._graph, self._thread.target, axes, inputs, {**outputs, "scores": inputs["base"]}
        )
