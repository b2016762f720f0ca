"""From rows to products, each with its variants."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.items.table import Variants
from dmsg_catalog.items.terms import CREDITS
from dmsg_catalog.reading.cells.text import joined, without
from dmsg_catalog.reading.files.sheet import Table, flags
from dmsg_catalog.reading.shops.links import NONE, Links, first_with
from dmsg_catalog.reading.shops.titles import MOST_OPTIONS, stems, without_own_values
from dmsg_catalog.schema import names
from dmsg_catalog.schema.roles import Schema
from dmsg_catalog.space import Mask, Rows

# Rows of one title are one product only if they agree in these, or have the same artist or author:
# a song's versions and a book's editions differ in album, publisher and year.
SAME_THING = ("brand", "category", "gender", "year")


@dataclass(frozen=True)
class Lines:
    """A file's rows that hold an item, read and typed."""

    ids: pa.Array
    titles: pa.Array
    attributes: Table
    listed: Mask
    stocked: Mask
    links: Links

    def of(self, rows: Rows) -> Lines:
        if len(rows) == len(self.ids):
            return self
        attributes = {name: column.take(rows) for name, column in self.attributes.items()}
        ids, titles = self.ids.take(rows), self.titles.take(rows)
        return Lines(ids, titles, attributes, self.listed[rows], self.stocked[rows], self.links.of(rows))


@dataclass(frozen=True)
class Products:
    ids: pa.Array
    titles: pa.Array
    variants: Variants
    leaders: Rows  # for each product, its own line, or else its first variant's
    lines: Rows  # for each variant


def title_stems(titles: pa.Array, attributes: Table, schema: Schema) -> pa.Array:
    artist = attributes.get(schema.roles.get("artist", ""))
    options = (attributes[name] for name in schema.options if name in attributes)
    values = {value for column in options for value in joined(column).unique()[:MOST_OPTIONS].to_pylist()}
    found = stems(titles, None if artist is None else artist.is_valid(), values - {None})
    own = (attributes.get(schema.roles.get(role, "")) for role in ("colour", "size"))
    return without_own_values(found, [joined(column) for column in own if column is not None])


def title_keys(title_stems: pa.Array, attributes: Table, schema: Schema) -> pa.Array:
    """The same for rows that are one product by their titles."""

    def key(roles: tuple[str, ...]) -> pa.Array:
        columns = (attributes.get(schema.roles.get(role, "")) for role in roles)
        cells = [joined(column).fill_null("") for column in columns if column is not None]
        return pc.utf8_lower(
            pc.binary_join_element_wise(title_stems, *cells, pa.scalar("\0", title_stems.type))
        )

    keys = key(SAME_THING)
    for role in CREDITS:
        if (credited := attributes.get(schema.roles.get(role, ""))) is not None:
            keys = pc.if_else(credited.is_valid(), key((role,)), keys)
    return keys


def group_lines(lines: Lines, schema: Schema) -> Products:
    links, places = lines.links, np.arange(len(lines.ids))
    is_head = np.zeros(len(places), np.bool_)
    is_head[links.heads[links.heads != NONE]] = True
    stem = title_stems(lines.titles, lines.attributes, schema)

    leaders = first_with(links.groups, without(links.groups, lines.titles.is_null()))
    leaders = np.where(is_head, places, np.where(links.heads == NONE, leaders, links.heads))
    if schema.groups_titles:
        keys = without(title_keys(stem, lines.attributes, schema), pa.array(leaders != NONE))
        leaders = np.where(leaders == NONE, first_with(keys, keys), leaders)
    leaders = np.where(leaders == NONE, places, leaders)

    # A title with no suffix comes first: the song itself before its live take.
    suffixed = flags(pc.not_equal(stem, lines.titles)) | flags(lines.titles.is_null())
    variants = places if links.heads_are_variants else places[~is_head]
    variants = variants[np.lexsort((suffixed[variants] & ~is_head[leaders[variants]], leaders[variants]))]
    products, firsts, sizes = np.unique(leaders[variants], return_index=True, return_counts=True)
    owners = np.repeat(np.arange(len(products)), sizes)
    headless = ~is_head[products]
    products = np.where(headless, variants[firsts], products)

    ids = _product_ids(lines, products, variants, owners)
    implied = headless & ((sizes > 1) | flags(pc.not_equal(ids, lines.ids.take(products))))
    lowered = pc.utf8_lower(stem)
    odd = flags(pc.not_equal(lowered.take(variants), lowered.take(products[owners])))
    shares_stem = headless & (sizes > 1) & (np.bincount(owners[odd], minlength=len(products)) == 0)
    titles = pc.if_else(pa.array(shares_stem), stem.take(products), lines.titles.take(products))

    has_own_id = implied[owners] | (~links.attached[variants] & (links.heads[variants] != NONE))
    own_titles = lines.titles.take(variants)
    found = Variants(
        starts=np.append(firsts, len(variants)),
        ids=_variant_ids(lines, variants, has_own_id, ids, schema),
        titles=without(own_titles, pa.array(~has_own_id | flags(pc.equal(own_titles, titles.take(owners))))),
        listed=lines.listed[variants],
        stocked=lines.stocked[variants],
        attributes=_inherited(lines, variants, schema),
        implied=implied,
    )
    return Products(ids, titles, found, products, variants)


def _product_ids(lines: Lines, products: Rows, variants: Rows, owners: Rows) -> pa.Array:
    """A group's own value, unless that is another product's id or variant's. Else its leader's id."""
    groups = lines.links.groups.take(products)
    if groups.null_count == len(groups):
        return lines.ids.take(products)
    owner_of_line = np.full(len(lines.ids), NONE)
    owner_of_line[variants] = owners
    holders = first_with(groups, lines.ids)
    taken = (holders != NONE) & (owner_of_line[holders] != np.arange(len(products)))
    return pc.coalesce(without(groups, pa.array(taken)), lines.ids.take(products))


def _variant_ids(
    lines: Lines, variants: Rows, has_own_id: Mask, products: pa.Array, schema: Schema
) -> pa.Array:
    """A variant with no row id goes by its nested id or its SKU, if nothing else has that for an id."""
    own = without(lines.ids.take(variants), pa.array(~has_own_id))
    if schema.shows_variant_ids:
        spare = without(lines.ids, pa.array(~lines.links.attached))
    else:
        skus = lines.attributes.get(schema.roles.get("sku", ""))
        spare = pa.nulls(len(lines.ids), own.type) if skus is None else joined(skus)
    if spare.null_count == len(spare):
        return own
    spare = without(spare.take(variants), pa.array(has_own_id))
    firsts = first_with(spare, spare)
    shared = np.bincount(firsts + 1)[firsts + 1] > 1
    taken = flags(pc.is_in(spare, pa.concat_arrays([products, own])))
    return pc.coalesce(own, without(spare, pa.array(shared | taken)))


def _inherited(lines: Lines, variants: Rows, schema: Schema) -> pa.Table:
    """Each variant's attributes, with its head's in the place of blanks."""
    heads, columns = lines.links.heads[variants], {}
    for name, column in lines.attributes.items():
        is_own = name in (*schema.options, schema.roles.get("sku")) or names.OWN.fullmatch(
            names.meaning(name)
        )
        sources = variants
        if column.null_count and not (is_own and lines.links.heads_are_variants):
            sources = np.where(flags(column.is_null())[variants] & (heads != NONE), heads, variants)
        columns[name] = column.take(sources)
        if name in schema.options and pa.types.is_nested(column.type):
            columns[name] = _single_if_possible(columns[name])
    return pa.table({name: column for name, column in columns.items() if column.null_count < len(column)})


def _single_if_possible(lists: pa.Array) -> pa.Array:
    """A head lists every colour, and each of its variants has one."""
    return lists if pc.greater(pc.list_value_length(lists), 1).true_count else joined(lists)
