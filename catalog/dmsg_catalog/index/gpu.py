"""A large catalog's copy on faiss-gpu. The CPU index stays, and answers whatever the copy cannot."""

import logging
import weakref
from functools import cache
from threading import RLock
from typing import Any

import faiss

from dmsg_catalog.index.keys import Keys
from dmsg_catalog.index.passing import Test, first_passing
from dmsg_catalog.items.records import CHUNK
from dmsg_catalog.space import Floats, Rows, unit

MAX_PROBES = MOST_FOUND = 2_048  # FAISS's caps on a GPU
OVERFETCH = 4  # a GPU index ignores id selectors, so it finds so many times the rows, and a test sifts them
SCRATCH_BYTES = 256 << 20
log = logging.getLogger("dmsg.catalog")
# Two threads in one StandardGpuResources abort the process, even if one only clones or frees.
_lock = RLock()


class GpuIndex:
    def __init__(self, empty: Any, probes: int) -> None:
        self._failed = False
        with _lock:
            self._held: list[Any] = [faiss.index_cpu_to_gpu(_resources(), 0, empty)]
            weakref.finalize(self, _free, self._held)
            self._held[0].nprobe = min(probes, MAX_PROBES)

    def add(self, keys: Floats) -> None:
        with _lock:
            self._held[0].add(keys)

    def search(self, queries: Floats, count: int, passes: Test) -> Rows | None:
        """`count` rows for each query, or None if too few pass or the card has no memory left."""
        asked = min(OVERFETCH * count, MOST_FOUND)
        try:
            with _lock:
                found: Rows = self._held[0].search(queries, asked)[1]
        except (RuntimeError, MemoryError) as error:
            if not self._failed:
                log.warning("searches that fail on the GPU are done on the CPU: %s", error)
            self._failed = True
            return None
        kept = first_passing(found, count, passes)
        return None if kept is None else found[kept]


def copy_to_gpu(means: Floats, probes: int, keys: Keys) -> GpuIndex | None:
    """4-bit codes have no GPU form, so the copy holds float16 keys. None if the card has no room for them."""
    cells, key_dim = means.shape
    quantizer = faiss.IndexFlatIP(key_dim)
    quantizer.add(unit(means))
    half, metric = faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
    empty = faiss.IndexIVFScalarQuantizer(quantizer, key_dim, cells, half, metric, False)
    empty.is_trained = True
    try:
        # Its cells are drawn a little differently from those whose recall was measured, so it scans more.
        copy = GpuIndex(empty, 2 * probes)
        for start in range(0, len(keys), CHUNK):  # searches of the old version go on between chunks
            copy.add(keys[start : start + CHUNK])
    except (RuntimeError, MemoryError) as error:
        log.warning(
            "the catalog is searched on the CPU, because FAISS could not copy it to the GPU: %s", error
        )
        return None
    return copy


@cache
def _resources() -> Any:
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(SCRATCH_BYTES)
    return resources


def _free(held: list[Any]) -> None:
    with _lock:
        held.clear()
