"""The other columns as attributes: typed for filters, and fit to go out in every reply."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading import names
from dmsg_catalog.reading.sheet import first_true, matches, show
from dmsg_catalog.reading.text import shortened, tidy, trimmed, without_markup
from dmsg_catalog.reading.values import booleans, date_readings, number_readings, why_not_numbers

MAX_PROSE = 300  # characters of a description
MAX_VALUE = 2_000  # characters of any other value
MAX_LIST = 100  # values
_OFF = "(?i)^(false|no|n|0|-1|draft|archived|inactive|private)$"
_FILE_PATH = r"^(file://|[A-Za-z]:[\\/]|/(Users|home|Volumes|mnt)/|[^:]+:Users:)"


def why_left_out(name: str, column: pa.Array) -> str | None:
    if name.startswith(("(column ", "Unnamed: ")):
        return "no name"
    # "Meta:" marks whatever a shop's plug-ins have stored.
    if name.lower().startswith(("_", "meta:")) or names.INTERNAL.search(names.key(name)):
        return "looks internal"
    if pa.types.is_large_string(column.type) and matches(column, _FILE_PATH).true_count:
        return "looks internal"
    return None


def typed_attributes(
    columns: dict[str, pa.Array], separator: str | None, notes: list[str]
) -> dict[str, pa.Array]:
    """Give each column its type. The work is done once for each distinct value."""
    typed: dict[str, pa.Array] = {}
    scalars: dict[str, tuple[pa.Array, pa.Array]] = {}  # distinct values, and each row's place among them
    for name, column in columns.items():
        if (lists := _as_lists(name, column)) is not None:
            if pc.greater(pc.list_value_length(lists), MAX_LIST).true_count:
                notes.append(f"Long lists in {show(name)} were cut to {MAX_LIST} values.")
                lists = pc.list_slice(lists, 0, MAX_LIST)
            typed[name] = _tidy_lists(lists)
            continue
        coded = column.dictionary_encode()
        prose = names.PROSE.search(names.key(name))
        limit = MAX_PROSE if prose else MAX_VALUE
        text, cut = shortened(tidy(without_markup(coded.dictionary) if prose else coded.dictionary), limit)
        if cut:
            notes.append(f"Long values of {show(name)} were cut to {limit:,} characters.")
        scalars[name] = text, coded.indices

    open_to = {
        name: text for name, (text, _) in scalars.items() if not names.ALWAYS_TEXT.search(names.key(name))
    }
    readings = {name: number_readings(text) for name, text in open_to.items()}
    marks = {next(iter(found)) for found in readings.values() if len(found) == 1}
    for name, (text, places) in scalars.items():
        if name in open_to:
            text = _convert(name, text, readings[name], marks, separator, notes)
        typed[name] = text.take(places)
    return {name: typed[name] for name in columns if typed[name].null_count < len(typed[name])}


def _convert(
    name: str,
    text: pa.Array,
    readings: dict[str, pa.Array],
    marks: set[str],
    separator: str | None,
    notes: list[str],
) -> pa.Array:
    """`marks` are the decimal marks that the file's other columns prove."""
    if len(readings) == 1 or (readings and readings["."].equals(readings[","])):
        return next(iter(readings.values()))
    if readings:
        if separator and len(marks) == 1:  # other formats store some numbers with no locale
            return readings[next(iter(marks))]
        if separator in (",", None) and "," not in marks and not matches(text, ",").true_count:
            return readings["."]
        value = text[first_true(matches(text, "[.,]"))]
        cause: str | None = f"{show(value)} may hold thousands or decimals; write it without a thousands mark"
    elif (flags := booleans(text)) is not None:
        return flags
    elif len(dates := date_readings(text)) == 1:
        return pa.array(dates[0], text.type)
    else:
        cause = "its dates may have the day or the month first" if dates else why_not_numbers(text)
    if cause:
        notes.append(f"{show(name)} stays text, with no range filter: {cause}.")
    return text


def _as_lists(name: str, column: pa.Array) -> pa.Array | None:
    """A list as it is, one written out in a cell (`["a", "b"]`), or a plural column such as "a, b"."""
    if pa.types.is_large_list(column.type):
        return column
    if matches(column, r"""(?s)^\[\s*(["'\d].*)?\]$""").true_count == len(column) - column.null_count:
        coded = column.dictionary_encode()
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            lists = [
                [str(v) for v in _literal(cell) if v is not None] for cell in coded.dictionary.to_pylist()
            ]
            return pa.array(lists, pa.large_list(pa.large_string())).take(coded.indices)
    if not names.LISTS.search(names.key(name)):
        return None
    text = tidy(column)
    mark = next((mark for mark in "|;" if pc.match_substring(text, mark).true_count), ",")
    # A backslash protects a comma inside one value. Tidy text holds no controls, so \0 is free.
    text = pc.replace_substring(pc.replace_substring(text, mark, "\0"), "\\\0", mark)
    return pc.split_pattern(text, "\0")


def _literal(cell: str) -> list[object]:
    """JSON, or a list as Python prints it."""
    return list(ast.literal_eval(cell) if "'" in cell[:3] or "', " in cell else json.loads(cell))


def _tidy_lists(lists: pa.Array) -> pa.Array:
    """Without blank values, and absent where none is left."""
    values, _ = shortened(tidy(trimmed(pc.list_flatten(lists).cast(pa.large_string()))), MAX_VALUE)
    owners = pc.list_parent_indices(lists).filter(values.is_valid()).to_numpy()
    sizes = np.bincount(owners, minlength=len(lists))
    offsets = pa.array(np.concatenate([[0], np.cumsum(sizes)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, values.drop_null().cast(pa.string()), mask=pa.array(sizes == 0))


def unpublished(attributes: dict[str, pa.Array]) -> Iterator[str]:
    """A note for each column that marks items as not on sale."""
    for name, column in attributes.items():
        if names.STATE.fullmatch(names.key(name)) and (count := matches(joined(column), _OFF).true_count):
            yield f"Items that {show(name)} marks as unpublished are served too, unless filtered: {count:,}."


def joined(column: pa.Array) -> pa.Array:
    """Any column as text, with commas between a list's values."""
    if pa.types.is_nested(column.type):
        column = pc.binary_join(_tidy_lists(column), ", ")
    return column.cast(pa.large_string())
