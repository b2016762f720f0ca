"""Approximate search: FAISS scans 4-bit codes in the best cells, and rounding rescores what it finds."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.index.exact import ExactIndex, Shortlist, everything
from dmsg_catalog.index.gpu import GpuIndex, copy_to_gpu
from dmsg_catalog.index.keys import Keys
from dmsg_catalog.space import Floats, ItemSpace, Mask, Rows

CODES, CELLS = "index.faiss", "cells.npz"
SAVED = ("axes", "means", "cells", "probes", "recall")
# So few eligible rows, or so small a share, are quicker to read and score than to search for.
FEW_ROWS, FEW_SHARE = 1_000, 0.0015
MAX_DEPTH = 128  # each find costs a read
NARROW = 0.1  # below this share of eligible rows, cells without one are skipped


def queries(latents: Floats, shared: Floats) -> Floats:
    """(slots, key_dim): each slot's whole score as one inner product."""
    joint = np.tile(shared, (len(latents), 1))
    joint[:, : latents.shape[1]] += latents
    return joint


@dataclass(frozen=True, eq=False)
class ApproximateIndex:
    codes: Any  # faiss.IndexIVFPQFastScan of (key - its cell's mean) @ axes
    axes: Floats  # (key_dim, two numbers for each code)
    means: Floats  # (cells, key_dim)
    router: ExactIndex  # of the means
    cells: NDArray[np.uint16]  # of each row
    probes: int  # cells that a search scans for each slot
    recall: float
    gpu: GpuIndex | None = None
    name = "ivf-pq"

    def search(self, latents: Floats, shared: Floats, depth: int, mask: Mask | None) -> Shortlist:
        total = len(self.cells)
        eligible = total if mask is None else int(np.count_nonzero(mask))
        if eligible <= max(FEW_ROWS, FEW_SHARE * total):
            return everything(np.arange(total) if mask is None else np.flatnonzero(mask), len(latents))
        floor = np.full(len(latents), -np.inf, np.float32)
        joint, depth = queries(latents, shared), min(depth, MAX_DEPTH)
        if self.gpu and (rows := self.gpu.search(joint, depth, mask)) is not None:
            return Shortlist(rows, floor, complete=False)

        faiss.omp_set_num_threads(1)  # it holds for the calling thread alone
        offsets = self.router.scores(latents, shared)  # (slots, cells)
        usable = np.arange(len(self.means))
        if mask is not None and eligible < NARROW * total:
            usable = np.flatnonzero(np.bincount(self.cells[np.flatnonzero(mask)]))
            offsets = offsets.take(usable, axis=1)
        bits = None if mask is None else np.packbits(mask, bitorder="little")
        turned = joint @ self.axes
        # The fewer rows are eligible, the further off the best of them lie.
        probes = round(self.probes * (total / eligible) ** 0.5)
        while True:
            probes = min(probes, len(usable))
            best = np.argpartition(offsets, -probes, axis=1)[:, -probes:]
            found = self._scan(turned, depth, usable[best], np.take_along_axis(offsets, best, axis=1), bits)
            if found.min() >= 0:
                return Shortlist(np.unique(found), floor, complete=False)
            if probes == len(usable):  # scores too flat or too large for 16 bits: any eligible rows will do
                rows = np.arange(total) if mask is None else np.flatnonzero(mask)
                return Shortlist(np.union1d(found[found >= 0], rows[:depth]), floor, complete=False)
            probes *= 4

    def write(self, folder: Path) -> None:
        with (folder / CODES).open("wb") as file:  # so that a full disk is an OSError
            faiss.write_index(self.codes, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
        np.savez(folder / CELLS, **{name: getattr(self, name) for name in SAVED})

    def _scan(
        self, turned: Floats, depth: int, cells: Rows, offsets: Floats, bits: NDArray[np.uint8] | None
    ) -> Rows:
        """(slots, depth) rows, with -1 where the cells held too few. FAISS's wrapper takes no parameters."""
        params = faiss.SearchParametersIVF()
        params.nprobe = cells.shape[1]
        if bits is not None:
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            params.sel = selector
        scores, rows = np.empty((len(turned), depth), np.float32), np.empty((len(turned), depth), np.int64)
        arrays = [np.ascontiguousarray(array) for array in (turned, cells, offsets, scores, rows)]
        first, *rest = map(faiss.swig_ptr, arrays)
        self.codes.search_preassigned_c(len(turned), first, depth, *rest, False, params)
        return rows


def read_index(folder: Path, keys: Keys, space: ItemSpace) -> ApproximateIndex:
    with np.load(folder / CELLS) as saved:
        axes, means, cells, probes, recall = (saved[name] for name in SAVED)
    codes = faiss.read_index(str(folder / CODES))
    index = ApproximateIndex(
        codes, axes, means, ExactIndex(means, space.latent_dim), cells, int(probes), float(recall)
    )
    if space.gpu and faiss.get_num_gpus():
        return replace(index, gpu=copy_to_gpu(means, index.probes, keys))
    return index
