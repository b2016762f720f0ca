"""Approximate search: FAISS scans 4-bit codes in the best cells, and the caller rescores what it finds."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.index.exact import ExactIndex, highest
from dmsg_catalog.index.gpu import GpuIndex, copy_to_gpu
from dmsg_catalog.index.keys import Keys
from dmsg_catalog.index.listed import RowCodes
from dmsg_catalog.index.passing import Test, any_row, first_passing
from dmsg_catalog.space import AnyRows, Floats, ItemSpace, KeyLayout, Mask, Rows, is_in, unit

CODES, CELLS = "index.faiss", "cells.npz"
FEWEST_FOUND = 200  # codes rank roughly, and scoring more rows again costs less than scanning more cells
SAMPLED = np.random.default_rng(0).random(128)  # where the rows lie that show what share of some pass a test
WIDE = 0.08  # from this share up, a scan that knows nothing of the test finds enough rows that pass it
OVERFETCHES = (1.4, 8)  # it finds so many times the rows that the share alone would call for
MOST_FETCHED = 8_192
# Of listed rows, those in the best cells are compared by their codes. The fewer are listed, the further off
# the best of them lie: the cells that count grow with this power of the rows that there are for each.
REACH = 0.2
FEWEST_COMPARED, MOST_COMPARED = 4_096, 16_384
ROUGH_PROBES, ROUGH_FOUND = 48, 32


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

    def offsets(self, queries: Floats, promise: Floats) -> Floats:
        """(queries, cells): the scores of their means."""
        offsets: Floats = promise * self._lengths + (queries @ self._centre)[:, None]
        return offsets

    def best(self, queries: Floats, probes: int) -> tuple[Rows, Floats]:
        """(queries, probes) cells, and their offsets.

        The best come first, so that a scan soon has a bar that few rows clear.
        """
        promise, each = self.promise(queries), np.arange(len(queries))[:, None]
        cells = highest(promise, min(probes, len(self.means)))
        cells = cells[each, np.argsort(-promise[each, cells], axis=1)]
        return cells, self.offsets(queries, promise)[each, cells]


class Popular:
    """The most popular rows, which are all scored: they lie far outside what their cells and codes tell."""

    def __init__(self, rows: Rows, keys: Keys, latent_dim: int) -> None:
        self.rows, self._index = rows, ExactIndex(keys[rows], latent_dim)
        self._layout = KeyLayout(latent_dim, keys.shape[1])

    def above(self, queries: Floats, bars: Floats, count: int, passes: Test) -> Rows:
        """Those that pass, at most `count` a query, that score above the query's bar."""
        if not len(self.rows) or not queries[:, self._layout.popularity].any():
            return self.rows[:0]
        margins = self._index.scores(queries) - bars[:, None]
        places = np.flatnonzero(margins.max(axis=0) > 0)
        if len(places):
            places = places[passes(self.rows[places])]
        if len(places) > count:
            places = places[highest(margins[:, places], count).ravel()]
        return self.rows[places]


@dataclass(frozen=True, eq=False)
class ApproximateIndex:
    codes: Any  # faiss.IndexIVFPQFastScan of (key - its cell's mean) @ axes
    row_codes: RowCodes
    axes: Floats  # (key_dim, two numbers for each code)
    cells: Cells
    popular: Popular
    probes: int  # cells that a search scans for each query
    recall: float
    gpu: GpuIndex | None = None
    fewest_found: int = FEWEST_FOUND
    name = "ivf-pq"

    def rough(self) -> ApproximateIndex:
        """For searches where good rows will do in place of the very best."""
        return replace(self, probes=ROUGH_PROBES, fewest_found=ROUGH_FOUND)

    def best(self, queries: Floats, count: int, mask: Mask | None) -> Rows:
        """At least `count` high-scoring rows in `mask` for each query, in no order and with repeats."""
        passes = any_row if mask is None else mask.take
        if (found := self.passing(queries, count, passes)) is not None:
            return found
        rows = np.arange(len(self.cells.of_rows)) if mask is None else np.flatnonzero(mask)
        return self.among(queries, count, rows)

    def passing(self, queries: Floats, count: int, passes: Test) -> Rows | None:
        """As `best`, but with no mask: rows are found first and tested afterwards. None if too few pass."""
        count = max(count, self.fewest_found)
        share = passes(_sampled(len(self.cells.of_rows))).mean()
        if share < WIDE:
            return None
        if self.gpu and (on_gpu := self.gpu.search(queries, count, passes)) is not None:
            return on_gpu
        cells = self.cells.best(queries, self.probes)
        for overfetch in OVERFETCHES:
            scores, found = self._scan(queries, min(round(overfetch * count / share), MOST_FETCHED), *cells)
            if (kept := first_passing(found, count, passes)) is not None:
                popular = self.popular.above(queries, scores[kept][count - 1 :: count], count, passes)
                return np.concatenate([found[kept], popular])
        return None

    def among(self, queries: Floats, count: int, rows: AnyRows, passes: Test = any_row) -> Rows:
        """As `best`, of those of the ascending `rows` that pass."""
        count = max(count, self.fewest_found)
        if len(rows) > FEWEST_COMPARED and (share := passes(rows[_sampled(len(rows))]).mean()) >= WIDE:
            found = self._listed(queries, count, round(OVERFETCHES[0] * count / share), rows, passes)
            if found is not None:
                return found
        rows = rows[passes(rows)]
        found = self._listed(queries, count, count, rows, any_row)
        return rows.astype(np.int64) if found is None else found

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

    def _listed(self, queries: Floats, count: int, fetched: int, rows: AnyRows, passes: Test) -> Rows | None:
        """None if there are no more than `fetched` rows, or if too few of a query's best `fetched` pass."""
        if len(rows) <= fetched:
            return None
        share = self.probes / len(self.cells.means) * (len(self.cells.of_rows) / len(rows)) ** REACH
        compared = max(min(round(share * len(rows)), MOST_COMPARED), FEWEST_COMPARED, 2 * fetched)
        cells, promise = self.cells.of_rows.take(rows), self.cells.promise(queries)
        each, best = zip(queries @ self.axes, promise, self.cells.offsets(queries, promise), strict=True), []
        for turned, its_promise, offsets in each:
            near = _about_the_highest(its_promise, cells, compared)
            best.append(self.row_codes.best(turned, rows[near], offsets.take(cells[near]), fetched))
        scores, found = map(np.array, zip(*best, strict=True))
        if (kept := first_passing(found, count, passes)) is None:
            return None

        def is_listed(some: AnyRows) -> Mask:
            return is_in(some.astype(rows.dtype), rows) & passes(some)

        popular = self.popular.above(queries, scores[kept][count - 1 :: count], count, is_listed)
        return np.concatenate([found[kept], popular])

    def _scan(self, queries: Floats, count: int, cells: Rows, offsets: Floats) -> tuple[Floats, Rows]:
        """(queries, count) scores and rows, the best first, with row -1 where the cells held too few.

        It calls FAISS's C++ method, since the Python one takes no parameters.
        """
        faiss.omp_set_num_threads(1)  # it holds for the calling thread alone
        params = faiss.SearchParametersIVF()
        params.nprobe = cells.shape[1]
        scores, rows = np.empty((len(queries), count), np.float32), np.empty((len(queries), count), np.int64)
        arrays = [np.ascontiguousarray(each) for each in (queries @ self.axes, cells, offsets, scores, rows)]
        first, *rest = map(faiss.swig_ptr, arrays)
        self.codes.search_preassigned_c(len(queries), first, count, *rest, False, params)
        return scores, rows


def _sampled(count: int) -> Rows:
    return (SAMPLED * count).astype(np.int64)


def _about_the_highest(promise: Floats, cells: NDArray[np.uint16], count: int) -> Rows:
    """The places in `cells` of the `count` most promising, and of any that share a cell with the last."""
    if len(cells) <= count:
        return np.arange(len(cells))
    order = np.argsort(-promise)
    enough = np.bincount(cells, minlength=len(promise))[order].cumsum().searchsorted(count)
    wanted = np.zeros(len(promise), np.bool_)
    wanted[order[: enough + 1]] = True
    return np.flatnonzero(wanted.take(cells))


def read_index(folder: Path, keys: Keys, space: ItemSpace) -> ApproximateIndex:
    with np.load(folder / CELLS) as saved:
        popular = saved.get("popular", np.empty(0, np.int64))  # store format 1 has none
        codes = faiss.read_index(str(folder / CODES))
        index = ApproximateIndex(
            codes=codes,
            row_codes=RowCodes(codes),
            axes=saved["axes"],
            cells=Cells(saved["means"], saved["cells"], space.latent_dim),
            popular=Popular(popular, keys, space.latent_dim),
            probes=int(saved["probes"]),
            recall=float(saved["recall"]),
        )
    if space.gpu and faiss.get_num_gpus():
        return replace(index, gpu=copy_to_gpu(index.cells.means, index.probes, keys))
    return index
