"""Exact search: every key is scored, in int8."""

from dataclasses import dataclass
from functools import cache

import numkong
import numpy as np
from threadpoolctl import ThreadpoolController

from dmsg_catalog.space import Floats, KeyLayout, Mask, Rows

EXACT_LIMIT = 30_000  # items; beyond it a scan costs more than a search of the approximate index
LARGEST_CODE = 127
TINY = np.float32(1e-12)  # stands in for a scale of zero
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
    """One pass over the codes serves all the queries, without the GIL, and gives the same sums on any CPU.

    Popularity stays in float: a query may weigh it far above any other number of the key.
    """

    name = "exact"
    recall = 1.0

    def __init__(self, keys: Floats, latent_dim: int) -> None:
        one_blas_thread()
        self._keys = keys
        self._layout = KeyLayout(latent_dim, keys.shape[1])
        self._popularity = keys[:, self._layout.popularity].T.copy()  # (1, n)
        self._coded = slice(self._layout.latent.start, self._layout.text.stop)
        vectors = keys[:, self._coded]
        self._scales = np.abs(vectors).max(axis=0, initial=TINY) / LARGEST_CODE  # of each dimension
        self._codes = (
            numkong.dots_pack(np.rint(vectors / self._scales).astype(np.int8)) if len(keys) else None
        )

    def scores(self, queries: Floats) -> Floats:
        """(queries, n). Rounding to int8 moves a score by about a hundredth of the scores' spread."""
        scaled = queries[:, self._coded] * self._scales
        steps = np.abs(scaled).max(axis=1, keepdims=True, initial=TINY) / LARGEST_CODE
        assert self._codes is not None
        sums = numkong.dots_packed(np.rint(scaled / steps).astype(np.int8), self._codes)
        scores: Floats = np.multiply(np.asarray(sums), steps, dtype=np.float32)
        scores += queries[:, self._layout.popularity] * self._popularity
        return scores

    def best(self, queries: Floats, count: int, mask: Mask | None) -> Rows:
        """The `count` rows in `mask` that score highest for each query, in no order and with repeats."""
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
