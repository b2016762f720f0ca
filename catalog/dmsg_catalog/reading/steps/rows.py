"""Which of a sheet's rows hold an item, and why the others do not."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.reading.cells.text import joined, without
from dmsg_catalog.reading.files.sheet import Sheet, Table, first_true, flags, matches, show
from dmsg_catalog.reading.report import EXAMPLES, OTHER_VIEW, PICTURE_OR_RULE, Skipped
from dmsg_catalog.reading.shops.links import NONE, Clues, Links, first_with
from dmsg_catalog.schema import names
from dmsg_catalog.space import Mask, Rows

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)


@dataclass
class Selection:
    """The sheet's rows that are still in."""

    sheet: Sheet
    rows: Rows
    skipped: list[Skipped] = field(default_factory=list)

    def of(self, column: pa.Array) -> pa.Array:
        return column if len(column) == len(self.rows) else column.take(self.rows)

    def place(self, row: int) -> str:
        return self.sheet.place(int(self.rows[row]))

    def skip(self, out: Mask, reason: str) -> None:
        """`out` covers the rows that are still in."""
        if out.any():
            examples = [self.sheet.number(row) for row in self.rows[out][:EXAMPLES]]
            self.skipped.append(Skipped(reason, int(out.sum()), examples))
            self.rows = self.rows[~out]


def select_rows(
    sheet: Sheet, table: Table, naming: dict[str, str], clues: Clues, links: Links, translations: Mask
) -> Selection:
    """`naming` has the columns of the title and, if there is one, the id."""
    title, key = naming["title"], naming.get("id")
    selection = Selection(sheet, np.arange(len(clues.titles)))

    def skip(out: Mask, reason: str) -> None:
        selection.skip(out[selection.rows], reason)

    blank = untitled = flags(clues.titles.is_null())
    for column in table.values() if untitled.any() else ():
        blank = blank & flags(column.is_null())
    skip(blank, "blank")
    skip(translations, OTHER_VIEW)
    skip(links.extras, PICTURE_OR_RULE)
    skip(links.repeats, "repeating a variant")
    in_titled_group = first_with(links.groups, without(links.groups, clues.titles.is_null())) != NONE
    skip(untitled & (links.heads == NONE) & ~in_titled_group, "with no title")
    if untitled.all():
        raise CatalogError(f"no row has a title in {show(title)}; name another with the title-column option")

    if sheet.unit == "row" and len(table) > 1:
        beside = key or next(name for name in table if name != title)
        header = flags(pc.equal(clues.titles, title))  # exports pasted end to end
        if header.any():
            skip(header & flags(pc.equal(joined(table[beside]), beside)), "repeating the header")
        if len(selection.rows) > 1 and _is_total(table, int(selection.rows[-1]), title, key):
            selection.skip(selection.rows == selection.rows[-1], "a total")
    if key is not None and not any(names.ranked([key], names.STOCK_CODES)):
        skip(flags(clues.ids.is_null()) & ~links.attached, "with no id")
    skip((links.heads != NONE) & ~np.isin(links.heads, selection.rows), "under a row that was skipped")
    if not len(selection.rows):
        raise CatalogError(
            f"no row has both a title and an id in {show(key)}; name another with the id-column option"
        )
    return selection


def _is_total(table: Table, row: int, title: str, key: str | None) -> bool:
    if any(table[name][row].is_valid for name in names.named_for("artist", table) if name != title):
        return False
    label = table[key if key and table[key][row].is_valid else title][row]
    return bool(_TOTAL.fullmatch(str(label))) and all(
        name in (key, title) or not matches(joined(column[row : row + 1]), r"\pL").true_count
        for name, column in table.items()
    )


def repeated_rows(
    ids: pa.Array, texts: pa.Array, key: str | None, links: Links, selection: Selection
) -> Mask:
    """The rows whose id came before, and those under them. An id with a new meaning is an error."""
    ids = without(ids, pa.array(links.attached))
    firsts = first_with(ids, ids)
    rows = np.flatnonzero((firsts != NONE) & (firsts != np.arange(len(ids))))
    if (clash := first_true(pc.not_equal(texts.take(rows), texts.take(firsts[rows])))) is not None:
        row, first = int(rows[clash]), int(firsts[rows[clash]])
        raise CatalogError(
            f"the id {show(ids[row])} in {show(key)} is {show(texts[first])} in {selection.place(first)} "
            f"but {show(texts[row])} in {selection.place(row)}; correct it, or name a column of unique "
            "ids with the id-column option"
        )
    repeats = np.zeros(len(ids), np.bool_)
    repeats[rows] = True
    repeats |= repeats[links.heads] & (links.heads != NONE)
    return repeats
