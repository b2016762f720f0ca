"""Slates as tensors, and random batches of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dmsg.training.data.directory import Example
from dmsg_catalog.space import Floats


@dataclass(frozen=True)
class ItemTensors:
    """The data set's items."""

    texts: Sequence[str]
    keys: Tensor  # (items, latent_dim + text_dim + 1)
    latent_dim: int

    @property
    def latents(self) -> Tensor:
        return self.keys[:, : self.latent_dim]

    @property
    def text_vectors(self) -> Tensor:
        return self.keys[:, self.latent_dim : -1]


@dataclass(frozen=True)
class Batch:
    texts: list[str]
    prompts: Tensor  # (B, text_dim)
    rows: Tensor  # (B, S); a slate with fewer items repeats them
    real: Tensor  # (B, S): false on those repeats


class Corpus:
    def __init__(self, examples: Sequence[Example], prompts: Floats, items: ItemTensors) -> None:
        self.examples, self.prompts, self.items = examples, torch.from_numpy(prompts), items
        self._lengths = torch.tensor([len(example.rows) for example in examples])
        self._starts = self._lengths.cumsum(0) - self._lengths
        self._rows = torch.tensor([row for example in examples for row in example.rows])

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
        swapped = torch.rand(slates) < made_up
        prompts = torch.where(swapped[:, None], self.items.text_vectors[rows[:, 0]], self.prompts[chosen])
        texts = [
            self.items.texts[row] if swap else self.examples[slate].prompt
            for slate, row, swap in zip(chosen.tolist(), rows[:, 0].tolist(), swapped.tolist(), strict=True)
        ]
        return Batch(texts, prompts, rows, torch.arange(slots) < lengths)
