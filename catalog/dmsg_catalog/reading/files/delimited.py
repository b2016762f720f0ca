"""CSV and TSV. Arrow reads a regular file; the csv module reads a ragged one, and says where it is broken."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dmsg.errors import CatalogError
from dmsg_catalog.items import table as items
from dmsg_catalog.reading.files.header import HEADER_ROWS, Naming, find_header
from dmsg_catalog.reading.files.sheet import CELL, Room, Sheet, check_size, matches, named, show

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_LINE = re.compile(r"[^\r\n]+(?:\r\n|\r|\n)?|\r\n|\r|\n")
_QUOTES = 'close the quote, and write a quote inside a quoted cell as ""'

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # shops keep whole web pages in a cell


def read_delimited(text: str, naming: Naming, room: Room) -> Sheet:
    heads = {separator: _head(text, separator) for separator in _SEPARATORS}
    headers = {separator: find_header(rows, naming) for separator, rows in heads.items()}
    separator = max(headers, key=lambda separator: headers[separator][1])
    place, score = headers[separator]
    if not score.filled:
        raise CatalogError("the file has no header row")
    header, first = heads[separator][place], place + 2
    check_size(columns=len(header))
    wrapped = [cell for cell in header if re.search("[\r\n]", cell)]
    below = heads[separator][place + 1 :]
    if wrapped and (separator in "".join(wrapped) or not below or len(below[0]) != len(header)):
        raise CatalogError(f"row {place + 1} has an unclosed quote in {show(wrapped[0])}; {_QUOTES}")

    lines = _lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    list(islice(reader, place + 1))
    body = text[sum(map(len, islice(_lines(text), reader.line_num))) :]

    room.check(max(body.count("\n"), body.count("\r")) * len(header) * CELL)
    notes: list[str] = []
    arrays = _read_regular(body, separator, len(header))
    if arrays is None:
        arrays = _read_ragged(body, separator, len(header), first, notes)
    _check_swallowed(arrays, separator, first, spaced=text.count(separator + " ", 0, -len(body)) > 0)
    source = f"text with {_SEPARATORS[separator]}"
    return Sheet(named(header, arrays), source, "row", first, separator, tuple(notes))


def _lines(text: str) -> Iterator[str]:
    return (line.group() for line in _LINE.finditer(text))


def _head(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(_lines(text[: 1 << 18]), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, HEADER_ROWS))


def _read_regular(body: str, separator: str, width: int) -> list[pa.Array] | None:
    """The columns, if every quote is in its place and every row is as wide as the header."""
    if '"' in body:
        # Arrow would let an unclosed quote run to the end of the file.
        cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" \r\n{separator}][^\r\n{separator}]*)?)'
        whole = rf"\A{cell}(?:[\r\n{separator}]{cell})*\z"
        if not matches(pa.array([body], pa.large_string()), whole)[0].as_py():
            return None
    names = [str(place) for place in range(width)]
    batches, rows = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ):
            batches.append(batch)
            rows += len(batch)
            check_size(rows)
    except pa.ArrowInvalid:
        return None
    return list(pa.concat_batches(batches).columns) if batches else None


def _read_ragged(body: str, separator: str, width: int, first: int, notes: list[str]) -> list[pa.Array]:
    if '"' not in body and len(body) > items.MAX_ITEMS:
        check_size(body.count("\n"))
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    rows = _rows(body, separator, width, first, notes)
    try:
        while batch := list(islice(rows, 10_000)):
            for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=True):
                chunk.append(pa.array(cells, pa.large_string()))
    except CatalogError:
        # Music libraries write tabs and never quote: "Weird Al" Yankovic, or a title that opens with one.
        if separator == "\t":
            with suppress(pa.ArrowInvalid):
                arrays = _read_unquoted(body, width)
                notes[:] = ["Quotes were read as part of the text."]
                return arrays
        raise
    return [pa.chunked_array(chunk, pa.large_string()).combine_chunks() for chunk in chunks]


def _read_unquoted(body: str, width: int) -> list[pa.Array]:
    names = [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body.encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    check_size(len(table))
    return [column.combine_chunks() for column in table.columns]


def _rows(body: str, separator: str, width: int, first: int, notes: list[str]) -> Iterator[list[str]]:
    """Rows as wide as the header. Cells may be missing from the end; a cell too many is an error."""
    number, short, example = first - 1, 0, 0
    reader = csv.reader(_lines(body), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, row in enumerate(reader, first):
            check_size(number - first + 1)
            if len(row) == width:
                yield row
                continue
            if any(separator in cell and re.search("[\r\n]", cell) for cell in row):
                raise csv.Error(number)
            if extra := next((cell for cell in row[width:] if cell.strip()), None):
                raise CatalogError(
                    f"row {number} has {len(row)} cells and the header {width}, which leaves {show(extra)} "
                    f"over; put quotes around a cell that holds {separator!r}"
                )
            if len(row) < width and "".join(row).strip():
                short, example = short + 1, example or number
            yield (row + [""] * width)[:width]
    except csv.Error as error:
        broken = number if error.args == (number,) else number + 1
        raise CatalogError(f"row {broken} has an unclosed or stray quote; {_QUOTES}") from error
    if short:
        notes.append(f"Rows with fewer cells than the header: {short:,}, the first being row {example}.")


def _check_swallowed(arrays: list[pa.Array], separator: str, first: int, *, spaced: bool) -> None:
    """Two stray quotes in one column make valid CSV, with the rows between them inside one cell."""
    last = len(arrays) - 1
    # In prose a space follows a comma.
    suspect = f"[{separator}]" + ("" if spaced else "[^ ]") if last else "."
    for place, array in enumerate(arrays):
        rows = pc.indices_nonzero(matches(array, r"[\r\n]"))
        rows = rows.filter(matches(array.take(rows), suspect))
        for row, cell in zip(rows.to_pylist(), array.take(rows).to_pylist(), strict=True):
            lines = re.split(r"[\r\n]+", cell)
            if [line.count(separator) for line in lines] == [last - place, *[last] * (len(lines) - 2), place]:
                raise CatalogError(
                    f"row {row + first} has an unclosed quote that takes in the rows below it, "
                    f"from {show(lines[1])}; {_QUOTES}"
                )
