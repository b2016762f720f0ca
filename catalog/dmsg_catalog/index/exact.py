"""Exact search: every key is scored roughly, and the caller scores the best of them again in float."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from dmsg_catalog.index.nibbles import Nibbles
from dmsg_catalog.space import Floats, KeyLayout, Mask, Rows

EXACT_LIMIT = 30_000  # items; beyond it a scan costs more than a search of the approximate index
LEAST_SPARE, SPARE_SHARE = 24, 0.5  # rows found beyond the count, since rough scores swap near ties
DEPTH = 24  # candidates for each slot in a first search, beyond the number of slots


@dataclass(frozen=True)
class Shortlist:
    rows: Rows  # ascending
    # (slots,) No eligible row that was left out scores above this. An approximate search cannot know: -inf.
    floor: Floats
    complete: bool  # no eligible row was left out


def everything(rows: Rows, slots: int) -> Shortlist:
    return Shortlist(rows, np.full(slots, -np.inf, np.float32), complete=True)


class ExactIndex:
    """Popularity stays in float: a query may weigh it far above any other number of the key."""

    name = "exact"
    recall = 1.0

    def __init__(self, keys: Floats, latent_dim: int) -> None:
        one_blas_thread()
        self._keys = keys
        self._layout = layout = KeyLayout(latent_dim, keys.shape[1])
        self._popularity = keys[:, layout.popularity].T.copy()  # (1, n)
        parts = (part for part in (layout.latent, layout.text) if keys[:, part].size)
        self._parts = [(part, Nibbles(keys[:, part])) for part in parts]

    def scores(self, queries: Floats) -> Floats:
        """(queries, n), roughly. A part of the keys to which no query gives weight is not read."""
        scores: Floats = queries[:, self._layout.popularity] * self._popularity
        for part, codes in self._parts:
            if queries[:, part].any():
                scores += codes.products(queries[:, part])
        return scores

    def best(self, queries: Floats, count: int, mask: Mask | None) -> Rows:
        """Rows in `mask`, in no order and with repeats, among which are each query's best `count`."""
        count += max(LEAST_SPARE, round(SPARE_SHARE * count))
        rows = np.arange(self._popularity.size) if mask is None else np.flatnonzero(mask)
        if len(rows) <= count:
            return rows
        scores = self.scores(queries)
        return rows[highest(scores if mask is None else scores.take(rows, axis=1), count).ravel()]

    def search(self, latents: Floats, shared: Floats, depth: int, mask: Mask | None) -> Shortlist:
        """The rows that come nearest to the best score of any slot."""
        count = 4 * depth
        rows = np.arange(len(self._keys)) if mask is None else np.flatnonzero(mask)
        if len(rows) <= count:
            return everything(rows, len(latents))
        scores = (latents @ self._keys[:, self._layout.latent].T + self._keys @ shared).take(rows, axis=1)
        best = scores.max(axis=1)
        scores -= best[:, None]
        gaps = scores.max(axis=0)
        cut = np.partition(gaps, -count)[-count]
        kept = rows[gaps >= cut]
        if len(kept) == len(rows):
            return everything(rows, len(latents))
        return Shortlist(kept, best + cut, complete=False)


def highest(scores: Floats, count: int) -> Rows:
    """(queries, count): the places of each query's highest scores, in no order."""
    return np.argpartition(scores, -count, axis=1)[:, -count:]


@cache
def one_blas_thread() -> None:
    """Requests run one to a core, and NumPy's pool of spinning threads would fight them for it."""
    ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)
