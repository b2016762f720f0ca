"""Items from a file or from records. Every format becomes a sheet of text, and one set of rules reads it."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dmsg.errors import CatalogError
from dmsg_catalog.items.table import MAX_ITEMS, Items
from dmsg_catalog.reading.columns import Columns, parse_roles, with_flags
from dmsg_catalog.reading.files.formats import read_file
from dmsg_catalog.reading.files.header import SURE, catalog_naming
from dmsg_catalog.reading.files.records import sheet_from_records
from dmsg_catalog.reading.files.sheet import Room, Sheet, plain_name
from dmsg_catalog.reading.items import items_from_sheet
from dmsg_catalog.reading.report import ReadReport
from dmsg_catalog.schema.names import key
from dmsg_catalog.schema.roles import ROLES

__all__ = [
    "AUTOMATIC",
    "MAX_ITEMS",
    "READER_VERSION",
    "ROLES",
    "Columns",
    "ReadReport",
    "Sheet",
    "items_from_records",
    "key",
    "parse_roles",
    "read_items",
    "read_sheet",
    "with_flags",
]

READER_VERSION = 7  # raise it when the same file would give other items: caches are keyed on it
AUTOMATIC = Columns()


def read_items(path: Path, columns: Columns = AUTOMATIC) -> tuple[Items, ReadReport]:
    """Read a file of any format that DMSG takes. The content decides which, not the name."""
    try:
        return items_from_sheet(read_sheet(path, columns), columns)
    except CatalogError as error:
        raise CatalogError(f"{plain_name(path.name)}: {error}") from error


def items_from_records(
    records: list[dict[str, Any]], columns: Columns = AUTOMATIC
) -> tuple[Items, ReadReport]:
    """Read records by the rules for a JSON file."""
    return items_from_sheet(sheet_from_records(records, "records", Room(math.inf)), columns)


def read_sheet(
    path: Path, columns: Columns = AUTOMATIC, is_header: Callable[[Sequence[str]], bool] | None = None
) -> Sheet:
    """A file's columns as text, whatever they are about. The header is a catalog's by default."""
    given = columns.given_roles()
    naming = catalog_naming(given.get("title"), given.get("id"))
    return read_file(path, (lambda cells: SURE * is_header(cells)) if is_header else naming, columns.encoding)
