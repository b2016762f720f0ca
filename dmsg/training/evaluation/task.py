"""What every system is asked, what it may learn from, and what judges its answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from dmsg.errors import DataError
from dmsg.inference.package.manifest import ItemKind
from dmsg.training.data.directory import Dataset, Example
from dmsg.training.evaluation.metrics import REFERENCE_LENGTH, judge_vectors, membership
from dmsg.training.evaluation.plan import Split
from dmsg_catalog.items.table import Items
from dmsg_catalog.space import Floats, Mask, Rows

DRAWS = 5  # slates for each prompt, as in the paper


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    held_out: list[Example]  # each request's prompt, and the items that it should find
    contexts: list[tuple[int, ...]]  # the items that each request is given, if any
    size: int
    item_vectors: Floats  # (items, text dim), unit
    judge: Floats  # (items, judge dim), unit or zero
    embed_texts: Callable[[list[str]], Floats]

    @cached_property
    def row_of(self) -> dict[str, int]:
        return self.dataset.items.rows_by_id()

    @cached_property
    def for_sale(self) -> Mask:
        return _for_sale(self.dataset.items)

    @cached_property
    def given(self) -> csr_array:
        """(requests, items), with a 1 where the item is in the request's context."""
        return membership([Example("", rows) for rows in self.contexts], len(self.judge)).T.tocsr()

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
        return self._embed_prompts(self.held_out)

    @cached_property
    def train_vectors(self) -> Floats:
        return self._embed_prompts(self.dataset.train)

    def _embed_prompts(self, examples: list[Example]) -> Floats:
        """Zero where there is no prompt."""
        vectors = np.zeros((len(examples), self.item_vectors.shape[1]), np.float32)
        if prompted := [number for number, example in enumerate(examples) if example.prompt]:
            vectors[prompted] = self.embed_texts([examples[number].prompt for number in prompted])
        return vectors


def check_split(dataset: Dataset, split: Split, size: int) -> None:
    """Refuse what cannot be scored, before any item is embedded."""
    if not getattr(dataset, split):
        other = "test" if split == "validation" else "validation"
        remedy = f"use --split {other}" if getattr(dataset, other) else "move a tenth of train.jsonl there"
        raise DataError(f"{split}.jsonl holds no slates to score: {remedy}")
    if size > len(dataset.items):
        raise DataError(f"slates of {size} need more than these {len(dataset.items)} items: lower --size")


def make_tasks(
    dataset: Dataset,
    item_vectors: Floats,
    embed_texts: Callable[[list[str]], Floats],
    *,
    split: Split,
    size: int,
    judge: ItemKind,
    max_prompts: int,
) -> tuple[Task, Task | None]:
    """The main task, and that of completing half a slate, if any slate has two items.

    Where most slates have no prompt, completion is the main task too.
    """
    vectors = judge_vectors(judge, item_vectors, dataset.train)
    judged = vectors.any(1) & _for_sale(dataset.items)
    held_out = [
        Example(example.prompt, rows)
        for example in getattr(dataset, split)
        if (rows := tuple(row for row in example.rows if judged[row]))
    ]
    if not held_out:
        raise DataError(f"the {judge} judge can place no item of {split}.jsonl: try the other --judge")
    prompted = _sample([example for example in held_out if example.prompt], max_prompts)
    # The two tasks share the train prompts, whose embedding is the slow part.
    task = Task(
        dataset, prompted, [()] * len(prompted), size, item_vectors, vectors, _remembering(embed_texts)
    )
    divisible = _sample([example for example in held_out if len(example.rows) > 1], max_prompts)
    halved = _halved(task, divisible) if divisible else None
    if sum(bool(example.prompt) for example in held_out) * 2 >= len(held_out):
        return task, halved
    if halved is None:
        raise DataError(f"{split}.jsonl has nothing to ask with: a slate needs a prompt, or two items")
    return halved, halved


def _sample(examples: list[Example], count: int) -> list[Example]:
    return [examples[i] for i in np.sort(np.random.default_rng(0).permutation(len(examples))[:count])]


def _halved(task: Task, examples: list[Example]) -> Task:
    """A random half of each slate is given, and the rest is wanted."""
    rng = np.random.default_rng(0)
    mixed = [tuple(rng.permutation(example.rows)[:REFERENCE_LENGTH].tolist()) for example in examples]
    wanted = [Example(e.prompt, rows[len(rows) // 2 :]) for e, rows in zip(examples, mixed, strict=True)]
    return replace(task, held_out=wanted, contexts=[rows[: len(rows) // 2] for rows in mixed])


def _remembering(embed_texts: Callable[[list[str]], Floats]) -> Callable[[list[str]], Floats]:
    known: dict[str, Floats] = {}

    def embed(texts: list[str]) -> Floats:
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, embed_texts(new), strict=True))
        return np.array([known[text] for text in texts])

    return embed


def _for_sale(items: Items) -> Mask:
    if items.variants is None:
        return np.ones(len(items), np.bool_)
    return np.bincount(items.variants.owners, items.variants.available, len(items)) > 0
