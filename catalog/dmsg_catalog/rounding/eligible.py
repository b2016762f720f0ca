"""The rows that a request may be given.

In a large catalog a mask of them costs more than the whole search, so rows are tested as they are found.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmsg_catalog.catalog import NO_CONDITIONS, Catalog
from dmsg_catalog.index.exact import EXACT_LIMIT
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.space import AnyRows, Mask, is_in

Lists = Sequence[AnyRows]  # each ascending; together they stand for their union


@dataclass(frozen=True, eq=False)
class Eligible:
    """Indexed by rows, like a mask. They are for sale, meet the conditions, and are not barred."""

    catalog: Catalog
    conditions: frozenset[Condition] = NO_CONDITIONS
    barred: tuple[tuple[Lists, Lists], ...] = ()  # the rows of the first lists, but for those of the second
    texts: tuple[int, ...] = ()  # the hashes of texts whose rows are barred
    among: AnyRows | None = None  # ascending; if given, no other row is eligible

    def meeting(self, conditions: Iterable[Condition]) -> Eligible:
        """One variant must meet the old conditions and the new."""
        return replace(self, conditions=self.conditions.union(conditions))

    def without(self, *lists: AnyRows, unless: Lists = ()) -> Eligible:
        """Each list is ascending."""
        return replace(self, barred=(*self.barred, (lists, unless))) if any(map(len, lists)) else self

    def without_texts(self, hashes: Iterable[int]) -> Eligible:
        return replace(self, texts=(*self.texts, *hashes))

    def only(self, rows: AnyRows) -> Eligible:
        """They are ascending."""
        return replace(self, among=rows if self.among is None else rows[_held([self.among], rows)])

    def __getitem__(self, rows: AnyRows) -> Mask:
        catalog = self.catalog
        if catalog.row_count <= EXACT_LIMIT:
            return self.mask[rows]
        rows = rows.astype(np.int64, copy=False)
        if not self.conditions:
            passed = np.ones(len(rows), np.bool_) if catalog.for_sale is None else catalog.for_sale.take(rows)
        else:
            passed = catalog.passes(rows, self.conditions)
            if catalog.alive is not None:
                passed &= catalog.alive.take(rows)
        if self.barred or self.texts or self.among is not None:
            passed[passed] = self._not_barred(rows[passed])
        return passed

    @cached_property
    def mask(self) -> Mask:
        """Over every row. It may be shared, so it is not to be written to."""
        catalog = self.catalog
        mask = catalog.matching(self.conditions) if self.conditions else catalog.for_sale
        if mask is None:
            mask = np.ones(catalog.row_count, np.bool_)
        for lists, unless in self.barred:
            kept = self._marked(lists, False)
            for rows in unless:
                kept[rows] = True
            mask = np.logical_and(mask, kept, out=kept)
        if self.texts:
            mask = mask & self._has_other_text(np.arange(len(mask)))
        return mask if self.among is None else mask & self._marked([self.among], True)

    def _not_barred(self, rows: AnyRows) -> Mask:
        passed = np.ones(len(rows), np.bool_) if self.among is None else _held([self.among], rows)
        for lists, unless in self.barred:
            passed &= ~_held(lists, rows) | _held(unless, rows)
        return passed & self._has_other_text(rows) if self.texts else passed

    def _has_other_text(self, rows: AnyRows) -> Mask:
        hashes = self.catalog.text_hashes(rows.astype(np.int64, copy=False))
        return ~np.isin(hashes, np.array(self.texts, np.uint64))

    def _marked(self, lists: Lists, mark: bool) -> Mask:
        mask = np.full(self.catalog.row_count, not mark)
        for rows in lists:
            mask[rows] = mark
        return mask


def _held(lists: Lists, rows: AnyRows) -> Mask:
    held = np.zeros(len(rows), np.bool_)
    for holders in filter(len, lists):
        held |= is_in(rows.astype(holders.dtype), holders)
    return held
