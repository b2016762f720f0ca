"""Keep the process small, and make a freed catalog's memory go back to the operating system."""

import ctypes
import gc
import os
import platform
import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import pyarrow as pa

from dmsg.inference.runtime.cores import CGROUP
from dmsg_service.settings import MB

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, only to ask if a list is a Series. That costs 40 MB."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the service does without pandas", name=name)


def configure() -> None:
    # Left alone, glibc raises these thresholds as it sees large blocks freed, and then keeps such blocks in
    # each thread's arena: several catalogs' worth, after a few swaps. Requests' arrays stay below them.
    if GLIBC:
        GLIBC.mallopt(M_MMAP_THRESHOLD, 4 * MB)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 4 * MB)
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own pool keeps what it frees, too
    sys.meta_path.insert(0, _WithoutPandas())


@cache
def limit(cgroup: Path = CGROUP) -> int:
    """The machine's bytes, or the container's if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroup v2, v1
        with suppress(OSError, ValueError):  # no such file, or the limit is "max"
            limits.append(int((cgroup / name).read_text()))
    return min(limits)


def peak() -> int:
    """The most bytes that this process has had resident."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def collect() -> None:
    """A model refers to itself, so only a collection frees it, and that skips frozen objects."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def trim() -> None:
    """Give back the holes that loading a catalog leaves among blocks still in use."""
    if GLIBC:
        GLIBC.malloc_trim(0)
