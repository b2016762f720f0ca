"""Keep the process small, and make a freed catalog's memory go back to the operating system."""

import ctypes
import platform
import sys

import pyarrow as pa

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


def trim() -> None:
    """Give back the holes that loading a catalog leaves among blocks still in use."""
    if GLIBC:
        GLIBC.malloc_trim(0)
