"""The item encoder: from an item's id and text to its key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.items.records import hash_texts
from dmsg_catalog.space import Floats, unit


@dataclass(frozen=True)
class ItemEncoder:
    """A latent is the one supplied, else the one learned for the id, else an estimate from the text."""

    projection: Floats  # (text_dim, latent_dim): PCA, or a regression onto co-occurrence vectors
    offset: Floats  # (latent_dim,)
    known_ids: NDArray[np.uint64]  # sorted hashes; empty in a text model
    known_latents: Floats  # (known, latent_dim)
    known_popularity: Floats  # (known,)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "ItemEncoder":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    def keys(self, ids: Sequence[str], texts: Floats, supplied: Floats | None) -> Floats:
        """(items, latent_dim + text_dim + 1), from unit text vectors."""
        # einsum, unlike BLAS, sums in the same order whatever the number of rows.
        latents = np.einsum("it,tl->il", texts, self.projection) + self.offset
        popularity = np.zeros((len(ids), 1), np.float32)
        if len(self.known_ids):
            hashes = hash_texts(ids)
            at = np.searchsorted(self.known_ids, hashes).clip(max=len(self.known_ids) - 1)
            known = self.known_ids[at] == hashes
            latents[known] = self.known_latents[at[known]]
            popularity[known, 0] = self.known_popularity[at[known]]
        if supplied is not None:
            latents = np.where(np.isnan(supplied[:, :1]), latents, supplied)
        return np.concatenate([unit(latents), texts, popularity], 1)
