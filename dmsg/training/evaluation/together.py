"""Whether a slate's items go together: what the paper's metrics, which score items one by one, cannot see."""

import numpy as np
from numpy.typing import NDArray

from dmsg.training.evaluation.task import Task
from dmsg_catalog.space import Rows

TWIN_COSINE = 0.7  # between the text vectors of near-synonyms, such as two cake mixes
SMOOTHING = 0.5  # train slates added to both counts of a lift, so that rare pairs stay near 0
BLOCK_ITEMS = 512  # whose pairs are counted at once

Values = NDArray[np.float64]


def twins(task: Task, draws: Rows) -> Values:
    """(prompts, draws): 1 where a slate holds two near-synonyms, and NaN where it has no pair."""
    first, second = np.triu_indices(draws.shape[2], 1)
    found = np.empty(draws.shape[:2])
    for number, slates in enumerate(draws):
        vectors = task.item_vectors[slates] * (slates >= 0)[..., None]  # (draws, size, text dim)
        found[number] = ((vectors @ vectors.transpose(0, 2, 1))[:, first, second] > TWIN_COSINE).any(1)
    return np.where((draws >= 0).sum(2) > 1, found, np.nan)


def lift(task: Task, draws: Rows) -> Values:
    """(prompts, draws): the mean log ratio of how often a slate's pairs share a train slate, to chance."""
    first, second = (draws[..., slots] for slots in np.triu_indices(draws.shape[2], 1))
    paired = (first >= 0) & (second >= 0)  # (prompts, draws, pairs)
    a, b = first[paired], second[paired]
    by_chance = task.popularity[a] * task.popularity[b] / len(task.dataset.train)
    ratios = np.zeros(paired.shape)
    ratios[paired] = np.log((_times_together(task, a, b) + SMOOTHING) / (by_chance + SMOOTHING))
    pairs = paired.sum(2)
    return np.where(pairs > 0, ratios.sum(2) / np.maximum(pairs, 1), np.nan)


def hits(task: Task, draws: Rows) -> Rows:
    """(prompts, draws): how many of the held-out slate's items a slate holds."""
    each = zip(draws, task.held_out, strict=True)
    return np.array([np.isin(slates, example.rows).sum(1) for slates, example in each])


def f1(task: Task, draws: Rows) -> Values:
    """(prompts, draws): the overlap with the held-out slate. An empty slot counts as a miss."""
    return np.asarray(2 * hits(task, draws) / (task.size + _lengths(task)))


def completion(task: Task, draws: Rows) -> Values:
    """(prompts, draws): for a task with contexts, the share of the missing items that a slate finds."""
    return np.asarray(hits(task, draws) / _lengths(task))


def _lengths(task: Task) -> Rows:
    return np.array([[len(example.rows)] for example in task.held_out])


def _times_together(task: Task, a: Rows, b: Rows) -> Values:
    """How many train slates hold both items of each pair. All items by all items would not fit in memory."""
    items, places = np.unique(a, return_inverse=True)
    by_slate, counts = task.members.T.tocsr(), np.empty(len(a))
    for start in range(0, len(items), BLOCK_ITEMS):
        shared = task.members[items[start : start + BLOCK_ITEMS]] @ by_slate
        shared.sort_indices()  # for binary search
        inside = (places >= start) & (places < start + BLOCK_ITEMS)
        counts[inside] = shared[places[inside] - start, b[inside]]
    return counts
