"""Scoring the codes of listed rows. FAISS's fast scan cannot: it interleaves a cell's rows 32 at a time."""

from functools import cached_property
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.space import AnyRows, Floats

Bytes = NDArray[np.uint8]
LEVELS = 256
CELLS_AT_ONCE = 16  # so that what is being unpacked stays in the CPU's cache
BLOCK_ORDER = np.arange(32).reshape(2, 2, 8).transpose(0, 2, 1).ravel()  # the rows of a block, as stored


class RowCodes:
    """A second copy of an index's codes, row by row, which is made at first use."""

    def __init__(self, index: Any) -> None:
        self._index = index

    def warm(self) -> None:
        self._codes, self._quantizer  # noqa: B018

    def best(self, turned: Floats, rows: AnyRows, offsets: Floats, count: int) -> tuple[Floats, AnyRows]:
        """The best `count` scores and rows, in order. Each row's offset is added to its code's score."""
        quantizer, low = self._quantizer, offsets.min()
        step = max(offsets.max() - low, np.float32(1e-30)) / (LEVELS - 1)
        codes = np.empty((len(rows), quantizer.M), np.uint8)
        codes[:, :-1], codes[:, -1] = self._codes.take(rows, axis=0), (offsets - low) / step + 0.5
        query = np.zeros(quantizer.d, np.float32)
        query[: len(turned)], query[-1] = turned, step
        scores, places = np.empty(count, np.float32), np.empty(count, np.int64)
        heap = faiss.float_minheap_array_t()
        heap.nh, heap.k, heap.val, heap.ids = 1, count, faiss.swig_ptr(scores), faiss.swig_ptr(places)
        faiss.omp_set_num_threads(1)
        quantizer.search_ip(faiss.swig_ptr(query), 1, faiss.swig_ptr(codes), len(rows), heap)
        return scores + low, rows[places]

    @cached_property
    def _quantizer(self) -> Any:
        """It reads each byte as one code, which is quicker than two. A last byte stands for its own value."""
        narrow, pairs = self._index.pq, self._index.M2 // 2
        halves = np.zeros((2 * pairs + 2, narrow.ksub, narrow.dsub), np.float32)
        halves[: narrow.M] = faiss.vector_to_array(narrow.centroids).reshape(narrow.M, narrow.ksub, -1)
        high, low = np.divmod(np.arange(LEVELS), narrow.ksub)
        centroids = np.concatenate([halves[::2, low], halves[1::2, high]], axis=2)
        centroids[-1, :, -1] = np.arange(LEVELS)
        quantizer = faiss.ProductQuantizer(centroids[:, 0].size, len(centroids), 8)
        faiss.copy_array_to_vector(centroids.ravel(), quantizer.centroids)
        return quantizer

    @cached_property
    def _codes(self) -> Bytes:
        """FAISS's own `unpack_all` takes ten times as long."""
        index, width = self._index, self._index.M2 // 2
        lists, block = index.invlists, len(BLOCK_ORDER)
        codes = np.empty((index.ntotal + 1, width), np.uint8)  # the last row takes the blocks' padding
        for first in range(0, index.nlist, CELLS_AT_ONCE):
            packed, rows = [np.empty(0, np.uint8)], [np.empty(0, np.int64)]
            for cell in range(first, min(first + CELLS_AT_ONCE, index.nlist)):
                if size := lists.list_size(cell):
                    padding = -size % block
                    packed.append(faiss.rev_swig_ptr(lists.get_codes(cell), (size + padding) * width))
                    rows += faiss.rev_swig_ptr(lists.get_ids(cell), size), np.full(padding, -1)
            places = np.concatenate(rows).reshape(-1, block)[:, BLOCK_ORDER]
            codes[places.ravel()] = _unpacked(np.concatenate(packed).reshape(-1, width, 2, block // 2))
        return codes


def _unpacked(blocks: Bytes) -> Bytes:
    """From (blocks, pairs of codes, 2, 16), where a byte holds one code of two rows, to (rows, pairs)."""
    even, odd = np.ascontiguousarray(blocks.transpose(2, 0, 3, 1))
    return np.hstack([even & 15 | odd * 16, even >> 4 | odd & 240]).reshape(-1, blocks.shape[1])
