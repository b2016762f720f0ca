"""One version of a catalog, as requests use it. A row is a product, and its variants are inside it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
from cachetools import LRUCache
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from dmsg_catalog.items.arrow import to_arrow
from dmsg_catalog.items.attributes import TYPES, Condition, describe, pack
from dmsg_catalog.items.hashing import Hashes, hash_texts
from dmsg_catalog.items.records import Record, Records
from dmsg_catalog.products.choice import Choice, Groups, Part
from dmsg_catalog.products.product import read_product, shown
from dmsg_catalog.products.suiting import best_variants, labels_of, words_of
from dmsg_catalog.schema.roles import role_named
from dmsg_catalog.segment import Segment
from dmsg_catalog.space import Floats, Mask, Rows

__all__ = ["NO_ROWS", "Catalog", "Choice", "Groups", "now"]

MASK_CACHE_BYTES = 32 << 20
MOST_MASKS = 256
NO_ROWS: Rows = np.empty(0, np.int64)
NO_CONDITIONS: frozenset[Condition] = frozenset()
RARELY_FILTERED = ("description", "image", "link", "sku")  # roles with as many values as there are items


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Catalog:
    """Immutable and thread-safe. Rows count through the built items, then through those edited since."""

    def __init__(
        self, version: str, segments: Sequence[Segment], removed: Rows = NO_ROWS, created: str | None = None
    ) -> None:
        self.version = version
        self.created = created or now()
        self.segments = tuple(segments)
        self.removed = removed  # rows of the first segment that were removed, or replaced by the second
        self.row_count = sum(map(len, segments))
        self.alive: Mask | None = None  # None stands for every row, here and wherever a mask is optional
        if len(removed):
            self.alive = np.ones(self.row_count, np.bool_)
            self.alive[removed] = False
        for_sale = np.concatenate([part.records.for_sale for part in segments])
        for_sale[removed] = False
        for_sale.flags.writeable = False
        self.count_for_sale = int(np.count_nonzero(for_sale))
        self.for_sale: Mask | None = for_sale if self.count_for_sale < self.row_count else None
        self.schema = segments[-1].records.schema
        self.kinds = {name: column.kind for part in segments for name, column in part.records.columns.items()}
        self.roles = {role: name for role, name in self.schema.roles.items() if name in self.kinds}
        self._folded = {name.casefold(): name for name in reversed(self.kinds)}
        self._masks: LRUCache[bytes, Mask] = LRUCache(
            min(MOST_MASKS, max(1, MASK_CACHE_BYTES // (self.row_count + 1)))
        )
        self._masks_lock = Lock()

    def __len__(self) -> int:
        return self.row_count - len(self.removed)

    def info(self) -> dict[str, Any]:
        """What GET /catalog reports. The first call reads every attribute."""
        index = self.segments[0].index
        return {
            "version": self.version,
            "items": len(self),
            "for_sale": self.count_for_sale,
            "index": index.name,
            "recall": index.recall,
            "created": self.created,
            "attributes": self._descriptions,
            "roles": self.roles,
            "options": [name for name in self.schema.options if name in self.kinds],
        }

    def warm(self) -> None:
        """Make the lookups that the first requests would otherwise wait for."""
        names = [name for role, name in self.roles.items() if role not in RARELY_FILTERED]
        self.segments[0].warm()
        for records in (segment.records for segment in self.segments):
            for name in records.columns.keys() & {*names, *self.schema.options}:
                records.columns[name].warm()
            if records.has_variants:
                labels_of(records)

    def attribute(self, given: str) -> str | None:
        """The attribute that `given` means: its name in any case, or its role."""
        if given in self.kinds:
            return given
        folded = given.strip().casefold()
        return self.roles.get(folded) or self._folded.get(folded) or self.roles.get(role_named(given))

    def holds_dates(self, name: str) -> bool:
        columns = (segment.records.columns.get(name) for segment in self.segments)
        return any(column and column.holds_dates for column in columns)

    def rows(self, ids: Sequence[str]) -> Rows:
        """The row of each product's or variant's id, or -1."""
        return self.rows_of(hash_texts(ids))

    def rows_of(self, hashes: Hashes) -> Rows:
        """The same, from the ids' hashes."""
        rows = np.full(len(hashes), -1)
        for start, segment in self._starts():
            found, _ = segment.records.find(hashes)
            rows = np.where(found >= 0, found + start, rows)
        return rows if self.alive is None else np.where(self.alive[rows], rows, -1)

    def keys(self, rows: Rows) -> Floats:
        return self._gather(rows, lambda segment, local: segment.keys[local])

    def id_hashes(self, rows: Rows) -> Hashes:
        return hash_texts(records.ids[row].as_py() for records, row in map(self.locate, rows))

    def text_hashes(self, rows: Rows) -> Hashes:
        return self._gather(rows, lambda segment, local: segment.records.text_hashes[local])

    def key_hashes(self, rows: Rows) -> Hashes:
        return self._gather(rows, lambda segment, local: segment.records.key_hashes[local])

    def codes(self, given: str, rows: Rows) -> Rows:
        """A number for each row's value of an attribute or role: the same for the same value, 0 for none."""
        name = self.attribute(given) or ""

        def read(segment: Segment, local: Rows) -> Rows:
            if (column := segment.records.columns.get(name)) is None:
                return np.zeros(len(local), np.int64)
            return column.codes(segment.records.starts[local]).view(np.int64)

        return self._gather(rows, read)

    def passes(self, rows: Rows, conditions: frozenset[Condition]) -> Mask:
        """`matching(conditions)[rows]` for live rows, with no scan."""
        return self._gather(rows, lambda segment, local: segment.records.offering(conditions, local))

    def matching(self, conditions: frozenset[Condition]) -> Mask:
        """The live rows with a variant for sale that meets every condition. The mask is read-only."""
        key = xxh3_128_digest(ascii(sorted(map(_spelled, conditions))).encode())  # a filter may be large
        with self._masks_lock:
            mask = self._masks.get(key)
        if mask is None:
            mask = np.concatenate([segment.records.offering(conditions) for segment in self.segments])
            mask[self.removed] = False
            mask.flags.writeable = False
            with self._masks_lock:
                self._masks[key] = mask
        return mask

    def choose(
        self,
        rows: Rows,
        conditions: frozenset[Condition] = NO_CONDITIONS,
        words: str = "",
        ids: Sequence[str] = (),
    ) -> Choice:
        """For each row, the variant that passes, that `ids` or `words` name, and that costs least."""
        parts = []
        for segment, positions, local in self._split(rows):
            records = segment.records
            named = records.find(hash_texts(ids))[1] if ids else NO_ROWS
            wanted = words_of(words) if records.has_variants else set()
            parts.append(
                Part(records, positions, local, *best_variants(records, local, conditions, wanted, named))
            )
        return Choice(parts, self.roles.get("price"))

    def records(self, rows: Iterable[int]) -> list[Record]:
        choice = self.choose(np.fromiter(rows, np.int64))
        return choice.records(range(len(choice)))

    def groups(self, name: str, rows: Rows) -> Groups:
        return self.choose(rows).groups(name)

    def product(self, item: str, fields: Collection[str] | None = None) -> dict[str, Any] | None:
        """The product that has this id, or whose variant has, with all its variants."""
        rows = self.rows([item])
        if rows[0] < 0:
            return None
        [(_, _, attributes)] = self.choose(rows, ids=[item]).records([0])
        return shown(read_product(*self.locate(rows[0])), attributes, fields)

    def locate(self, row: int) -> tuple[Records, int]:
        """The records that hold a row, and its row within them."""
        base = self.segments[0].records
        return (base, int(row)) if row < len(base) else (self.segments[1].records, int(row) - len(base))

    def columns(self, name: str, mask: Mask | None) -> list[pa.Array]:
        """An attribute's values for the variants on sale in `mask`: a packed column for each segment."""
        columns = []
        for start, segment in self._starts():
            records, keep = segment.records, segment.records.available
            column = records.attributes.get(name)
            if column is None:
                column = pack(pa.chunked_array([pa.nulls(len(keep), TYPES[self.kinds[name]])]))
            if mask is not None:
                keep = keep & np.repeat(mask[start : start + len(segment)], np.diff(records.starts))
            columns.append(
                column if keep.all() else column.filter(to_arrow(keep.view(np.uint8)).cast(pa.bool_()))
            )
        return columns

    def writable(self, mask: Mask | None) -> Mask:
        return np.ones(self.row_count, np.bool_) if mask is None else mask.copy()

    @cached_property
    def _descriptions(self) -> dict[str, Any]:
        kinds = {name: "date" if self.holds_dates(name) else kind for name, kind in self.kinds.items()}
        return {name: describe(kind, self.columns(name, self.alive)) for name, kind in kinds.items()}

    def _gather(self, rows: Rows, read: Callable[[Segment, Rows], NDArray[Any]]) -> NDArray[Any]:
        """Something that each segment holds for each of its rows, in the order of `rows`."""
        if len(self.segments) == 1:
            return read(self.segments[0], rows)
        parts = list(self._split(rows))
        values = np.concatenate([read(segment, local) for segment, _, local in parts])
        return values[np.argsort(np.concatenate([positions for _, positions, _ in parts]))]

    def _starts(self) -> Iterator[tuple[int, Segment]]:
        return zip((0, len(self.segments[0])), self.segments, strict=False)

    def _split(self, rows: Rows) -> Iterator[tuple[Segment, Rows, Rows]]:
        """For each segment: the positions in `rows` that fall in it, and their rows within it."""
        for start, segment in self._starts():
            positions = ((rows >= start) & (rows < start + len(segment))).nonzero()[0]
            yield segment, positions, rows[positions] - start


def _spelled(condition: Condition) -> str:
    values = condition.values and sorted(map(repr, condition.values))
    return repr((condition.name, values, condition.low, condition.high, condition.negated))
