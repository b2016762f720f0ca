"""Which rows of a sheet are one product, by the platform's own links or by a group column."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.cells.text import joined, without
from dmsg_catalog.reading.files.sheet import Sheet, Table, flags, matches
from dmsg_catalog.reading.shops.titles import stems
from dmsg_catalog.schema import names
from dmsg_catalog.schema.platforms import Platform, column_of
from dmsg_catalog.space import Mask, Rows

NONE = -1
ALIKE = 0.8  # of a group column's rows must begin their title as their group does
_SURE_GROUPS = re.compile("(g )?item ?group id|parent (sku|asin)")


@dataclass(frozen=True)
class Links:
    """By row. A head is the row of a product itself: its variants take from it what they leave blank."""

    heads: Rows  # the row's head, or NONE
    attached: Mask  # it belongs to its head by its place or a repeated id, and has no id of its own
    extras: Mask  # it is under a head but is no variant: a picture, a price rule
    repeats: Mask  # it is under a head, and nothing tells it from an earlier variant
    groups: pa.Array  # its value in the group column, where that names no head
    heads_are_variants: bool = False  # as in Shopify's files, where the first variant shares the head's row

    def of(self, rows: Rows) -> Links:
        """Among these rows alone. They must hold their heads."""
        heads = np.where(self.heads[rows] == NONE, NONE, np.searchsorted(rows, self.heads[rows]))
        masks = self.attached[rows], self.extras[rows], self.repeats[rows]
        return Links(heads, *masks, self.groups.take(rows), self.heads_are_variants)


@dataclass(frozen=True)
class Clues:
    """The cells that links are found by. A column that the file lacks is all null."""

    ids: pa.Array
    titles: pa.Array
    skus: pa.Array
    groups: pa.Array
    groups_name_parents: bool


def find_links(sheet: Sheet, table: Table, platform: Platform, clues: Clues) -> Links:
    nothing, no_groups = np.zeros(len(clues.ids), np.bool_), pa.nulls(len(clues.ids), pa.large_string())
    if sheet.parents is not None:
        heads = np.array(sheet.parents)
        return Links(heads, heads != NONE, nothing, nothing, no_groups)
    if column := column_of(platform.row_kind, table):
        kinds = pc.utf8_lower(joined(table[column]))
        is_head = flags(pc.equal(kinds, platform.product_kind))
        heads = np.where(is_head, NONE, _last_marked(is_head))
        variants = flags(pc.is_in(kinds, pa.array(platform.variant_kinds, kinds.type)))
        return Links(heads, heads != NONE, (heads != NONE) & ~variants, nothing, no_groups)
    if clues.groups.null_count < len(clues.groups):
        return _by_group(clues)
    return _by_repeated_id(table, clues, no_groups)


def group_column(table: Table, titles: pa.Array, taken: set[str | None]) -> str | None:
    """A column that is named like a group's id, and whose groups' titles are alike."""
    free = [name for name in table if name not in taken and table[name].null_count < len(table[name])]
    for name in (name for rank in names.ranked(free, names.GROUPS) for name in rank):
        if _SURE_GROUPS.fullmatch(names.key(name)):
            return name
        groups = without(joined(table[name]), titles.is_null())
        firsts = first_with(groups, groups)
        later = np.flatnonzero((firsts != NONE) & (firsts != np.arange(len(firsts))))
        if len(later):
            own, first = (_first_words(titles.take(rows)) for rows in (later, firsts[later]))
            if pc.equal(own, first).true_count >= ALIKE * len(later):
                return name
    return None


def first_with(wanted: pa.Array, values: pa.Array) -> Rows:
    """The first row of `values` that holds each wanted value, or NONE."""
    rows: Rows = pc.index_in(wanted, values, skip_nulls=True).fill_null(NONE).to_numpy().astype(np.int64)
    return rows


def _first_words(titles: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(titles), r"^(.\pL*).*", r"\1")


def _last_marked(marked: Mask) -> Rows:
    """For each row, the nearest marked row at or above it."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), NONE))


def _by_group(clues: Clues) -> Links:
    """A group's value may be the id or the SKU of a row that is in no group: its head."""
    groups = without(clues.groups, matches(clues.groups, "^0$"))  # how databases say "no parent"
    grouped, wanted = groups.is_valid(), pc.replace_substring_regex(groups, "^id:", "")
    by_id = first_with(wanted, without(clues.ids, grouped))
    by_sku = first_with(groups, without(clues.skus, grouped))
    heads = np.where(by_sku == NONE, by_id, by_sku)
    if not clues.groups_name_parents:  # group 7 and item 7 may have nothing to do with each other
        found = np.flatnonzero(heads != NONE)
        own, head = (_first_words(clues.titles.take(rows)) for rows in (found, heads[found]))
        heads[found[flags(pc.not_equal(own, head))]] = NONE
    nothing = np.zeros(len(heads), np.bool_)
    return Links(heads, nothing, nothing, nothing, without(groups, pa.array(heads != NONE)))


def _by_repeated_id(table: Table, clues: Clues, no_groups: pa.Array) -> Links:
    """A row that repeats an id, with other options or another SKU, is one more variant."""
    places, titled = np.arange(len(clues.ids)), flags(clues.titles.is_valid())
    heads = first_with(clues.ids, without(clues.ids, clues.titles.is_null()))
    options = [joined(table[name]) for name in table if names.VARYING.fullmatch(names.meaning(name))]
    described = np.any([flags(column.is_valid()) for column in (clues.skus, *options)], axis=0)
    pictures = [flags(table[name].is_valid()) for name in names.named_for("image", table)]
    only_pictured = np.any(pictures, axis=0) & ~described
    if options:  # Squarespace gives the id once, with the title
        heads = np.where(~titled & flags(clues.ids.is_null()) & described, _last_marked(titled), heads)
    heads[heads == places] = NONE
    below = np.flatnonzero(heads != NONE)
    if len(below):
        own, head = (stems(clues.titles.take(rows), None, ()) for rows in (below, heads[below]))
        clashes = flags(pc.not_equal(own, head))
        copies = titled[below] & ~described[below]
        heads[below[clashes | copies]] = NONE  # these are for the check of repeated ids
        owners = pa.array(np.where(heads == NONE, places, heads)).cast(pa.large_string())
        marks = [column.fill_null("") for column in (owners, clues.skus, *options)]
        signs = pc.binary_join_element_wise(*marks, pa.scalar("\0", owners.type))
        described &= first_with(signs, signs) == places
    attached = heads != NONE
    extras = attached & only_pictured
    return Links(heads, attached, extras, attached & ~described & ~extras, no_groups, heads_are_variants=True)
