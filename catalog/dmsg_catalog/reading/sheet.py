"""What every format is read into: named columns whose values are still text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.items import table as items

MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, pa.Array]  # large_string or a list of it; a vector column may be a list of float32
    source: str  # the format, in words
    unit: str = "record"  # what people call one row of this format
    first: int = 1  # the number that they give the first one
    separator: str | None = None  # of delimited text
    notes: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        return f"{self.unit} {row + self.first}"


def check_size(rows: int = 0, columns: int = 0) -> None:
    if rows > items.MAX_ITEMS:
        raise CatalogError(f"more than {items.MAX_ITEMS:,} rows, the most that a catalog holds; split it")
    if columns > MAX_COLUMNS:
        raise CatalogError(f"more than {MAX_COLUMNS:,} columns; remove those that slates do not need")


def named(header: Sequence[str], arrays: Iterable[pa.Array]) -> dict[str, pa.Array]:
    """Give each column a name of its own. A blank header becomes "(column 3)", a second "a" "a (2)"."""
    columns: dict[str, pa.Array] = {}
    for place, (cell, array) in enumerate(zip(header, arrays, strict=True), 1):
        name = given = " ".join(cell.replace("\ufeff", "").split()) or f"(column {place})"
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


def first_true(mask: pa.Array) -> int | None:
    row: int = pc.index(mask, True).as_py()
    return row if row >= 0 else None


def show(value: Any) -> str:
    """A user's value, safe to put in a message: short, quoted, and with controls escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")
