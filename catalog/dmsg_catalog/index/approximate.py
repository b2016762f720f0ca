"""Approximate search: FAISS scans 4-bit codes in the best cells, and the caller rescores what it finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.index.exact import ExactIndex, highest
from dmsg_catalog.index.gpu import GpuIndex, copy_to_gpu
from dmsg_catalog.index.keys import Keys
from dmsg_catalog.space import Floats, ItemSpace, KeyLayout, Mask, Rows, unit

CODES, CELLS = "index.faiss", "cells.npz"
FEW_SHARE = 0.003  # so small a share of eligible rows is quicker to read and score than to search for
MOST_READ = 1_000  # rows that are then read for a query: those in its best cells
NARROW = 0.02  # below this share of eligible rows, cells without one are skipped
FEWEST_FOUND = 200  # codes rank roughly, and scoring more rows again costs less than scanning more cells
MORE_PROBES = 4  # times as many, after a scan that found too few rows
SAMPLED = np.random.default_rng(0).random(128)  # where the rows lie that show what share of all pass a test
WIDE = 0.08  # from this share up, a scan that knows nothing of the test finds enough rows that pass it
OVERFETCHES = (1.4, 8)  # it finds so many times the rows that the share alone would call for
MOST_FETCHED = 8_192

Test = Callable[[Rows], Mask]


class Cells:
    """The groups of like keys, of which a search scans only the most promising."""

    def __init__(self, means: Floats, of_rows: NDArray[np.uint16], latent_dim: int) -> None:
        self.means, self.of_rows = means, of_rows  # (cells, key_dim); each row's cell
        self._centre = means.mean(axis=0)
        self._lengths = np.linalg.norm(means - self._centre, axis=1)
        self._directions = ExactIndex(unit(means - self._centre), latent_dim)

    def promise(self, queries: Floats) -> Floats:
        """(queries, cells). By direction alone: a loose cell has a short mean, yet may hold the best row."""
        return self._directions.scores(queries)

    def best(self, queries: Floats, probes: int, usable: Rows | None = None) -> tuple[Rows, Floats]:
        """(queries, probes) of the `usable` cells, and the scores of their means.

        The best come first, so that a scan soon has a bar that few rows clear.
        """
        promise, each = self.promise(queries), np.arange(len(queries))[:, None]
        cells = highest(promise, probes) if usable is None else usable[highest(promise[:, usable], probes)]
        cells = cells[each, np.argsort(-promise[each, cells], axis=1)]
        return cells, promise[each, cells] * self._lengths[cells] + (queries @ self._centre)[:, None]


class Popular:
    """The most popular rows, which are all scored: they lie far outside what their cells and codes tell."""

    def __init__(self, rows: Rows, keys: Keys, latent_dim: int) -> None:
        self.rows, self._index = rows, ExactIndex(keys[rows], latent_dim)
        self._layout = KeyLayout(latent_dim, keys.shape[1])

    def above(self, queries: Floats, bars: Floats, count: int, passes: Test | None) -> Rows:
        """Those that pass, at most `count` a query, that score above the query's bar."""
        if not len(self.rows) or not queries[:, self._layout.popularity].any():
            return self.rows[:0]
        margins = self._index.scores(queries) - bars[:, None]
        places = np.flatnonzero(margins.max(axis=0) > 0)
        if passes is not None and len(places):
            places = places[passes(self.rows[places])]
        if len(places) > count:
            places = places[highest(margins[:, places], count).ravel()]
        return self.rows[places]


@dataclass(frozen=True, eq=False)
class ApproximateIndex:
    codes: Any  # faiss.IndexIVFPQFastScan of (key - its cell's mean) @ axes
    axes: Floats  # (key_dim, two numbers for each code)
    cells: Cells
    popular: Popular
    probes: int  # cells that a search scans for each query
    recall: float
    gpu: GpuIndex | None = None
    name = "ivf-pq"

    def best(self, queries: Floats, count: int, mask: Mask | None) -> Rows:
        """At least `count` high-scoring rows in `mask` for each query, in no order and with repeats."""
        total, count = len(self.cells.of_rows), max(count, FEWEST_FOUND)
        eligible = total if mask is None else int(np.count_nonzero(mask))
        if eligible <= max(MOST_READ, count, FEW_SHARE * total):
            return self._in_best_cells(queries, max(MOST_READ, count), self._eligible(mask))
        if self.gpu and (found := self.gpu.search(queries, count, mask)) is not None:
            return found

        usable = np.arange(len(self.cells.means))
        if eligible < NARROW * total:
            usable = np.flatnonzero(np.bincount(self.cells.of_rows[self._eligible(mask)]))
        bits = None if mask is None else np.packbits(mask, bitorder="little")
        # The fewer rows are eligible, the further off the best of them lie.
        probes = round(self.probes * (total / eligible) ** 0.5)
        while True:
            probes = min(probes, len(usable))
            scores, found = self._scan(queries, count, *self.cells.best(queries, probes, usable), bits)
            if found.min() >= 0:
                passes = None if mask is None else mask.take
                popular = self.popular.above(queries, scores.min(axis=1), count, passes)
                return np.concatenate([found.ravel(), popular])
            if probes == len(usable):  # scores too flat or too large for 16 bits: any eligible rows will do
                return np.concatenate([found[found >= 0], self._eligible(mask)[:count]])
            probes *= MORE_PROBES

    def passing(self, queries: Floats, count: int, passes: Test, among: Rows | None) -> Rows | None:
        """As `best`, but with no mask: rows are found first and tested afterwards. None if too few pass.

        No row outside `among` passes.
        """
        total, count = len(self.cells.of_rows), max(count, FEWEST_FOUND)
        if among is not None and len(among) < WIDE * total:
            rows = self._in_best_cells(queries, max(MOST_READ, count), among)
            rows = rows[passes(rows)]
            if len(among) <= MOST_READ or len(rows) >= count * len(queries):
                return rows
            return self._in_best_cells(queries, max(MOST_READ, count), among[passes(among)])
        share = passes((SAMPLED * total).astype(np.int64)).mean()
        if share < WIDE or self.gpu:
            return None
        cells = self.cells.best(queries, min(self.probes, len(self.cells.means)))
        for overfetch in OVERFETCHES:
            fetched = min(round(overfetch * count / share), MOST_FETCHED)
            scores, found = self._scan(queries, fetched, *cells, None)  # the best first
            passed = (found >= 0) & passes(np.maximum(found, 0).ravel()).reshape(found.shape)
            if passed.sum(axis=1).min() >= count:
                kept = passed & (passed.cumsum(axis=1) <= count)
                popular = self.popular.above(queries, scores[kept][count - 1 :: count], count, passes)
                return np.concatenate([found[kept], popular])
        return None

    def write(self, folder: Path) -> None:
        with (folder / CODES).open("wb") as file:  # so that a full disk is an OSError
            faiss.write_index(self.codes, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
        np.savez(
            folder / CELLS,
            axes=self.axes,
            means=self.cells.means,
            cells=self.cells.of_rows,
            popular=self.popular.rows,
            probes=self.probes,
            recall=self.recall,
        )

    def _eligible(self, mask: Mask | None) -> Rows:
        return np.arange(len(self.cells.of_rows)) if mask is None else np.flatnonzero(mask)

    def _in_best_cells(self, queries: Floats, count: int, rows: Rows) -> Rows:
        if len(rows) <= count:
            return rows
        promise = self.cells.promise(queries).take(self.cells.of_rows[rows], axis=1)
        return rows[highest(promise, count).ravel()]

    def _scan(
        self, queries: Floats, count: int, cells: Rows, offsets: Floats, bits: NDArray[np.uint8] | None
    ) -> tuple[Floats, Rows]:
        """(queries, count) scores and rows, with row -1 where the cells held too few.

        It calls FAISS's C++ method, since the Python one takes no parameters.
        """
        faiss.omp_set_num_threads(1)  # it holds for the calling thread alone
        params = faiss.SearchParametersIVF()
        params.nprobe = cells.shape[1]
        if bits is not None:
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            params.sel = selector
        scores, rows = np.empty((len(queries), count), np.float32), np.empty((len(queries), count), np.int64)
        arrays = [np.ascontiguousarray(each) for each in (queries @ self.axes, cells, offsets, scores, rows)]
        first, *rest = map(faiss.swig_ptr, arrays)
        self.codes.search_preassigned_c(len(queries), first, count, *rest, False, params)
        return scores, rows


def read_index(folder: Path, keys: Keys, space: ItemSpace) -> ApproximateIndex:
    with np.load(folder / CELLS) as saved:
        popular = saved.get("popular", np.empty(0, np.int64))  # store format 1 has none
        index = ApproximateIndex(
            codes=faiss.read_index(str(folder / CODES)),
            axes=saved["axes"],
            cells=Cells(saved["means"], saved["cells"], space.latent_dim),
            popular=Popular(popular, keys, space.latent_dim),
            probes=int(saved["probes"]),
            recall=float(saved["recall"]),
        )
    if space.gpu and faiss.get_num_gpus():
        return replace(index, gpu=copy_to_gpu(index.cells.means, index.probes, keys))
    return index
