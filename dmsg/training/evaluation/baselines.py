"""The systems that DMSG is compared with. Each ranks the items for every held-out prompt."""

from collections.abc import Callable

import bm25s
import numpy as np

from dmsg.training.evaluation.ranking import depth, rank
from dmsg.training.evaluation.task import Task
from dmsg_catalog.space import Floats, Rows

VOTE_SHARPNESS = 15  # a train prompt 0.15 further off in cosine has about a tenth of the vote


def popularity(task: Task) -> Rows:
    counts = task.popularity.astype(np.float32)
    return rank(task, lambda block: np.broadcast_to(counts, (len(task.held_out[block]), len(counts))))


def bm25(task: Task) -> Rows:
    texts = bm25s.tokenize(task.dataset.items.table["text"].to_pylist(), show_progress=False)
    if not texts.vocab:  # bm25s cannot index texts with no word in them, and all would tie
        return np.tile(np.arange(depth(task)), (len(task.held_out), 1))
    index = bm25s.BM25()
    index.index(texts, show_progress=False)
    prompts = bm25s.tokenize([example.prompt for example in task.held_out], show_progress=False)
    return np.asarray(index.retrieve(prompts, k=depth(task), show_progress=False).documents, np.int64)


def dense(task: Task) -> Rows:
    """Embedding search: the cosine between the prompt and each item's text."""
    return rank(task, lambda block: task.prompt_vectors[block] @ task.item_vectors.T)


def ridge(task: Task) -> Rows:
    """Search from a linear map of the prompt, fitted to the centres of the train slates."""
    prompts = task.train_vectors
    gram = prompts.T @ prompts + np.eye(prompts.shape[1], dtype=np.float32)
    queries = task.prompt_vectors @ np.linalg.solve(gram, prompts.T @ task.centroids).astype(np.float32)
    return rank(task, lambda block: queries[block] @ task.judge.T)


def neighbours(task: Task) -> Rows:
    """Each train slate votes for its items, the more the nearer its prompt is."""

    def votes(block: slice) -> Floats:
        cosines = task.train_vectors @ task.prompt_vectors[block].T  # (train slates, prompts)
        return np.ascontiguousarray((task.members @ np.exp(VOTE_SHARPNESS * cosines)).T)

    return rank(task, votes)


def prompt2vec(task: Task) -> Rows:
    from dmsg.training.evaluation.prompt2vec import train_and_rank  # torch takes seconds to load

    return train_and_rank(task)


def s2s(task: Task) -> Rows:
    from dmsg.training.evaluation.s2s import train_and_decode

    return train_and_decode(task)


BASELINES: dict[str, Callable[[Task], Rows]] = {
    system.__name__: system for system in (popularity, prompt2vec, bm25, s2s, dense, ridge, neighbours)
}
