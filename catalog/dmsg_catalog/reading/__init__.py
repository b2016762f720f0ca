"""Items from a file or from records. Every format becomes a sheet of text, and one set of rules reads it."""

from pathlib import Path
from typing import Any

from dmsg.errors import CatalogError
from dmsg_catalog.items.table import MAX_ITEMS, Items
from dmsg_catalog.reading.formats import read_sheet
from dmsg_catalog.reading.names import Columns
from dmsg_catalog.reading.records import sheet_from_records
from dmsg_catalog.reading.report import ReadReport
from dmsg_catalog.reading.rows import items_from_sheet

__all__ = [
    "AUTOMATIC",
    "MAX_ITEMS",
    "READER_VERSION",
    "Columns",
    "ReadReport",
    "items_from_records",
    "read_items",
]

READER_VERSION = 1  # raise it when the same file would give other items: caches are keyed on it
AUTOMATIC = Columns()


def read_items(path: Path, columns: Columns = AUTOMATIC) -> tuple[Items, ReadReport]:
    """Read CSV, TSV, JSON, JSON Lines, Parquet or a workbook. The content decides which, not the name."""
    try:
        return items_from_sheet(read_sheet(path, columns), columns)
    except CatalogError as error:
        raise CatalogError(f"{path.name}: {error}") from error


def items_from_records(
    records: list[dict[str, Any]], columns: Columns = AUTOMATIC
) -> tuple[Items, ReadReport]:
    """Read records by the rules for a JSON file."""
    return items_from_sheet(sheet_from_records(records, "records"), columns)
