"""The vector space that a model and a catalog share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Rows = NDArray[np.int64]
AnyRows = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
Progress = Callable[[str, int, int], None]  # stage, done, total


@dataclass(frozen=True)
class KeyLayout:
    """A key is an item's unit latent, then its unit text vector, then its popularity. A query is alike."""

    latent_dim: int
    width: int

    @classmethod
    def of(cls, latent_dim: int, text_dim: int) -> KeyLayout:
        return cls(latent_dim, latent_dim + text_dim + 1)

    @property
    def latent(self) -> slice:
        return slice(0, self.latent_dim)

    @property
    def text(self) -> slice:
        return slice(self.latent_dim, self.width - 1)

    @property
    def popularity(self) -> slice:
        return slice(self.width - 1, self.width)

    def query(self, *, latent: Floats | float = 0, text: Floats | float = 0, popularity: float = 0) -> Floats:
        """(width,), with zeros for the parts that are not given."""
        query = np.empty(self.width, np.float32)
        query[self.latent], query[self.text], query[self.popularity] = latent, text, popularity
        return query


@dataclass(frozen=True)
class ItemSpace:
    """How a model turns items into keys: the vectors that rounding scores by inner product.

    `embed(ids, texts, latents)` gives (n, key_dim) keys; `latents` is None or (n, latent_dim), with a row
    of NaN where the user supplied none. An item's key never depends on the other items in the call.
    """

    id: str  # equal ids mean equal keys, so models that share one can share catalogs
    latent_dim: int
    key_dim: int
    embed: Callable[[Sequence[str], Sequence[str], Floats | None], Floats]
    gpu: bool = False  # the model runs on a GPU, so large catalogs are searched there too

    @property
    def layout(self) -> KeyLayout:
        return KeyLayout(self.latent_dim, self.key_dim)


def unit(vectors: Floats) -> Floats:
    """Scale along the last axis to length 1; zero stays zero."""
    length: Floats = np.sqrt(np.square(vectors).sum(-1, keepdims=True))
    scaled: Floats = np.divide(vectors, np.maximum(length, np.float32(1e-9)))
    return scaled


def is_in(rows: AnyRows, ascending: AnyRows) -> Mask:
    """Which of `rows` are in `ascending`, which is not empty. It is copied if their types differ."""
    found: Mask = ascending.take(ascending.searchsorted(rows), mode="clip") == rows
    return found


def silent(stage: str, done: int, total: int) -> None:
    """The Progress that reports nothing."""
