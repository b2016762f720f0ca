"""How near drawn slates come to held-out ones. docs/evaluation.md defines each figure."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dmsg.inference.package.manifest import ItemKind
from dmsg.training.data.categories import category_codes as category_codes
from dmsg.training.data.directory import Dataset, Example
from dmsg_catalog.space import Floats, Rows, unit

if TYPE_CHECKING:
    from scipy.sparse import csr_array

JUDGE_DIM = 80
REFERENCE_LENGTH = 32  # a held-out slate is cut here, as in the paper
RECURRING = 5  # items recur if the median slot holds one that is in so many slates
BLOCK_SLOTS = 50_000  # drawn items scored at once

Scores = dict[str, NDArray[np.float64]]


def membership(slates: Sequence[Example], items: int) -> csr_array:
    """(items, slates), with a 1 where the slate holds the item."""
    from scipy.sparse import csc_array

    rows = np.fromiter(chain.from_iterable(slate.rows for slate in slates), np.int64)
    starts = np.cumsum([0, *(len(slate.rows) for slate in slates)])
    return csc_array((np.ones(len(rows), np.float32), rows, starts), shape=(items, len(slates))).tocsr()


def item_kind(dataset: Dataset) -> ItemKind:
    """An item's own vector can be learned only from several slates."""
    counts = Counter(row for slate in dataset.train for row in slate.rows)
    usual = np.median([counts[row] for slate in dataset.train for row in slate.rows])
    return "cooccurrence" if usual >= RECURRING else "text"


def judge_vectors(kind: ItemKind, texts: Floats, train: Sequence[Example]) -> Floats:
    """The unit vectors that similarity is measured in. No model's weights go into them.

    By co-occurrence, an item that no train slate holds gets a zero vector: it is similar to nothing.
    """
    if kind == "text":
        centred = texts - texts.mean(0, dtype=np.float64).astype(np.float32)
        _, axes = np.linalg.eigh(centred.T @ centred)
        return unit(centred @ axes[:, ::-1][:, :JUDGE_DIM])
    return cooccurrence_vectors(train, len(texts), JUDGE_DIM)


def cooccurrence_vectors(train: Sequence[Example], items: int, most_dim: int) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    members = membership(train, items).astype(np.float64)
    seen = np.flatnonzero(members.sum(1))
    # Long slates and popular items are damped, or they would fill the leading axes.
    counts = members[seen].multiply(members.sum(0) ** -0.5).tocsr()
    counts = counts.multiply(counts.power(2).sum(1)[:, None] ** -0.25).tocsr()
    left, strengths, _ = randomized_svd(counts, min(most_dim, *counts.shape), random_state=0)
    vectors = unit((left * np.sqrt(strengths)).astype(np.float32))
    judge = np.zeros((items, vectors.shape[1]), np.float32)
    judge[seen] = unit(vectors - vectors.mean(0))
    return judge


def score_slates(judge: Floats, draws: Rows, wanted: Sequence[Example], categories: Rows | None) -> Scores:
    """Each figure for each slate: (prompts, draws)."""
    references = np.full((len(wanted), min(REFERENCE_LENGTH, max(len(w.rows) for w in wanted))), -1)
    for reference, example in zip(references, wanted, strict=True):
        reference[: len(example.rows)] = example.rows[:REFERENCE_LENGTH]
    step = max(1, BLOCK_SLOTS // draws[0].size)
    blocks = [
        _score_block(judge, draws[start : start + step], references[start : start + step], categories)
        for start in range(0, len(draws), step)
    ]
    return {name: np.concatenate([block[name] for block in blocks], dtype=np.float64) for name in blocks[0]}


def first_seen(draws: Rows) -> NDArray[np.bool_]:
    """(prompts, draws, size): is the item in no earlier slate for its prompt?"""
    flat = draws.reshape(len(draws), -1)
    order = np.argsort(flat, axis=1, kind="stable")
    new = np.empty(flat.shape, np.bool_)
    np.put_along_axis(new, order, np.diff(np.take_along_axis(flat, order, 1), prepend=-1) != 0, 1)
    return new.reshape(draws.shape)


def freshness(draws: Rows) -> NDArray[np.float64]:
    """For each prompt, the share of its slots that hold an item not drawn before."""
    return np.asarray(first_seen(draws).mean((1, 2)), np.float64)


def coverage(draws: Rows, items: int) -> float:
    return len(np.unique(draws[draws >= 0])) / items


def _score_block(judge: Floats, draws: Rows, references: Rows, categories: Rows | None) -> Scores:
    # P prompts, D draws, S slots, R reference items; -1 pads both draws and references.
    size = draws.shape[2]
    filled, listed = draws >= 0, (references >= 0)[:, None]  # (P, D, S), (P, 1, R)
    vectors = judge[draws] * filled[..., None]  # (P, D, S, dim)
    similarity = vectors @ judge[references].transpose(0, 2, 1)[:, None]  # (P, D, S, R)
    hits = (draws[..., None] == references[:, None, None]).any(3) & filled  # (P, D, S)

    nearest = similarity.max(3, where=listed[:, :, None], initial=-1)  # (P, D, S)
    precision, recall = nearest.mean(2), similarity.max(2).mean(2, where=listed)
    both = (precision > 0) & (recall > 0)

    paired = min(size, references.shape[1])  # slot i is compared with reference item i
    gain = np.zeros(draws.shape)
    gain[..., :paired] = similarity.diagonal(axis1=2, axis2=3).clip(0) * listed[..., :paired]
    ranks = np.arange(1, size + 1)
    discount = 1 / np.log2(ranks + 1)
    ideal = listed[..., :paired] @ discount[:paired]

    pair_sum = np.square(vectors.sum(2)).sum(2) - np.square(vectors).sum((2, 3))  # over ordered pairs
    scores = {
        "ndcg_sim": np.minimum(1, np.where(hits, 1, gain) @ discount / ideal),
        "map_sim": (nearest.clip(0).cumsum(2) / ranks).mean(2),
        "bert_score": np.divide(2 * precision * recall, precision + recall, np.zeros(both.shape), where=both),
        "hit_precision": hits.mean(2),
        "sameness": pair_sum / max(1, size * (size - 1)),
    }
    if categories is not None:
        drawn = np.where(filled, categories[draws], -1)
        held_out = np.where(listed, categories[references][:, None], -1)
        norms = np.sqrt(_equal_pairs(drawn, drawn) * _equal_pairs(held_out, held_out))
        scores["category_sim"] = _equal_pairs(drawn, held_out) / np.maximum(norms, 1)
    return scores


def _equal_pairs(a: Rows, b: Rows) -> Rows:
    """The inner product of two slates' category counts."""
    return np.asarray(((a[..., :, None] == b[..., None, :]) & (a >= 0)[..., None]).sum((-2, -1)), np.int64)
