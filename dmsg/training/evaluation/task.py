"""What every system is asked, what it may learn from, and what judges its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from dmsg.errors import DataError
from dmsg.inference.package.manifest import ItemKind
from dmsg.training.data.directory import Dataset, Example
from dmsg.training.evaluation.metrics import category_codes, judge_vectors, membership
from dmsg.training.evaluation.plan import Split
from dmsg_catalog.space import Floats, Rows

DRAWS = 5  # slates for each prompt, as in the paper


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    held_out: list[Example]
    size: int
    item_vectors: Floats  # (items, text dim), unit
    judge: Floats  # (items, judge dim), unit or zero
    embed_texts: Callable[[list[str]], Floats]

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self.dataset.items.table["id"].to_pylist())}

    @cached_property
    def categories(self) -> Rows | None:
        return category_codes(self.dataset.items)

    @cached_property
    def members(self) -> csr_array:
        """(items, train slates)."""
        return membership(self.dataset.train, len(self.judge))

    @cached_property
    def popularity(self) -> Rows:
        """How many train slates hold each item."""
        return np.asarray(np.diff(self.members.indptr), np.int64)

    @cached_property
    def centroids(self) -> Floats:
        """The mean judge vector of each train slate."""
        return np.asarray(self.members.T @ self.judge / self.members.sum(0)[:, None], np.float32)

    @cached_property
    def prompt_vectors(self) -> Floats:
        return self.embed_texts([example.prompt for example in self.held_out])

    @cached_property
    def train_vectors(self) -> Floats:
        return self.embed_texts([example.prompt for example in self.dataset.train])


def check_split(dataset: Dataset, split: Split, size: int) -> None:
    """Refuse what cannot be scored, before any item is embedded."""
    if not getattr(dataset, split):
        other = "test" if split == "validation" else "validation"
        remedy = f"use --split {other}" if getattr(dataset, other) else "move a tenth of train.jsonl there"
        raise DataError(f"{split}.jsonl holds no slates to score: {remedy}")
    if size > len(dataset.items):
        raise DataError(f"slates of {size} need more than these {len(dataset.items)} items: lower --size")


def make_task(
    dataset: Dataset,
    item_vectors: Floats,
    embed_texts: Callable[[list[str]], Floats],
    *,
    split: Split,
    size: int,
    judge: ItemKind,
    max_prompts: int,
) -> Task:
    vectors = judge_vectors(judge, item_vectors, dataset.train)
    judged = np.asarray(vectors.any(1))
    held_out = [
        Example(example.prompt, rows)
        for example in getattr(dataset, split)
        if (rows := tuple(row for row in example.rows if judged[row]))
    ]
    if not held_out:
        raise DataError(f"the {judge} judge can place no item of {split}.jsonl: try the other --judge")
    sample = np.sort(np.random.default_rng(0).permutation(len(held_out))[:max_prompts])
    return Task(dataset, [held_out[i] for i in sample], size, item_vectors, vectors, embed_texts)
