"""From a sheet to items, step by step, with a report of what was done."""

import numpy as np
import pyarrow as pa

from dmsg.errors import CatalogError
from dmsg_catalog.items.table import Items, Variants
from dmsg_catalog.products.text import product_texts
from dmsg_catalog.reading.cells.vectors import read_vectors
from dmsg_catalog.reading.columns import Columns
from dmsg_catalog.reading.files.sheet import Sheet, show
from dmsg_catalog.reading.report import EXAMPLES, ColumnReport, ReadReport, Skipped
from dmsg_catalog.reading.shops.grouping import Lines, Products, group_lines
from dmsg_catalog.reading.steps import identity
from dmsg_catalog.reading.steps.attributes import read_attributes
from dmsg_catalog.reading.steps.layout import cleaned_cells, find_layout
from dmsg_catalog.reading.steps.refusals import refuse_people
from dmsg_catalog.reading.steps.rows import repeated_rows, select_rows
from dmsg_catalog.schema.platforms import platform_of
from dmsg_catalog.schema.roles import Schema
from dmsg_catalog.space import Floats

_CHUNK = 250_000  # rows; a chunk of plain strings holds 2 GB at most
_TYPES = {"string": "text", "double": "number", "int64": "number", "bool": "boolean"}


def items_from_sheet(sheet: Sheet, columns: Columns) -> tuple[Items, ReadReport]:
    table, notes = cleaned_cells(sheet), list(sheet.notes)
    if not any(len(column) for column in table.values()):
        raise CatalogError("there are no items: no rows, or a header alone")
    refuse_people(table)
    platform = platform_of(table)
    layout = find_layout(sheet, table, platform, columns.given_roles(), notes)
    selection = select_rows(sheet, table, layout.naming, layout.clues, layout.links, layout.translations)
    links = layout.links.of(selection.rows)
    found = read_attributes(layout, selection, links, platform, columns, notes)
    schema, availability, key = found.schema, found.availability, layout.naming.get("id")
    vectors = read_vectors(*found.vectors, selection.place) if found.vectors else None

    titles = selection.of(layout.clues.titles)
    credited = identity.credited(titles, found.public.get(schema.roles.get("artist", "")))
    ids = identity.row_ids(key, selection.of(layout.clues.ids), credited, found.public, links.attached, notes)
    repeats = repeated_rows(ids, credited, key, links, selection)
    selection.skip(repeats, "repeating an earlier item")
    kept = np.flatnonzero(~repeats)
    lines = Lines(ids, titles, found.public, availability.listed, availability.stocked, links).of(kept)
    products = group_lines(lines, schema)

    causes = {name: int(off[kept[products.lines]].sum()) for name, off in availability.causes.items()}
    off_sale = {name: count for name, count in causes.items() if count}
    if not products.variants.available.any():
        raise CatalogError(_why_nothing_is_for_sale(off_sale))
    items = _items(products, schema, None if vectors is None else vectors[kept[products.leaders]])
    source = f"{sheet.source}, as {platform.name} exports it" if platform.name else sheet.source
    order = list(sheet.columns)
    roles = schema.roles | ({"vector": found.vectors[0]} if found.vectors else {})
    return items, _report(
        source, items, products.variants, schema, roles, order, off_sale, selection.skipped, notes
    )


def _why_nothing_is_for_sale(off_sale: dict[str, int]) -> str:
    causes = " and ".join(f"{show(name)} marks {count:,}" for name, count in off_sale.items())
    return (
        f"nothing is for sale: {causes} as hidden or sold out. If that is wrong, give the role availability "
        "to another column, or to none, with the role option"
    )


def _items(products: Products, schema: Schema, latents: Floats | None) -> Items:
    variants = products.variants
    texts = product_texts(products.titles, variants, schema)
    table = _plain(pa.table({"id": products.ids, "title": products.titles, "text": texts}))
    attributes = variants.attributes
    if not attributes.num_columns:
        attributes = table.select([])  # which keeps the number of rows
    elif len(attributes) > len(table):
        attributes = attributes.take(variants.starts[:-1])
    return Items(table, _plain(attributes), latents, schema, variants)


def _plain(table: pa.Table) -> pa.Table:
    if not table.num_columns:
        return table
    schema = pa.schema([f.with_type(pa.string()) if f.type == pa.large_string() else f for f in table.schema])
    chunks = (table.take(np.arange(at, min(at + _CHUNK, len(table)))) for at in range(0, len(table), _CHUNK))
    return pa.concat_tables(chunk.cast(schema) for chunk in chunks)


def _report(
    source: str,
    items: Items,
    variants: Variants,
    schema: Schema,
    roles: dict[str, str],
    order: list[str],
    off_sale: dict[str, int],
    skipped: list[Skipped],
    notes: list[str],
) -> ReadReport:
    types = {field.name: _TYPES.get(str(field.type), "list") for field in items.attributes.schema}
    present = {*types, *schema.withheld, *(roles.get(role) for role in ("id", "title", "vector"))}
    roles = {role: name for role, name in roles.items() if name in present}
    role_of = {name: role for role, name in reversed(roles.items())}
    shown = {*types, roles.get("id"), roles["title"]}
    columns = [
        ColumnReport(name, role_of.get(name), name in shown, types.get(name), schema.withheld.get(name))
        for name in dict.fromkeys([*order, *types, *schema.withheld])
        if name in present
    ]
    on_sale = np.flatnonzero(variants.available)
    rows, firsts = np.unique(variants.owners[on_sale], return_index=True)
    samples = [
        _sample(items, variants, *pair) for pair in zip(rows[:EXAMPLES], on_sale[firsts], strict=False)
    ]
    embedded = [roles[role] for role in ("title", "artist") if role in roles] + list(schema.embedded)
    return ReadReport(
        source,
        len(items),
        len(variants.available),
        len(rows),
        off_sale,
        roles,
        embedded,
        columns,
        skipped,
        notes,
        samples,
    )


def _sample(items: Items, variants: Variants, row: int, variant: int) -> dict[str, object]:
    values = {name: variants.attributes[name][variant].as_py() for name in variants.attributes.column_names}
    return {
        "id": items.table["id"][row].as_py(),
        "title": items.table["title"][row].as_py(),
        "available": True,
        "attributes": {name: value for name, value in values.items() if value is not None},
    }
