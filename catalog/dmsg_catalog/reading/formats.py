"""Tell a file's format from its first bytes, and read it into a sheet."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from dmsg.errors import CatalogError
from dmsg_catalog.reading.delimited import read_delimited
from dmsg_catalog.reading.names import HEADER_ROWS, VECTORS, Columns, find_header, listed, ranked
from dmsg_catalog.reading.records import flatten, read_json, spell
from dmsg_catalog.reading.sheet import Sheet, as_text, check_size, named, show

_FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet or xlsx"
# With more single-byte code pages to choose from, short Western titles are often taken for one of those.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5"),
)


def read_sheet(path: Path, columns: Columns) -> Sheet:
    try:
        with path.open("rb") as file:
            start = file.read(4)
            if start == b"PAR1":
                return _read_parquet(path)
            if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                return _read_workbook(path, columns)
            text, encoding = _decode(start + file.read(), columns.encoding)
    except OSError as error:
        raise CatalogError(f"cannot read it: {error.strerror or error}") from error
    if not text or text.isspace():
        raise CatalogError("the file is empty")
    if re.match(r"\s*<(\?xml|!doctype|html|rss|table)", text, re.IGNORECASE):
        raise CatalogError(f"this is XML or HTML; export the items as {_FORMATS}")
    if re.match(r"\s*```", text):
        raise CatalogError("line 1 is a Markdown code fence; remove it, and the one at the end")
    if re.match(r'\s*(//.*\s+)?(\{|\[\s*([]["{]|$))', text):
        sheet = read_json(text)
    else:
        sheet = read_delimited(text, columns)
    if columns.encoding or encoding.startswith(("utf", "ascii")):
        return replace(sheet, source=f"{sheet.source}, {encoding}")
    note = f"The encoding, {encoding}, is a guess. If letters look wrong, save as UTF-8 or pass --encoding."
    return replace(sheet, source=f"{sheet.source}, {encoding}", notes=(*sheet.notes, note))


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    import chardet

    encoding = encoding or chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    ).get("encoding")
    if encoding is None:
        raise CatalogError(f"this is not {_FORMATS}; if it is compressed, unpack it first")
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (UnicodeError, LookupError) as error:
        raise CatalogError(f"cannot decode it ({error}); save it as UTF-8 or pass --encoding") from error


def _read_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            check_size(file.metadata.num_rows, len(file.schema_arrow))
            table = file.read()
        table.validate(full=True)  # reading does not check that text is UTF-8
        found: list[tuple[str, pa.Array]] = []
        notes = []
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_nested(column.type) and any(ranked([name], VECTORS)):
                found.append((name, column.cast(pa.large_list(pa.float32())).combine_chunks()))
            elif pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
                found += flatten(name, column.to_pylist(maps_as_pydicts="strict"))
            else:
                try:
                    found.append((name, as_text(column).combine_chunks()))
                except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                    notes.append(f"Left out {show(name)}: it holds {column.type}, not text.")
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise CatalogError(f"cannot read this Parquet file: {error}") from error
    return Sheet(named([n for n, _ in found], [a for _, a in found]), "Parquet", "row", notes=tuple(notes))


def _read_workbook(path: Path, columns: Columns) -> Sheet:
    """The one visible sheet whose header looks most like a catalog's."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:  # given a path, calamine would trust its suffix
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
        }
    except CalamineError as error:
        raise CatalogError(
            f"cannot read it as a workbook ({error}); if it is an archive, unpack it"
        ) from error
    headers = {
        name: find_header([[spell(cell) or "" for cell in row] for row in rows[:HEADER_ROWS]], columns)
        for name, rows in sheets.items()
        if rows
    }
    if not headers:
        raise CatalogError("the workbook is empty")
    most = max(score[0] for _, score in headers.values())
    name, *rivals = (name for name, (_, score) in headers.items() if score[0] == most)
    if rivals:
        raise CatalogError(
            f"any of the sheets {listed([name, *rivals])} could hold the items; save one alone"
        )
    place = headers[name][0]
    header, *rows = sheets[name][place:]
    check_size(len(rows), len(header))
    arrays = (pa.array([spell(row[i]) for row in rows], pa.large_string()) for i in range(len(header)))
    others = [other for other in headers if other != name]
    notes = (f"Other sheets were not read: {listed(others)}.",) if others else ()
    found = named([spell(cell) or "" for cell in header], arrays)
    return Sheet(found, f"workbook, sheet {show(name)}", "row", place + 2, notes=notes)
