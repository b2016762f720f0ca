"""Rankings of the items for each prompt, and the cheap way to draw fresh slates from them."""

from collections.abc import Callable

import numpy as np

from dmsg.training.evaluation.task import DRAWS, Task
from dmsg_catalog.space import Floats, Rows

DEPTH = 50  # slates' worth of items in a ranking: enough to shuffle up to a freshness of 0.96
BLOCK_SCORES = 16_000_000  # scores held at once


def depth(task: Task) -> int:
    return min(DEPTH * task.size, len(task.judge))


def rank(task: Task, score: Callable[[slice], Floats]) -> Rows:
    """(prompts, depth), best first, ties by row, with the context and what is not for sale last.

    `score` gives (prompts, items) for a block of prompts.
    """
    count = depth(task)
    step = max(1, BLOCK_SCORES // max(len(task.judge), len(task.dataset.train)))
    ranking = np.empty((len(task.held_out), count), np.int64)
    for start in range(0, len(ranking), step):
        block = slice(start, start + step)
        for ranked, all_scores, context in zip(
            ranking[block], score(block), task.contexts[block], strict=True
        ):
            scores = np.where(task.for_sale, all_scores, -np.inf)
            scores[list(context)] = -np.inf
            best = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
            ranked[:] = best[np.argsort(-scores[best], kind="stable")[:count]]
    return ranking


def top_slates(ranking: Rows, size: int) -> Rows:
    """(prompts, DRAWS, size): the same best items every time."""
    return np.repeat(ranking[:, None, :size], DRAWS, axis=1)


def shuffled_slates(ranking: Rows, size: int, pool: float) -> Rows:
    """(prompts, DRAWS, size), drawn evenly from the best `pool` items.

    A pool of 7.25 is 8 items for a quarter of the prompts and 7 for the rest, so any freshness can be met.
    """
    rng = np.random.default_rng(0)
    pools = rng.permutation(pool + np.arange(len(ranking)) / len(ranking)).astype(np.int64)
    return np.array(
        [
            rng.permuted(np.tile(ranked[:count], (DRAWS, 1)), axis=1)[:, :size]
            for ranked, count in zip(ranking, pools, strict=True)
        ]
    )


def pool_for(freshness: float, size: int, deepest: int) -> float:
    """The pool whose shuffled slates have that expected freshness, or the nearest that a ranking allows."""
    pools = np.arange(size, deepest + 1)
    distinct = pools * (1 - (1 - size / pools) ** DRAWS)
    return float(np.interp(freshness, distinct / (DRAWS * size), pools))
