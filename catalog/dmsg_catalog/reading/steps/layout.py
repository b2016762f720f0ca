"""How a sheet is laid out: the columns that name an item, and the rows that belong together."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.cells.text import (
    MAX_VALUE,
    composed,
    joined,
    shortened,
    tidy,
    trimmed,
    unguarded,
    without,
)
from dmsg_catalog.reading.columns import lookup
from dmsg_catalog.reading.files.sheet import Sheet, Table, flags
from dmsg_catalog.reading.shops.links import Clues, Links, find_links, group_column
from dmsg_catalog.reading.shops.unpacking import Unpacked, parents_from_children, unpack
from dmsg_catalog.reading.steps import identity
from dmsg_catalog.schema import names
from dmsg_catalog.schema.platforms import Platform, column_of
from dmsg_catalog.space import Mask


@dataclass(frozen=True)
class Layout:
    naming: dict[str, str]  # the columns of the roles title, id and group, where there are such
    clues: Clues
    links: Links
    translations: Mask  # rows that repeat an item for another store view
    unpacked: Unpacked


def cleaned_cells(sheet: Sheet) -> Table:
    return {name: c if pa.types.is_nested(c.type) else trimmed(c) for name, c in sheet.columns.items()}


def find_layout(
    sheet: Sheet, table: Table, platform: Platform, given: dict[str, str], notes: list[str]
) -> Layout:
    title = identity.title_column(
        table, given.get("title") or column_of(platform.roles.get("title", ()), table)
    )
    titles, cut = shortened(tidy(joined(table[title])), MAX_VALUE)
    if cut:
        notes.append(f"Long titles were cut to {MAX_VALUE:,} characters.")
    table = {n: c if n == title or pa.types.is_nested(c.type) else unguarded(c) for n, c in table.items()}
    own_id = column_of(platform.roles.get("id", ()), table)
    if own_id and table[own_id].null_count:  # a file that is yet to be imported has none
        own_id = None
    key = identity.id_column(table, given.get("id", own_id), titles.is_valid())
    own_group = column_of(platform.roles.get("group", ()), table)
    if (
        key
        and "id" not in given
        and not platform.name
        and (finer := identity.variant_id_column(table, key, titles))
    ):
        key, own_group = finer, key

    def cells(name: str | None) -> pa.Array:
        return composed(joined(table[name])) if name else pa.nulls(len(titles), pa.large_string())

    ids = cells(key)
    translations = _translations(cells(column_of(platform.translation, table)), ids)
    ids = without(ids, pa.array(translations))
    sku = column_of(platform.roles.get("sku", ()), table) or next(iter(names.named_for("sku", table)), None)
    if "group" in given:
        group = lookup(given["group"], list(table), "role") if given["group"] else None
    else:
        group = own_group or group_column(table, titles, {title, key})
    groups, entries = cells(group), None
    if "group" not in given and (listed := parents_from_children(table, platform, cells(sku))):
        group, (groups, entries) = column_of(platform.children, table), listed

    name_parents = entries is not None or "parent" in names.key(group or "")
    clues = Clues(ids, titles, cells(None if sku == key else sku), groups, name_parents)
    links = find_links(sheet, table, platform, clues)
    naming = {role: name for role, name in (("id", key), ("title", title), ("group", group)) if name}
    return Layout(naming, clues, links, translations, unpack(table, platform, links, entries))


def _translations(views: pa.Array, ids: pa.Array) -> Mask:
    """The rows for a store view whose item also has a row for none."""
    if views.null_count == len(views):
        return np.zeros(len(views), np.bool_)
    return flags(pc.and_(views.is_valid(), pc.is_in(ids, ids.filter(views.is_null()).drop_null())))
