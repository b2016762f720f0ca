"""The items of a catalog that score highest against some queries."""

from dataclasses import replace

import numpy as np

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.index.exact import ExactIndex, highest
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.segment import Segment
from dmsg_catalog.space import AnyRows, Floats, Mask, Rows


def nearest(
    catalog: Catalog, queries: Floats, count: int, eligible: Eligible | Mask | None
) -> tuple[Rows, Floats]:
    """Ascending eligible rows, among them the best `count` for each query, and their keys.

    `queries` is (queries, key width). None stands for every live row. In a large catalog the search is
    approximate: it finds nearly all of the very best rows, and fewer of those near the count.
    """
    queries = np.asarray(queries, np.float32)
    eligible = catalog.alive if eligible is None else eligible
    found, start = [], 0
    for segment in catalog.segments:
        found.append(_best(segment, start, queries, count, eligible) + start)
        start += len(segment)
    rows = distinct(np.concatenate(found))
    keys = catalog.keys(rows)
    if len(rows) <= count:
        return rows, keys
    kept = distinct(highest(queries @ keys.T, count).ravel())
    return rows[kept], keys[kept]


def _best(
    segment: Segment, start: int, queries: Floats, count: int, eligible: Eligible | Mask | None
) -> Rows:
    """Rows of the segment, whose first is the catalog's `start`."""
    index, stop = segment.index, start + len(segment)
    if not isinstance(eligible, Eligible):
        return index.best(queries, count, None if eligible is None else eligible[start:stop])
    if isinstance(index, ExactIndex):
        return index.best(queries, count, eligible[np.arange(start, stop)] if start else eligible.mask[:stop])
    anywhere = eligible if eligible.among is None else replace(eligible, among=None)

    def passes(rows: AnyRows) -> Mask:
        return anywhere[rows + start if start else rows]

    if (among := eligible.among) is not None:
        first, end = among.searchsorted(np.array([start, stop], among.dtype))
        return index.among(queries, count, among[first:end] - start, passes)
    if (rows := index.passing(queries, count, passes)) is not None:
        return rows
    return index.among(queries, count, np.flatnonzero(eligible.mask[start:stop]))


def distinct(rows: Rows) -> Rows:
    """Ascending. On a few hundred rows, np.unique takes several times as long."""
    rows = np.sort(rows)
    first = np.ones(len(rows), np.bool_)
    first[1:] = rows[1:] != rows[:-1]
    return rows[first]
