"""Exact search: every key is scored roughly, and the caller scores the best of them again in float."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from dmsg_catalog.index.nibbles import Nibbles
from dmsg_catalog.space import Floats, KeyLayout, Mask, Rows

EXACT_LIMIT = 30_000  # items; beyond it a scan costs more than a search of the approximate index
LEAST_SPARE, SPARE_SHARE = 24, 0.5  # rows found beyond the count, since rough scores swap near ties


class ExactIndex:
    """Popularity stays in float: a query may weigh it far above any other number of the key."""

    name = "exact"
    recall = 1.0

    def __init__(self, keys: Floats, latent_dim: int) -> None:
        one_blas_thread()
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
        rows = np.arange(self._popularity.size) if mask is None else mask.nonzero()[0]
        if len(rows) <= count:
            return rows
        scores = self.scores(queries)
        return rows[highest(scores if mask is None else scores.take(rows, axis=1), count).ravel()]


def highest(scores: Floats, count: int) -> Rows:
    """(queries, count): the places of each query's highest scores, in no order."""
    return scores.argpartition(-count, axis=1)[:, -count:]


@cache
def one_blas_thread() -> None:
    """Requests run one to a core, and NumPy's pool of spinning threads would fight them for it."""
    ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)
