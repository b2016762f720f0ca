"""Rows that are found first, and tested afterwards."""

from collections.abc import Callable

import numpy as np

from dmsg_catalog.space import AnyRows, Mask, Rows

Test = Callable[[AnyRows], Mask]


def any_row(rows: AnyRows) -> Mask:
    return np.ones(len(rows), np.bool_)


def first_passing(found: Rows, count: int, passes: Test) -> Mask | None:
    """Marks each query's first `count` rows that pass, if it has so many. Row -1 stands for none."""
    passed = (found >= 0) & passes(np.maximum(found, 0).ravel()).reshape(found.shape)
    return passed & (passed.cumsum(axis=1) <= count) if passed.sum(axis=1).min() >= count else None
