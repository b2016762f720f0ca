"""The items of a catalog that score highest against some queries."""

import numpy as np

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.index.exact import highest
from dmsg_catalog.space import Floats, Mask, Rows


def nearest(catalog: Catalog, queries: Floats, count: int, mask: Mask | None) -> tuple[Rows, Floats]:
    """Ascending rows in `mask`, among them the best `count` for each query, and their keys.

    `queries` is (queries, key width). A mask of None stands for every live row. In a large catalog the
    search is approximate: it finds nearly all of the very best rows, and fewer of those near the count.
    """
    queries = np.asarray(queries, np.float32)
    mask = catalog.alive if mask is None else mask
    found, start = [], 0
    for segment in catalog.segments:
        part = None if mask is None else mask[start : start + len(segment)]
        found.append(segment.index.best(queries, count, part) + start)
        start += len(segment)
    rows = distinct(np.concatenate(found))
    keys = catalog.keys(rows)
    if len(rows) <= count:
        return rows, keys
    kept = distinct(highest(queries @ keys.T, count).ravel())
    return rows[kept], keys[kept]


def distinct(rows: Rows) -> Rows:
    """Ascending. On a few hundred rows, np.unique takes several times as long."""
    rows = np.sort(rows)
    first = np.ones(len(rows), np.bool_)
    first[1:] = rows[1:] != rows[:-1]
    return rows[first]
