"""Attribute columns: how they are stored and described, and the conditions that filter them."""

import math
import re
import reprlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.items.arrow import to_arrow, to_numpy

FEW_VALUES = 100  # a description lists an attribute's values up to this many
Value = str | float | int | bool
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ISO_DATE = re.compile(r"([12]\d{3})(?:-(0[1-9]|1[0-2])(?:-(0[1-9]|[12]\d|3[01])(?:[T ].*)?)?)?$", re.ASCII)
TYPES = {
    "string": pa.large_string(),
    "list": pa.list_(pa.large_string()),
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
}


@dataclass(frozen=True)
class Condition:
    """An attribute is one of `values`, or else lies between `low` and `high`. Dates go by `day_number`."""

    name: str
    values: frozenset[Value] | None = None
    low: float = -np.inf
    high: float = np.inf
    negated: bool = False  # met by the items that would fail, those with no value among them


def kind_of(column: pa.Array) -> str:
    """The key of TYPES that a column, plain or packed, falls under."""
    if pa.types.is_nested(column.type):
        return "list"
    if pa.types.is_floating(column.type):
        return "number"
    if pa.types.is_integer(column.type):
        return "integer"
    return "boolean" if pa.types.is_boolean(column.type) else "string"


def convert(kind: str, value: object) -> Value:
    """A value as that kind of column holds it, where the meaning is plain: "5" for 5, or 5 for "5"."""
    if isinstance(value, str | int | float) and not (isinstance(value, float) and not math.isfinite(value)):
        if kind in ("string", "list"):
            return value.strip() if isinstance(value, str) else str(value).lower().removesuffix(".0")
        text = str(value).strip().lower()
        if kind == "boolean":
            if text in BOOLEANS:
                return BOOLEANS[text]
        else:
            with suppress(ValueError):
                if abs(whole := int(text)) < 2**63:
                    return whole
            with suppress(ValueError):
                if math.isfinite(number := float(text)):
                    return number
    expected = {"boolean": "true or false", "number": "a number", "integer": "a number"}.get(kind, "text")
    raise ValueError(f"takes {expected}, not {reprlib.repr(value)}")


def pack(column: pa.ChunkedArray) -> pa.Array:
    """One chunk, with strings dictionary-encoded so that a filter compares each distinct value once."""
    kind = kind_of(column)
    plain = column.cast(TYPES[kind]).combine_chunks()
    if kind == "list":
        values = plain.values.dictionary_encode()
        return pa.ListArray.from_arrays(plain.offsets, values, mask=plain.is_null())
    return plain.dictionary_encode() if kind == "string" else plain


def unpack(column: pa.Array) -> pa.Array:
    return column.cast(TYPES[kind_of(column)])


def day_number(text: str, *, last: bool = False) -> int | None:
    """An ISO date as a number, 20240131. "2024" is that year's first day, or its `last`."""
    if not (date := _ISO_DATE.match(text)):
        return None
    year, month, day = date.groups()
    return int(year + (month or ("12" if last else "01")) + (day or ("31" if last else "01")))


def describe(kind: str, columns: list[pa.Array]) -> dict[str, Any]:
    """An attribute's type, with its range or, where they are few, its values."""
    if kind in ("number", "integer"):
        ends = [end for column in columns for end in pc.min_max(column).as_py().values() if end is not None]
        return {"type": kind, "min": min(ends, default=None), "max": max(ends, default=None)}
    if kind == "date":
        texts = [text for column in columns for text in pc.unique(unpack(column)).drop_null().to_pylist()]
        days = [text[:10] for text in texts if day_number(text)]
        return {"type": kind, "min": min(days, default=None), "max": max(days, default=None)}
    values: set[Value] = set()
    for column in columns:
        if (counts := count_values(column)) is None:
            return {"type": kind}
        values.update(value for value in counts if value is not None)
    return {"type": kind, "values": sorted(values)}


def count_values(column: pa.Array) -> dict[Value | None, int] | None:
    """How often each value occurs, and under None the rows without one. None where the values are many."""
    absent = column.null_count
    if kind_of(column) == "list":
        absent, column = np.count_nonzero(to_numpy(column.value_lengths()) == 0), column.flatten()
    packed = column.dictionary_encode()
    counts = np.bincount(to_numpy(packed.indices.drop_null()))
    used = np.flatnonzero(counts)
    if len(used) > FEW_VALUES:
        return None
    values = packed.dictionary.take(to_arrow(used)).to_pylist()
    return {None: absent, **dict(zip(values, counts[used].tolist(), strict=True))}
