"""Give each column its type. The work is done once for each distinct value."""

import ast
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.cells.text import (
    MAX_VALUE,
    joined,
    shortened,
    tidy,
    tidy_lists,
    without,
    without_markup,
)
from dmsg_catalog.reading.cells.values import (
    booleans,
    date_readings,
    number_readings,
    why_not_numbers,
    without_strays,
)
from dmsg_catalog.reading.files.sheet import Table, first_true, flags, matches, show
from dmsg_catalog.schema import names

MAX_PROSE = 300  # characters of a description
MAX_LIST = 100  # values
PRICES = ("price", "regular_price", "sale_price")
NUMBER_ROLES = (*PRICES, "year")
TEXT_ROLES = (
    "sku",
    "category",
    "brand",
    "description",
    "colour",
    "artist",
    "author",
    "album",
    "image",
    "link",
)
# The share of a column's cells that must be numbers for the rest to count as strays.
LEAST_IN_A_NUMBER_ROLE, LEAST_ELSEWHERE = 0.5, 0.95


@dataclass(frozen=True)
class _Cells:
    name: str
    role: str | None
    values: pa.Array  # the distinct ones, tidied
    places: pa.Array  # each row's place among them


def typed_columns(
    columns: Table, roles: Mapping[str, str], exact: Collection[str], separator: str | None, notes: list[str]
) -> Table:
    """`roles` gives a column's role by its name. In the `exact` columns, no value counts as a stray."""
    typed: Table = {}
    scalars: list[_Cells] = []
    for name, column in columns.items():
        role = roles.get(name)
        if role in ("image", "link"):
            column = _first_address(column)
        if role not in NUMBER_ROLES and (lists := _as_lists(name, role, column)) is not None:
            if pc.greater(pc.list_value_length(lists), MAX_LIST).true_count:
                notes.append(f"Long lists in {show(name)} were cut to {MAX_LIST} values.")
            typed[name] = tidy_lists(pc.list_slice(lists, 0, MAX_LIST))
        else:
            scalars.append(_distinct(name, role, joined(column), notes))

    texts = [c for c in scalars if c.role in TEXT_ROLES or names.ALWAYS_TEXT.search(names.key(c.name))]
    typed |= {c.name: c.values.take(c.places) for c in texts if c.role not in NUMBER_ROLES}
    others = [cells for cells in scalars if cells.name not in typed]
    readings = [_readings(cells, notes, exact=cells.name in exact) for cells in others]
    marks = {next(iter(found)) for found in readings if len(found) == 1}
    for cells, found in zip(others, readings, strict=True):
        told = [] if cells.name in exact else notes  # sizes such as "165mm" are meant as text
        typed[cells.name] = _convert(cells, found, marks, separator, told).take(cells.places)
    return {name: typed[name] for name in columns if typed[name].null_count < len(typed[name])}


def as_words(name: str, role: str | None, column: pa.Array) -> pa.Array:
    """For an attribute that is known to hold one value."""
    cells = _distinct(name, role, _first_address(column) if role in ("image", "link") else joined(column), [])
    return cells.values.take(cells.places)


def as_list(name: str, role: str | None, column: pa.Array) -> pa.Array:
    """For an attribute that is known to hold lists."""
    lists = _as_lists(name, role, column)
    return tidy_lists(pc.list_slice(pc.split_pattern(column, "|") if lists is None else lists, 0, MAX_LIST))


def _distinct(name: str, role: str | None, column: pa.Array, notes: list[str]) -> _Cells:
    if role == "year":
        column = without(column, matches(column, "^0$"))  # how databases say that it is unknown
    coded = column.dictionary_encode()
    if role == "description" or names.PROSE.search(names.key(name)):
        values, _ = shortened(tidy(without_markup(coded.dictionary)), MAX_PROSE)
    else:
        values, cut = shortened(tidy(coded.dictionary), MAX_VALUE)
        if cut:
            notes.append(f"Long values of {show(name)} were cut to {MAX_VALUE:,} characters.")
    return _Cells(name, role, values, coded.indices)


def _readings(cells: _Cells, notes: list[str], *, exact: bool) -> dict[str, pa.Array]:
    """The values as numbers, by decimal mark. A few cells that are no number do not spoil the rest."""
    is_price = cells.role in PRICES
    if (readings := number_readings(cells.values, is_price=is_price)) or exact:
        return readings
    counts = np.bincount(cells.places.drop_null().to_numpy(), minlength=len(cells.values))
    least = LEAST_IN_A_NUMBER_ROLE if cells.role in NUMBER_ROLES else LEAST_ELSEWHERE
    if (numbers := without_strays(cells.values, counts, least)) is None:
        return {}
    strays = np.flatnonzero(flags(numbers.is_null()) & flags(cells.values.is_valid()))
    if (readings := number_readings(numbers, is_price=is_price)) and len(strays):
        notes.append(
            f"Cells of {show(cells.name)} that are not a number like the rest were left empty: "
            f"{counts[strays].sum():,}, such as {show(cells.values[strays[0]])}."
        )
    return readings


def _convert(
    cells: _Cells, readings: dict[str, pa.Array], marks: set[str], separator: str | None, notes: list[str]
) -> pa.Array:
    """`marks` are the decimal marks that the file's other columns prove."""
    text = cells.values
    if len(readings) == 1 or (readings and readings["."].equals(readings[","])):
        return next(iter(readings.values()))
    if readings:
        if separator and len(marks) == 1:  # other formats store some numbers with no locale
            return readings[next(iter(marks))]
        if separator in (",", None) and "," not in marks and not matches(text, ",").true_count:
            return readings["."]
        value = text[first_true(matches(text, "[.,]"))]
        cause: str | None = f"{show(value)} may hold thousands or decimals; write it without a thousands mark"
    elif (truths := booleans(text)) is not None:
        return truths
    elif len(dates := date_readings(text)) == 1:
        if strays := dates[0].count(None) - text.null_count:
            notes.append(f"Values of {show(cells.name)} that are no date were left empty: {strays:,}.")
        return pa.array(dates[0], text.type)
    else:
        cause = "its dates may have the day or the month first" if dates else why_not_numbers(text)
    if cause and cells.role != "availability":
        notes.append(f"{show(cells.name)} stays text, with no range filter: {cause}.")
    return text


def _first_address(column: pa.Array) -> pa.Array:
    """Of a cell that lists several pictures or links."""
    first = pc.replace_substring_regex(joined(column), r"(?s)(,\s|[,;|\s]\s*https?://).*", "")
    first = pc.replace_substring_regex(first, r"(?is)(\.(jpe?g|png|webp))[,;|].*", r"\1")
    first = pc.replace_substring_regex(first, r"""^\[["']|["']\]?$""", "")
    return without(first, matches(first, r"^(\[\])?$"))


def _as_lists(name: str, role: str | None, column: pa.Array) -> pa.Array | None:
    """A list as it is, one written out in a cell (`["a", "b"]`), or a plural column such as "a, b"."""
    if pa.types.is_nested(column.type):
        return column
    if matches(column, r"""(?s)^\[\s*(["'\d].*)?\]$""").true_count == len(column) - column.null_count:
        coded = column.dictionary_encode()
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            lists = [
                [str(v) for v in _literal(cell) if v is not None] for cell in coded.dictionary.to_pylist()
            ]
            return pa.array(lists, pa.large_list(pa.large_string())).take(coded.indices)
    may_be = role == "sku" or names.MAY_BE_LISTS.fullmatch(names.meaning(name))
    is_plural = role == "tags" or names.LISTS.search(names.key(name))
    if not is_plural and not (may_be and matches(column, "," if role == "sku" else "[,;|]").true_count):
        return None
    text = tidy(column)
    mark = next((mark for mark in "|;" if pc.match_substring(text, mark).true_count), ",")
    # A backslash protects a comma inside one value. Tidy text holds no controls, so \0 is free.
    text = pc.replace_substring(pc.replace_substring(text, mark, "\0"), "\\\0", mark)
    return pc.split_pattern(text, "\0")


def _literal(cell: str) -> list[object]:
    """JSON, or a list as Python prints it."""
    return list(ast.literal_eval(cell) if "'" in cell[:3] or "', " in cell else json.loads(cell))
