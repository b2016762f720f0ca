"""xlsx workbooks, read a row at a time, so that cells far apart cost nothing."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import Any

import pyarrow as pa

from dmsg.errors import CatalogError
from dmsg_catalog.reading.files.header import HEADER_ROWS, Naming, find_header
from dmsg_catalog.reading.files.records import spell
from dmsg_catalog.reading.files.sheet import CELL, Room, Sheet, check_size, listed, named, show

MOST_ROWS = 1 << 20  # Excel's own limit
Row = tuple[int, dict[int, str]]  # its number, and its filled cells by column
# Built-in date formats of East Asian and Thai Excel, which openpyxl has no names for.
_OTHER_DATE_FORMATS = {*range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81}
_PADDED = re.compile(r"0+(\\?[- ]0+)*")


def read_workbook(data: bytes, naming: Naming, room: Room) -> Sheet:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            room.check(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about the parts that it does not keep
            book = load_workbook(BytesIO(data), read_only=True, data_only=True, keep_links=False)
            return _best_sheet(book, naming, room)
    except CatalogError, MemoryError:
        raise
    except Exception as error:  # openpyxl lets a damaged part raise what it will
        raise CatalogError(
            f"cannot read it as a workbook ({show(error)}); if it is an archive, unpack it"
        ) from error


def _best_sheet(book: Any, naming: Naming, room: Room) -> Sheet:
    """The one visible sheet whose header looks most like what is wanted."""
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    heads = {sheet.title: list(islice(_rows(sheet, room), HEADER_ROWS)) for sheet in visible}
    headers = {
        name: find_header([_in_line(cells) for _, cells in rows], naming)
        for name, rows in heads.items()
        if rows
    }
    if not headers:
        raise CatalogError("the workbook is empty")
    most = max(score.naming for _, score in headers.values())
    name, *rivals = (name for name, (_, score) in headers.items() if score.naming == most)
    if rivals:
        raise CatalogError(
            f"any of the sheets {listed([name, *rivals])} could hold the items; save one alone"
        )
    numbers, columns = _read_columns(islice(_rows(book[name], room), headers[name][0], None), room)
    others = [other for other in headers if other != name]
    notes = (f"Other sheets were not read: {listed(others)}.",) if others else ()
    return Sheet(columns, f"workbook, sheet {show(name)}", "row", notes=notes, numbers=numbers)


def _in_line(cells: dict[int, str]) -> list[str]:
    return [cells.get(place, "") for place in range(max(cells) + 1)]


def _read_columns(rows: Iterator[Row], room: Room) -> tuple[list[int], dict[str, pa.Array]]:
    """From the header on. Also each row's number."""
    _, header = next(rows)
    numbers: list[int] = []
    columns: dict[int, list[str | None]] = defaultdict(list, {place: [] for place in header})
    characters = 0
    for number, cells in rows:
        for place, text in cells.items():
            columns[place] += [None] * (len(numbers) - len(columns[place])) + [text]
            characters += len(text)
        numbers.append(number)
        check_size(len(numbers))
        room.check(characters + len(numbers) * len(columns) * CELL)
    places = sorted(columns)
    padded = (columns[place] + [None] * (len(numbers) - len(columns[place])) for place in places)
    arrays = (pa.array(cells, pa.large_string()) for cells in padded)
    return numbers, named([header.get(place, f"(column {place + 1})") for place in places], arrays)


def _rows(sheet: Any, room: Room) -> Iterator[Row]:
    """Those that hold something."""
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    visited = 0
    for number, row in enumerate(islice(sheet.iter_rows(), MOST_ROWS), 1):
        if row:
            room.check(visited := visited + len(row))
            cells = {place: _shown(cell) for place, cell in enumerate(row) if cell.value is not None}
            if cells:
                check_size(columns=max(cells) + 1)
                yield number, cells


def _shown(cell: Any) -> str:
    """A cell's value, with the zeros and the date that its format shows."""
    value = cell.value
    if type(value) in (int, float) and cell.has_style:
        if cell.style_array.numFmtId in _OTHER_DATE_FORMATS:
            from openpyxl.utils.datetime import from_excel

            value = from_excel(value, cell.parent.parent.epoch)
        elif value >= 0 and value % 1 == 0 and _PADDED.fullmatch(cell.number_format):
            return _padded(spell(value) or "", cell.number_format.replace("\\", ""))
    return (spell(value) or "").replace("_x000D_", "")  # how Excel writes a carriage return


def _padded(digits: str, form: str) -> str:
    """7 under "000" is "007", and 1234567 under "000-0000" is "123-4567"."""
    if len(digits) > form.count("0"):
        return digits
    places = iter(digits.zfill(form.count("0")))
    return "".join(next(places) if mark == "0" else mark for mark in form)
