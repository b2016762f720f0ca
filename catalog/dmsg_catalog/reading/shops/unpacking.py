"""Columns that exports pack together: options as a name and a value, and several attributes in one cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.cells.text import joined, tidy, without
from dmsg_catalog.reading.files.sheet import Table, flags, matches, plain_name
from dmsg_catalog.reading.shops.links import NONE, Links, first_with
from dmsg_catalog.schema import names
from dmsg_catalog.schema.platforms import Platform, column_of

MOST_UNPACKED = 100  # columns that one column is unpacked into; the commonest are taken
Pairs = Iterable[tuple[str, str]]
_OPTION_VALUE = re.compile(
    r"(option|attribute|variation) ?(\d+)( values?)?|(?:product )?(option) (?:value|description) ?(\d+)"
)
_PAIR = re.compile(r'(\w+)=(?:"([^"]*)"|(.*?))(?=,\w+=|$)', re.DOTALL)


@dataclass
class Unpacked:
    table: Table  # the sheet's columns and the new ones
    options: list[str] = field(default_factory=list)  # new columns that shoppers see on the product's page
    sources: dict[str, list[str]] = field(
        default_factory=lambda: defaultdict(list)
    )  # column: those made of it

    def add(self, source: str, name: str, column: pa.Array, *, is_option: bool) -> None:
        """Into the column of that name or role, where there is one that it can join."""
        name = plain_name(name)
        if column.null_count == len(column) or not name:
            return None
        roles = [role for role in ("colour", "size") if names.named_for(role, [name])]
        same = [known for known in self.table if known.casefold() == name.casefold()]
        if same and is_option and not roles and same[0] not in self.options:
            return self.add(source, f"{name} (option)", column, is_option=True)
        name = next(iter(same or (roles and names.named_for(roles[0], self.table))), name)
        self.table[name] = pc.coalesce(column, joined(self.table[name])) if name in self.table else column
        self.sources[source].append(name)
        if is_option and name not in self.options:
            self.options.append(name)
        return None


def parents_from_children(
    table: Table, platform: Platform, skus: pa.Array
) -> tuple[pa.Array, pa.Array] | None:
    """Where a product lists its variants: for each row, its parent's SKU and its own entry in that list."""
    if not (name := column_of(platform.children, table)):
        return None
    lists = pc.split_pattern(joined(table[name]), "|")
    entries = lists.flatten()
    listed = pc.replace_substring_regex(entries, r"(?s)^(?:.*,)?sku=([^,]*).*", r"\1")
    found = first_with(skus, listed)
    places = pa.array(found, mask=found == NONE)
    return skus.take(pc.list_parent_indices(lists).take(places)), entries.take(places)


def unpack(table: Table, platform: Platform, links: Links, entries: pa.Array | None) -> Unpacked:
    """`entries` are those of `parents_from_children`."""
    unpacked = Unpacked(dict(table))
    for name in table:
        if found := _OPTION_VALUE.fullmatch(names.key(name)):
            _add_named_options(unpacked, name, found[1] or found[4], found[2] or found[5], links)
    if source := column_of(platform.packed_options, table):
        cells = without(joined(table[source]), pa.array(links.heads == NONE))
        for name, column in _columns_of(cells, re.compile(platform.option_pattern).findall):
            unpacked.add(source, name, column, is_option=True)
    if entries is not None:
        for name, column in _columns_of(entries, _pairs):
            if name != "sku":
                unpacked.add(column_of(platform.children, table) or "", name, column, is_option=True)
    if source := column_of(platform.packed, table):
        for name, column in _columns_of(joined(table[source]), _pairs):
            unpacked.add(source, name, column, is_option=False)
    for name in {name for made in unpacked.sources.values() for name in made}:
        if matches(unpacked.table[name], r"\|").true_count:
            unpacked.table[name] = pc.split_pattern(unpacked.table[name], "|")
    return unpacked


def _add_named_options(unpacked: Unpacked, source: str, kind: str, number: str, links: Links) -> None:
    """ "Option1 Name" says what "Option1 Value" is, in the product's own row."""
    table = unpacked.table

    def beside(word: str) -> str | None:
        return column_of(
            (
                f"{kind}{number} {word}",
                f"{kind} {number} {word}",
                f"{kind} {word} {number}",
                f"product {kind} {word}{number}",
            ),
            table,
        )

    values = joined(table[source])
    values = without(values, matches(values, "^Default Title$"))
    if "(s)" in source or names.key(source).endswith("values"):  # several, with "\," for a comma in one
        values = pc.replace_substring(pc.replace_substring_regex(values, r"([^\\]),\s*", r"\1|"), "\\,", ",")
    if "description" in names.key(source):  # Wix lists a product's choices with semicolons
        values = pc.replace_substring(values, ";", "|")
    if visible := beside("visible"):
        values = without(values, matches(joined(table[visible]), "^0$"))
    labels = pa.nulls(len(values), values.type)
    if label := beside("name"):
        own = tidy(joined(table[label]))
        labels = pc.coalesce(own, own.take(pa.array(links.heads, mask=links.heads == NONE)))
        labels = without(labels, matches(labels, "^Title$"))  # Shopify's name for an option that has none
    elif kind != "option":
        return
    counts = Counter(dict(entry.values() for entry in pc.value_counts(labels.drop_null()).to_pylist()))
    for name, _ in counts.most_common(MOST_UNPACKED):
        others = pa.array(~flags(pc.equal(labels, name)))
        unpacked.add(source, name, without(values, others), is_option=True)
    del table[source]
    if kind == "option":
        unpacked.add(source, source, without(values, labels.is_valid()), is_option=True)
    for used in (label, visible):
        if used:
            del table[used]


def _pairs(cell: str) -> Pairs:
    return ((name, quoted or plain) for name, quoted, plain in _PAIR.findall(cell))


def _columns_of(cells: pa.Array, parse: Callable[[str], Pairs]) -> Iterator[tuple[str, pa.Array]]:
    """A column for each name that the cells hold. Each distinct cell is parsed once."""
    coded = cells.dictionary_encode()
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for place, cell in enumerate(coded.dictionary.to_pylist()):
        for name, value in parse(cell):
            if value.strip():
                found[name][place] = value.strip()
    for name in sorted(found, key=lambda name: -len(found[name]))[:MOST_UNPACKED]:
        values = np.full(len(coded.dictionary), None)
        values[list(found[name])] = list(found[name].values())
        yield name, pa.array(values, cells.type).take(coded.indices)


def product_images(table: Table, name: str, platform: Platform, links: Links) -> pa.Array:
    """Where pictures have rows of their own: a head gets its first, and a variant only its own."""
    images = joined(table[name])
    places = np.arange(len(images))
    if not (links.attached.any() or platform.variant_image):
        return images
    gallery = flags(images.is_valid()) & (links.extras | links.heads_are_variants | (links.heads == NONE))
    owners = pa.array(np.where(links.heads == NONE, places, links.heads), mask=~gallery)
    firsts = first_with(pa.array(places), owners)
    found = images.take(pa.array(firsts, mask=firsts == NONE))
    own = column_of(platform.variant_image, table)
    if not links.heads_are_variants:
        found = pc.coalesce(images, found)
    elif links.attached.any():
        found = pc.coalesce(found, found.take(pa.array(links.heads, mask=links.heads == NONE)))
    return pc.coalesce(joined(table[own]), found) if own else found
