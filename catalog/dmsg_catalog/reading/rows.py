"""From a sheet to items: choose the columns, skip the rows that are no item, and say what was done."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.items.table import Items
from dmsg_catalog.reading import identity, names
from dmsg_catalog.reading.attributes import MAX_VALUE, joined, typed_attributes, unpublished, why_left_out
from dmsg_catalog.reading.identity import Table
from dmsg_catalog.reading.report import EXAMPLES, ReadReport, Skipped
from dmsg_catalog.reading.sheet import Sheet, first_true, matches, show
from dmsg_catalog.reading.text import composed, shortened, tidy, trimmed
from dmsg_catalog.reading.vectors import read_vectors
from dmsg_catalog.space import Rows

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)
_CHUNK = 250_000  # rows
_TYPES = {"large_string": "text", "double": "number", "int64": "number", "bool": "boolean"}


@dataclass
class _Selection:
    """The sheet's rows that are still in, and why the others are not."""

    sheet: Sheet
    rows: Rows
    skipped: list[Skipped] = field(default_factory=list)

    def of(self, column: pa.Array) -> pa.Array:
        return column if len(column) == len(self.rows) else column.take(self.rows)

    def place(self, row: int) -> str:
        return self.sheet.place(int(self.rows[row]))

    def skip(self, mask: pa.Array, reason: str) -> None:
        """`mask` covers the rows that are still in."""
        out = mask.to_numpy(zero_copy_only=False)
        if out.any():
            examples = (self.rows[out][:EXAMPLES] + self.sheet.first).tolist()
            self.skipped.append(Skipped(reason, int(out.sum()), examples))
            self.rows = self.rows[~out]


def items_from_sheet(sheet: Sheet, columns: names.Columns) -> tuple[Items, ReadReport]:
    table = {n: c if pa.types.is_nested(c.type) else trimmed(c) for n, c in sheet.columns.items()}
    if not any(len(column) for column in table.values()):
        raise CatalogError("there are no items: no rows, or a header alone")
    notes = list(sheet.notes)
    dropped = {names.lookup(name, list(table), "--drop-column") for name in columns.drop}
    kept = {names.lookup(name, list(table), "--keep-column") for name in columns.keep}

    title = identity.title_column(table, columns.title)
    titles, cut = shortened(tidy(joined(table[title])), MAX_VALUE)
    if cut:
        notes.append(f"Long titles were cut to {MAX_VALUE:,} characters.")
    key = identity.id_column(table, columns.id, titles.is_valid())
    others = {name: column for name, column in table.items() if name not in {title, key, *dropped}}
    artist = identity.best_filled(others, names.ARTISTS)
    vector = identity.best_filled(others, names.VECTORS)

    selection = _select(sheet, table, title, titles, key, artist)
    left_out = dict.fromkeys(sorted(dropped), "as asked")
    public: Table = {}
    for name, column in others.items():
        column = selection.of(column)
        if name != vector and column.null_count < len(column):
            if name not in kept and (reason := why_left_out(name, column)):
                left_out[name] = reason
            else:
                public[name] = column
    attributes = typed_attributes(public, sheet.separator, notes)
    titles = texts = selection.of(titles)
    if artist in attributes:
        by = pa.scalar(" by ", titles.type)
        texts = pc.binary_join_element_wise(titles, joined(attributes[artist]), by, null_handling="skip")
    latents = read_vectors(vector, selection.of(table[vector]), selection.place) if vector else None

    if key is None:
        ids = identity.content_ids(texts, attributes)
    else:
        ids = identity.repaired_ids(key, composed(joined(selection.of(table[key]))), notes)
        if ids.null_count:
            notes.append(f"Items with no {show(key)} got an id from their content: {ids.null_count:,}.")
            ids = pc.coalesce(ids, identity.content_ids(texts, attributes))
    repeats = _repeats(ids, texts, key, selection)
    selection.skip(repeats, "repeating an earlier item")

    firsts = np.flatnonzero(~repeats.to_numpy(zero_copy_only=False))
    core = _finished({"id": ids, "title": titles, "text": texts}, firsts)
    # Selecting no columns keeps the number of rows, which a table made of no columns would lose.
    extra = _finished(attributes, firsts) if attributes else core.select([])
    if latents is not None and repeats.true_count:
        latents = latents[firsts]
    notes += unpublished(attributes)
    types = {name: _TYPES.get(str(column.type), "list") for name, column in attributes.items()}
    report = ReadReport(
        sheet.source, len(core), key, title, artist, vector, types, left_out, selection.skipped, notes
    )
    return Items(core, extra, latents), report


def _finished(columns: Table, rows: Rows) -> pa.Table:
    """These rows, with plain strings. A chunk of those holds 2 GB at most."""
    table = pa.table(columns)
    schema = pa.schema([f.with_type(pa.string()) if f.type == pa.large_string() else f for f in table.schema])
    parts = (table.take(rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK))
    return pa.concat_tables(part.cast(schema) for part in parts)


def _select(
    sheet: Sheet, table: Table, title: str, titles: pa.Array, key: str | None, artist: str | None
) -> _Selection:
    selection = _Selection(sheet, np.arange(len(titles)))
    blank = titles.is_null()
    for column in table.values():
        blank = pc.and_(blank, column.is_null())
    selection.skip(blank, "blank")
    selection.skip(selection.of(titles).is_null(), "with no title")
    if not len(selection.rows):
        raise CatalogError(f"no row has a title in {show(title)}; name another column with --title-column")

    if sheet.unit == "row" and len(table) > 1:
        header = pc.equal(selection.of(titles), title)  # exports pasted end to end
        beside = key or next(name for name in table if name != title)
        if header.true_count:
            header = pc.and_(header, pc.equal(joined(selection.of(table[beside])), beside).fill_null(False))
            selection.skip(header, "repeating the header")
        if len(selection.rows) > 1 and _is_total(table, int(selection.rows[-1]), title, key, artist):
            selection.skip(pa.array(selection.rows == selection.rows[-1]), "a total")
    if key is not None and not any(names.ranked([key], names.STOCK_CODES)):
        selection.skip(joined(selection.of(table[key])).is_null(), "with no id")
    if not len(selection.rows):
        raise CatalogError(f"no row has both a title and an id in {show(key)}; name another with --id-column")
    return selection


def _is_total(table: Table, row: int, title: str, key: str | None, artist: str | None) -> bool:
    if artist and table[artist][row].is_valid:
        return False
    label = table[key if key and table[key][row].is_valid else title][row]
    numbers_only = all(
        name in (key, title) or not matches(joined(column[row : row + 1]), r"\pL").true_count
        for name, column in table.items()
    )
    return bool(_TOTAL.fullmatch(str(label))) and numbers_only


def _repeats(ids: pa.Array, texts: pa.Array, key: str | None, selection: _Selection) -> pa.Array:
    """The rows whose id came before. One that means something else this time is an error."""
    codes = ids.dictionary_encode().indices.to_numpy()  # numbered in order of first appearance
    repeats = np.diff(np.maximum.accumulate(codes), prepend=-1) == 0
    if repeats.any():
        firsts = np.flatnonzero(~repeats)[codes]
        if (row := first_true(pc.not_equal(texts, texts.take(firsts)))) is not None:
            first = int(firsts[row])
            raise CatalogError(
                f"the id {show(ids[row])} in {show(key)} is {show(texts[first])} in {selection.place(first)} "
                f"but {show(texts[row])} in {selection.place(row)}; correct it, or name a column of unique "
                "ids with --id-column"
            )
    return pa.array(repeats)
