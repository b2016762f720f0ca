"""Slates as tensors, and random batches of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dmsg.training.data.directory import Example
from dmsg_catalog.space import Floats


@dataclass(frozen=True)
class Embedded:
    """A data set's items, and the vector of each of its texts."""

    ids: Sequence[str]
    texts: Sequence[str]
    categories: Sequence[str]  # empty where an item has none
    vectors: Floats  # (items, text_dim)
    supplied: Floats | None  # (items, latent_dim), with a row of NaN where the user gave no latent
    prompts: dict[str, Floats]  # the empty prompt's is zero


@dataclass(frozen=True)
class Batch:
    slates: Tensor  # (B,): places in the corpus
    texts: list[str]
    prompts: Tensor  # (B, text_dim)
    rows: Tensor  # (B, S); a slate with fewer items repeats them
    real: Tensor  # (B, S): false on those repeats


class Corpus:
    def __init__(self, examples: Sequence[Example], data: Embedded) -> None:
        self.examples, self.data = examples, data
        self.prompts = torch.stack([torch.from_numpy(data.prompts[example.prompt]) for example in examples])
        self._lengths = torch.tensor([len(example.rows) for example in examples])
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._rows = torch.tensor([row for example in examples for row in example.rows])
        self.longest = int(self._lengths.max())

    def __len__(self) -> int:
        return len(self.examples)

    def draw(self, slates: int, slots: int, made_up: float = 0) -> Batch:
        """Random slates, each cut to a random `slots` of its items.

        In a share `made_up` of them, the text of one of those items stands in for the prompt.
        """
        chosen = torch.randint(len(self), (slates,))
        lengths = self._lengths[chosen, None]  # (B, 1)
        places = torch.arange(int(lengths.max()))
        shuffled = (torch.rand(slates, len(places)) + (places >= lengths)).argsort(1)
        rows = self._rows[self._starts[chosen, None] + shuffled.gather(1, torch.arange(slots) % lengths)]
        swapped, speakers = torch.rand(slates) < made_up, rows[:, -1]
        own_texts = torch.from_numpy(self.data.vectors)[speakers]
        texts = [
            self.data.texts[row] if swap else self.examples[slate].prompt
            for slate, row, swap in zip(chosen.tolist(), speakers.tolist(), swapped.tolist(), strict=True)
        ]
        prompts = torch.where(swapped[:, None], own_texts, self.prompts[chosen])
        return Batch(chosen, texts, prompts, rows, torch.arange(slots) < lengths)
