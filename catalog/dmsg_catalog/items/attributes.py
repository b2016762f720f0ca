"""Attribute columns: how they are stored, matched against a condition, and described."""

import math
import reprlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.items.arrow import to_arrow, to_numpy, to_strings
from dmsg_catalog.space import Mask, Rows

FEW_VALUES = 100  # a description lists an attribute's values up to this many
Value = str | float | int | bool
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
TYPES = {
    "string": pa.large_string(),
    "list": pa.list_(pa.large_string()),
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
}


@dataclass(frozen=True)
class Condition:
    """An attribute is one of `values`, or else lies between `low` and `high`."""

    name: str
    values: frozenset[Value] | None = None
    low: float = -np.inf
    high: float = np.inf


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


def members(column: pa.Array) -> tuple[Rows, pa.Array]:
    """Every value in a packed column, and the row of each. Strings are in lower case."""
    if kind_of(column) == "list":
        parents = to_numpy(pc.list_parent_indices(column))
        positions, values = members(column.flatten())
        return parents[positions], values
    positions, values = np.flatnonzero(to_numpy(column.is_valid())), column.drop_null()
    return positions, pc.utf8_lower(unpack(values)) if kind_of(column) == "string" else values


def matches(column: pa.Array, condition: Condition) -> Mask:
    """Which rows of a packed column meet the condition. A list does when any of its members does."""
    kind = kind_of(column)
    if kind == "list":
        found = np.zeros(len(column), np.bool_)
        found[to_numpy(pc.list_parent_indices(column))[matches(column.flatten(), condition)]] = True
        return found
    present: Mask = to_numpy(column.is_valid())
    if not present.any():
        return present
    if kind == "string":
        wanted = pc.utf8_lower(to_strings([str(value) for value in condition.values or ()]))
        hits = to_numpy(pc.is_in(pc.utf8_lower(column.dictionary), wanted).take(column.indices))
    elif condition.values is not None:
        hits = np.isin(to_numpy(column), list(condition.values))
    else:
        numbers = to_numpy(column)
        hits = (numbers >= condition.low) & (numbers <= condition.high)
    met: Mask = present & hits
    return met


def describe(kind: str, columns: list[pa.Array]) -> dict[str, Any]:
    """An attribute's type, with its range or, where they are few, its values."""
    if kind in ("number", "integer"):
        ends = [end for column in columns for end in pc.min_max(column).as_py().values() if end is not None]
        return {"type": kind, "min": min(ends, default=None), "max": max(ends, default=None)}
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
