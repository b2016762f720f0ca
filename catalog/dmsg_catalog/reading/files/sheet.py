"""What every format is read into: named columns whose values are still text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.items import table as items
from dmsg_catalog.space import Mask

INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
NAMES_LISTED = 20
CELL = 16  # bytes that reading a cell is reckoned to take, beside its text
LEAST_ROOM = 64 << 20  # bytes
MOST_GROWTH = 200  # times a file's own size
Table = dict[str, pa.Array]


@dataclass(frozen=True)
class Sheet:
    columns: Table  # large_string or a list of it; a vector column may be a list of float32
    source: str  # the format, in words
    unit: str = "record"  # what people call one row of this format
    first: int = 1  # the number that they give the first one
    separator: str | None = None  # of delimited text
    notes: tuple[str, ...] = ()
    numbers: Sequence[int] | None = None  # each row's, where they do not simply count up from `first`
    parents: Sequence[int] | None = None  # where variants were nested: the row of each one's product, or -1

    def number(self, row: int) -> int:
        return int(row) + self.first if self.numbers is None else self.numbers[row]

    def place(self, row: int) -> str:
        return f"{self.unit} {self.number(row)}"


@dataclass(frozen=True)
class Room:
    """The memory that a file may unpack to. It keeps a few kilobytes from becoming gigabytes."""

    file_size: float

    @property
    def size(self) -> float:
        return max(LEAST_ROOM, MOST_GROWTH * self.file_size)

    def check(self, needed: float) -> None:
        if needed > self.size:
            raise CatalogError(
                f"it unpacks to more than {self.size / 1e6:,.0f} MB, out of all proportion to its size; "
                "remove its empty rows and columns, or save it as plain CSV"
            )


def check_size(rows: int = 0, columns: int = 0) -> None:
    if rows > items.MAX_ITEMS:
        raise CatalogError(f"more than {items.MAX_ITEMS:,} rows, the most that a catalog holds; split it")
    if columns > items.MAX_COLUMNS:
        raise CatalogError(f"more than {items.MAX_COLUMNS:,} columns; remove those that slates do not need")


def plain_name(name: str) -> str:
    """With single spaces, and no controls or escape sequences, which a terminal would obey."""
    return " ".join(INVISIBLE.sub("", name).split())


def named(header: Sequence[str], arrays: Iterable[pa.Array]) -> dict[str, pa.Array]:
    """Give each column a name of its own. A blank header becomes "(column 3)", a second "a" "a (2)"."""
    columns: dict[str, pa.Array] = {}
    for place, (cell, array) in enumerate(zip(header, arrays, strict=True), 1):
        name = given = plain_name(cell) or f"(column {place})"
        copies = 1
        while name in columns:
            copies += 1
            name = f"{given} ({copies})"
        columns[name] = array
    return columns


def as_text(array: pa.Array) -> pa.Array:
    """Spell typed values as a CSV file would, so that every format gives the same items."""
    text = array.cast(pa.large_string())
    if pa.types.is_floating(array.type):
        # Arrow writes a barcode as 4.006381333931e+12. Past 15 digits a float has lost some, and it shows.
        exact = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), 1e15))
        return pc.if_else(exact, array.cast(pa.int64(), safe=False).cast(text.type), text)
    if pa.types.is_timestamp(array.type):
        return pc.replace_substring_regex(text, r"( 00:00:00(\.0+)?|\.0+)$", "")
    return text


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Where an RE2 pattern occurs; false where the value is absent."""
    return pc.match_substring_regex(text, pattern).fill_null(False)


def flags(mask: pa.Array) -> Mask:
    """As NumPy's booleans, with false for null."""
    found: Mask = mask.fill_null(False).to_numpy(zero_copy_only=False)
    return found


def first_true(mask: pa.Array) -> int | None:
    row: int = pc.index(mask, True).as_py()
    return row if row >= 0 else None


def show(value: Any) -> str:
    """A user's value, safe to put in a message: short, quoted, and with controls escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_LISTED} more" if len(names) > NAMES_LISTED else ""
    return ", ".join(map(show, names[:NAMES_LISTED])) + more
