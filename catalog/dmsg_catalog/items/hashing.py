"""64-bit hashes of texts and of columns' values, the same in every process."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from dmsg_catalog.items.arrow import to_numpy
from dmsg_catalog.space import Rows

Hashes = NDArray[np.uint64]
CHUNK = 8_192  # rows that a build holds as Python objects or as float32 keys at one time
ODD = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads a number's bits, and loses none


def hash_texts(texts: Iterable[str]) -> Hashes:
    """The odds of any clash among ten million ids are three in a million."""
    return np.array([xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) for text in texts], np.uint64)


def hash_column(column: pa.Array) -> Hashes:
    """Of text with no nulls."""
    starts = range(0, len(column) or 1, CHUNK)
    return np.concatenate([hash_texts(column[start : start + CHUNK].to_pylist()) for start in starts])


def hash_values(column: pa.Array) -> Hashes:
    """Of any attribute, however it is laid out in memory. Null gives 0, and 5 the same as 5.0."""
    if pa.types.is_list(column.type):
        starts = np.concatenate([[0], np.cumsum(to_numpy(column.value_lengths()))])
        return hash_runs(hash_values(column.flatten()), starts)
    present = column.drop_null()
    if pa.types.is_dictionary(column.type):
        found = hash_column(column.dictionary)[to_numpy(present.indices)]
    elif column.type == pa.large_string():
        found = hash_column(present)
    else:
        found = mixed(to_numpy(present).astype(np.float64).view(np.uint64) + ODD)
    hashes = np.zeros(len(column), np.uint64)
    hashes[to_numpy(column.is_valid())] = found
    return hashes


def hash_runs(hashes: Hashes, starts: Rows) -> Hashes:
    """One hash for each run of hashes. Their order counts."""
    places = np.arange(len(hashes)) - np.repeat(starts[:-1], np.diff(starts))
    sums = np.zeros(len(hashes) + 1, np.uint64)
    np.cumsum(mixed(hashes + places.astype(np.uint64)), out=sums[1:])
    return np.diff(sums[starts])


def mixed(hashes: Hashes) -> Hashes:
    """Scrambled, so that sums of them do not cancel. 0 stays 0."""
    half = np.uint64(32)
    once = (hashes ^ (hashes >> half)) * ODD
    return (once ^ (once >> half)) * ODD
