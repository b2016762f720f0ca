"""The item encoder: from an item's id and text to its key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.index.exact import highest
from dmsg_catalog.index.nibbles import Nibbles
from dmsg_catalog.items.hashing import Hashes, hash_texts
from dmsg_catalog.space import Floats, Mask, Rows, unit

# These shape keys, so a change to one is a new package format.
BORROWED_FROM = 8  # anchors that a new item's latent is a mean of
BORROWING_SHARPNESS = 20  # an anchor's weight is exp(this * its cosine to the item's text)
CLOSE_ANCHOR = 0.55  # a new item loses popularity by as much as its nearest anchor falls short of this
RESCORED = 32  # anchors that a rough scan finds for a text

BLOCK = 16  # texts that are scanned for together


def look_up(known: Hashes, hashes: Hashes) -> tuple[Rows, Mask]:
    """Where each hash stands among the sorted `known`, and whether it is there at all."""
    if not len(known):
        return np.zeros(len(hashes), np.int64), np.zeros(len(hashes), np.bool_)
    places = np.minimum(known.searchsorted(hashes), len(known) - 1)
    return places, known[places] == hashes


@dataclass(frozen=True)
class ItemEncoder:
    """A latent is the one supplied, else the one learned for the id, else an estimate from the text.

    The estimate is borrowed from the anchors, the known items whose texts are kept, or else projected.
    """

    projection: Floats  # (text_dim, latent_dim)
    offset: Floats  # (latent_dim,)
    known_ids: Hashes  # sorted; empty in a text model
    known_latents: NDArray[np.floating[Any]]  # (known, latent_dim)
    known_popularity: Floats  # (known,)
    anchors: Rows = field(default_factory=lambda: np.empty(0, np.int64))  # places among the known
    anchor_texts: NDArray[np.float16] = field(default_factory=lambda: np.empty((0, 0), np.float16))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> ItemEncoder:
        return cls(**{part.name: arrays[part.name] for part in fields(cls) if part.name in arrays})

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Without empty anchors, which format 1 never had: an item space is named by these bytes."""
        names = [part.name for part in fields(self) if len(self.anchors) or "anchor" not in part.name]
        return {name: np.ascontiguousarray(getattr(self, name)) for name in names}

    def keys(self, ids: Sequence[str], texts: Floats, supplied: Floats | None) -> Floats:
        """(items, latent_dim + text_dim + 1), from unit text vectors."""
        places, known = look_up(self.known_ids, hash_texts(ids))
        latents = np.empty((len(ids), len(self.offset)), np.float32)
        popularity = np.zeros(len(ids), np.float32)
        latents[known] = self.known_latents[places[known]]
        popularity[known] = self.known_popularity[places[known]]
        if len(self.anchors):
            latents[~known], popularity[~known] = self._borrowed(texts[~known])
        else:  # einsum, unlike BLAS, sums in the same order whatever the number of rows
            latents[~known] = np.einsum("it,tl->il", texts[~known], self.projection) + self.offset
        if supplied is not None:
            latents = np.where(np.isnan(supplied[:, :1]), latents, supplied)
        return np.concatenate([unit(latents), texts, popularity[:, None]], 1)

    def _borrowed(self, texts: Floats) -> tuple[Floats, Floats]:
        nearest, cosines = self.nearest_anchors(texts, min(BORROWED_FROM, len(self.anchors)))
        best = cosines.max(1)
        weights = np.exp(BORROWING_SHARPNESS * (cosines - best[:, None]))
        weights /= weights.sum(1, keepdims=True)
        places = self.anchors[nearest]
        popularity = (weights * self.known_popularity[places]).sum(1) - np.maximum(CLOSE_ANCHOR - best, 0)
        return np.einsum("ia,ial->il", weights, self.known_latents[places]), popularity

    def nearest_anchors(self, texts: Floats, count: int) -> tuple[Rows, Floats]:
        """(texts, count) each, the nearest first. No text changes another's sums, as it would in BLAS."""
        nearest, cosines = np.empty((len(texts), count), np.int64), np.empty((len(texts), count), np.float32)
        for start in range(0, len(texts), BLOCK):
            block = slice(start, start + BLOCK)
            rough = self._rough_anchors.products(texts[block])
            tried = np.sort(highest(rough, min(RESCORED, len(self.anchors))))
            exact = np.einsum("iat,it->ia", self.anchor_vectors[tried], texts[block])
            best = np.arange(len(tried))[:, None], np.argsort(-exact, kind="stable")[:, :count]
            nearest[block], cosines[block] = tried[best], exact[best]
        return nearest, cosines

    def anchors_near(self, text: Floats, count: int) -> Floats:
        """The vectors of roughly the nearest, in no order."""
        rough = self._rough_anchors.products(text[None])
        near: Floats = self.anchor_vectors.take(highest(rough, min(count, len(self.anchors)))[0], axis=0)
        return near

    @cached_property
    def _rough_anchors(self) -> Nibbles:
        return Nibbles(self.anchor_vectors)

    @cached_property
    def anchor_vectors(self) -> Floats:
        return self.anchor_texts.astype(np.float32)
