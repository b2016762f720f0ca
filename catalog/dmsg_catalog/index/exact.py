"""Exact search: every key is scored."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from dmsg_catalog.space import Floats, Mask, Rows

EXACT_LIMIT = 30_000  # items; beyond it a scan costs more than a search of the approximate index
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
    """A flat FAISS search would read all the keys once for each slot. This reads them once for the slate."""

    name = "exact"
    recall = 1.0

    def __init__(self, keys: Floats, latent_dim: int) -> None:
        columns = np.ascontiguousarray(keys.T)  # (key_dim, n): BLAS streams this way round twice as fast
        self._heads, self._tails = columns[:latent_dim], columns[latent_dim:]

    def scores(self, latents: Floats, shared: Floats) -> Floats:
        """(slots, n)"""
        one_blas_thread()
        split = len(self._heads)
        heads, of_tails = latents + shared[:split], shared[split:] @ self._tails
        if not heads.any():  # a search by text alone
            return np.tile(of_tails, (len(latents), 1))
        scores: Floats = heads @ self._heads
        scores += of_tails
        return scores

    def search(self, latents: Floats, shared: Floats, depth: int, mask: Mask | None) -> Shortlist:
        """The rows that come nearest to the best score of any slot."""
        count = 4 * depth
        rows = np.arange(self._heads.shape[1]) if mask is None else np.flatnonzero(mask)
        if len(rows) <= count:
            return everything(rows, len(latents))
        scores = self.scores(latents, shared)
        if mask is not None:
            scores = scores.take(rows, axis=1)
        best = scores.max(axis=1)
        scores -= best[:, None]
        gaps = scores.max(axis=0)
        cut = np.partition(gaps, -count)[-count]
        kept = rows[gaps >= cut]
        if len(kept) == len(rows):
            return everything(rows, len(latents))
        return Shortlist(kept, best + cut, complete=False)


@cache
def one_blas_thread() -> None:
    """Requests run one to a core, and NumPy's pool of spinning threads would fight them for it."""
    ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)
