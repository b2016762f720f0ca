"""A variant for each of some products: what a request prices, caps and shows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from dmsg_catalog.items.column import Column, Numbers
from dmsg_catalog.items.hashing import Hashes
from dmsg_catalog.items.records import Record, Records
from dmsg_catalog.space import Mask, Rows


@dataclass(frozen=True)
class Groups:
    """Which of some rows share a value of an attribute. A row with a list is in several groups."""

    positions: Rows  # among the rows asked about
    codes: Rows  # for each of those, an index into `hashes` and `values`
    hashes: Hashes  # one for each group; a value has the same in every request
    _columns: Sequence[Column]

    @cached_property
    def values(self) -> pa.Array:
        """As filters compare them. For messages: finding them takes a step of Python each."""
        found = ([column.value_hashed(code) for column in self._columns] for code in self.hashes)
        return pa.array([next(value for value in values if value is not None) for values in found])


@dataclass(frozen=True)
class Part:
    """The chosen variants that lie in one segment."""

    records: Records
    positions: Rows  # among the rows asked about, rising
    rows: Rows  # within the segment
    variants: Rows
    singled_out: Mask  # by the request's words, filter or ids


@dataclass(frozen=True)
class Choice:
    parts: Sequence[Part]
    price: str | None  # the attribute

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    @cached_property
    def prices(self) -> Numbers:
        """NaN where an item has none."""
        prices = np.full(len(self), np.nan)
        for part, column in self._columns(self.price):
            if not column.is_text:
                prices[part.positions] = column.numbers[part.variants]
        return prices

    def groups(self, name: str) -> Groups:
        held = self._columns(name)
        positions, hashes = [np.empty(0, np.int64)], [np.empty(0, np.uint64)]
        for part, column in held:
            at, found = column.groups(part.variants)
            positions.append(part.positions[at])
            hashes.append(found)
        distinct, codes = np.unique(np.concatenate(hashes), return_inverse=True)
        parents = np.concatenate(positions)
        if not np.diff(parents).all():  # a row with several values may hold one twice
            parents, codes = np.divmod(np.unique(parents << 32 | codes), 1 << 32)
        return Groups(parents, codes, distinct, [column for _, column in held])

    def records(self, places: Iterable[int], fields: Collection[str] | None = None) -> list[Record]:
        """The items at these positions, as a reply shows them."""
        return [self._record(place, fields) for place in places]

    def _record(self, place: int, fields: Collection[str] | None) -> Record:
        part, at = self.parts[0], place
        if len(self.parts) > 1:
            part = next(part for part in self.parts if place in part.positions)
            at = int(np.searchsorted(part.positions, place))
        records, row, variant = part.records, int(part.rows[at]), int(part.variants[at])
        item = title = None
        if records.implied[row] or (part.singled_out[at] and records.schema.shows_variant_ids):
            item, title = records.variant_ids[variant].as_py(), records.variant_titles[variant].as_py()
        item, title = item or records.ids[row].as_py(), title or records.titles[row].as_py()
        return item, title, only(records.values(variant), fields)

    def _columns(self, name: str | None) -> list[tuple[Part, Column]]:
        return [(part, part.records.columns[name]) for part in self.parts if name in part.records.columns]


def only(attributes: dict[str, Any], fields: Collection[str] | None) -> dict[str, Any]:
    return attributes if fields is None else {name: attributes[name] for name in fields if name in attributes}
