"""One version of a catalog, as requests use it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
from cachetools import LRUCache
from numpy.typing import NDArray

from dmsg_catalog.index.exact import Shortlist
from dmsg_catalog.items.arrow import to_arrow, to_numpy
from dmsg_catalog.items.attributes import TYPES, Condition, describe, kind_of, matches, members, pack
from dmsg_catalog.items.records import Hashes, Record, Records, hash_texts
from dmsg_catalog.segment import Segment
from dmsg_catalog.space import Floats, Mask, Rows

MASK_CACHE_BYTES = 32 << 20
NO_ROWS: Rows = np.empty(0, np.int64)


@dataclass(frozen=True)
class Groups:
    """Which of some rows share a value of an attribute. A row with a list is in several groups."""

    positions: Rows  # among the rows asked about
    codes: Rows  # for each of those, an index into `values`
    values: pa.Array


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
        self.kinds = {
            name: kind_of(column) for part in segments for name, column in part.records.attributes.items()
        }
        self._masks: LRUCache[frozenset[Condition], Mask] = LRUCache(
            min(256, max(1, MASK_CACHE_BYTES // (self.row_count + 1)))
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
            "index": index.name,
            "recall": index.recall,
            "created": self.created,
            "attributes": self._descriptions,
        }

    def attribute(self, given: str) -> str | None:
        """The name of the attribute that `given` means, whatever its case."""
        if given in self.kinds:
            return given
        return next((name for name in self.kinds if name.casefold() == given.strip().casefold()), None)

    def rows(self, ids: Sequence[str]) -> Rows:
        """The row of each id, or -1."""
        hashes = hash_texts(ids)
        rows = np.full(len(hashes), -1)
        for start, segment in self._starts():
            found = segment.records.find(hashes)
            rows = np.where(found >= 0, found + start, rows)
        return rows if self.alive is None else np.where(self.alive[rows], rows, -1)

    def keys(self, rows: Rows) -> Floats:
        return self._gather(rows, lambda segment, local: segment.keys[local])

    def text_hashes(self, rows: Rows) -> Hashes:
        return self._gather(rows, lambda segment, local: segment.records.text_hashes[local])

    def key_hashes(self, rows: Rows) -> Hashes:
        return self._gather(rows, lambda segment, local: segment.records.key_hashes[local])

    def records(self, rows: Iterable[int]) -> list[Record]:
        return [records.record(local) for records, local in map(self.locate, rows)]

    def locate(self, row: int) -> tuple[Records, int]:
        """The records that hold a row, and its row within them."""
        base = self.segments[0].records
        return (base, int(row)) if row < len(base) else (self.segments[1].records, int(row) - len(base))

    def _gather(self, rows: Rows, read: Callable[[Segment, Rows], NDArray[Any]]) -> NDArray[Any]:
        """Something that each segment holds for each of its rows, in the order of `rows`."""
        if len(self.segments) == 1:
            return read(self.segments[0], rows)
        parts = list(self._split(rows))
        values = np.concatenate([read(segment, local) for segment, _, local in parts])
        return values[np.argsort(np.concatenate([positions for _, positions, _ in parts]))]

    def columns(self, name: str, mask: Mask | None) -> list[pa.Array]:
        """An attribute's values for the rows in `mask`: a packed column for each segment."""
        columns = []
        for start, segment in self._starts():
            column = segment.records.attributes.get(name)
            if column is None:
                column = pack(pa.chunked_array([pa.nulls(len(segment), TYPES[self.kinds[name]])]))
            if mask is not None:
                keep = to_arrow(mask[start : start + len(segment)].view(np.uint8))
                column = column.filter(keep.cast(pa.bool_()))
            columns.append(column)
        return columns

    def groups(self, name: str, rows: Rows) -> Groups:
        kind = TYPES[self.kinds[name].replace("list", "string")]
        positions, values = [], []
        for segment, at, local in self._split(rows):
            if (column := segment.records.attributes.get(name)) is not None:
                parents, found = members(column.take(to_arrow(local)))
                positions.append(at[parents])
                values.append(found.cast(kind, safe=False))
        encoded = pa.concat_arrays(values).dictionary_encode()
        parents, codes = np.concatenate(positions), to_numpy(encoded.indices).astype(np.int64)
        if self.kinds[name] == "list":  # a list may hold a value twice
            parents, codes = np.divmod(np.unique(parents << 32 | codes), 1 << 32)
        return Groups(parents, codes, encoded.dictionary)

    def matching(self, conditions: frozenset[Condition]) -> Mask:
        """The live rows that meet every condition. The mask is shared, and read-only."""
        with self._masks_lock:
            mask = self._masks.get(conditions)
        if mask is None:
            mask = self.writable(self.alive)
            for condition in conditions:
                for start, segment in self._starts():
                    column = segment.records.attributes.get(condition.name)
                    mask[start : start + len(segment)] &= column is not None and matches(column, condition)
            mask.flags.writeable = False
            with self._masks_lock:
                self._masks[conditions] = mask
        return mask

    def writable(self, mask: Mask | None) -> Mask:
        return np.ones(self.row_count, np.bool_) if mask is None else mask.copy()

    def search(self, latents: Floats, shared: Floats, depth: int, mask: Mask | None) -> Shortlist:
        """Candidates for the slots among the rows in `mask`: at least `depth`, where there are as many."""
        if len(self.segments) == 1:
            return self.segments[0].index.search(latents, shared, depth, mask)
        rows, lists = [], []
        for start, segment in self._starts():
            part = None if mask is None else mask[start : start + len(segment)]
            lists.append(segment.index.search(latents, shared, depth, part))
            rows.append(lists[-1].rows + start)
        floor = np.max([found.floor for found in lists], axis=0)
        return Shortlist(np.concatenate(rows), floor, all(found.complete for found in lists))

    @cached_property
    def _descriptions(self) -> dict[str, Any]:
        return {name: describe(kind, self.columns(name, self.alive)) for name, kind in self.kinds.items()}

    def _starts(self) -> Iterator[tuple[int, Segment]]:
        return zip((0, len(self.segments[0])), self.segments, strict=False)

    def _split(self, rows: Rows) -> Iterator[tuple[Segment, Rows, Rows]]:
        """For each segment: the positions in `rows` that fall in it, and their rows within it."""
        for start, segment in self._starts():
            positions = np.flatnonzero((rows >= start) & (rows < start + len(segment)))
            yield segment, positions, rows[positions] - start
