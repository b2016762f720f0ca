"""The categories that `category_sim` judges slates by."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dmsg_catalog.items.table import Items
from dmsg_catalog.reading import ReadReport, read_sheet
from dmsg_catalog.space import Rows

# A catalog embeds its category, which would show a model the answer. A column of this name has no role.
JUDGED_COLUMN = "judged_as"


def category_codes(items: Items) -> Rows | None:
    """A number for each item's own category, -1 where it has none; None if there is no such column."""
    wanted = items.schema.roles.get("category", "") if items.schema else "category"
    names = [name for name in items.attributes.column_names if name.casefold() == wanted.casefold()]
    return _numbered(items.attributes[names[0]].to_pylist()) if names else None


def read_categories(path: Path, items: Items, report: ReadReport) -> Rows | None:
    """Likewise, but from the file's judged column if it has one."""
    if report.id_column is None or JUDGED_COLUMN not in {*report.attributes, *report.left_out}:
        return category_codes(items)
    columns = read_sheet(path).columns
    judged = dict(zip(columns[report.id_column].to_pylist(), columns[JUDGED_COLUMN].to_pylist(), strict=True))
    return _numbered(judged.get(item) or None for item in items.table["id"].to_pylist())


def _numbered(values: Iterable[object]) -> Rows:
    codes: dict[str, int] = {}
    return np.array([-1 if v is None else codes.setdefault(str(v), len(codes)) for v in values], np.int64)
