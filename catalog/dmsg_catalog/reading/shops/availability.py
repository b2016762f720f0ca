"""Which rows can be bought: those that are neither hidden nor sold out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from dmsg_catalog.reading.cells.text import joined
from dmsg_catalog.reading.files.sheet import Table, flags
from dmsg_catalog.reading.shops.links import NONE, Links
from dmsg_catalog.schema import states
from dmsg_catalog.schema.finding import sample
from dmsg_catalog.schema.names import meaning
from dmsg_catalog.schema.platforms import Platform, column_of
from dmsg_catalog.space import Mask


@dataclass(frozen=True)
class Availability:
    listed: Mask
    stocked: Mask
    states: list[str]  # columns of words or flags, which may be shown; those about stock come first
    counts: list[str]  # columns of stock counts, which may not
    causes: dict[str, Mask]  # by column, the rows that it takes off sale


def find_availability(table: Table, links: Links, platform: Platform, given: str | None) -> Availability:
    """`given` is the one column to go by, or "" for none."""
    named = {name: states.state_named(name) for name in table}
    if given is not None:
        named = {given: states.state_named(given) or states.IN_STOCK} if given else {}
    counts = [name for name in named if _holds_counts(name, table[name], named[name], sure=bool(given))]
    found = {name: state for name, state in named.items() if state and name not in counts}
    reader = _Reader(table, links)

    causes, told = {}, np.zeros(len(links.heads), np.bool_)
    for name, state in found.items():
        off = reader.where(name, state.says_off)
        causes[name] = off | reader.at_head(off, unless_a_variant=state.is_stock)
        causes[name] |= (
            reader.where(name, lambda v: states.plain(v) == states.ONLY_AS_A_VARIANT) & reader.alone
        )
        if state.is_stock:
            told |= reader.where(name, _is_known)
    for name in named if given is None else ():
        if states.EXPIRY.fullmatch(meaning(name)):
            causes[name] = reader.where(name, _is_past)
    if given is None and (date_listed := column_of(platform.hidden_if_blank, table)):
        unlisted = flags(table[date_listed].is_null()) & reader.alone
        causes[date_listed] = unlisted | reader.at_head(unlisted, unless_a_variant=False)
    if counts:  # one for each warehouse
        empty = np.array([reader.none_left(name) for name in counts])
        blank = np.array([flags(table[name].is_null()) for name in counts])
        causes[counts[0]] = empty.any(axis=0) & (empty | blank).all(axis=0) & ~told

    about_stock = [name for name in causes if name in counts or (name in found and found[name].is_stock)]
    sold_out, hidden = np.zeros((2, len(told)), np.bool_)
    for name, off in causes.items():
        (sold_out if name in about_stock else hidden)[off] = True
    shown = [name for name in found if _mostly(table[name], _is_known)]
    shown.sort(key=lambda name: name not in about_stock)
    return Availability(~hidden, ~sold_out, shown, counts, causes)


def _holds_counts(name: str, column: pa.Array, state: states.State | None, *, sure: bool) -> bool:
    """ "In stock" holds flags in one file and counts in another."""
    if not (sure or states.COUNTS.fullmatch(meaning(name))):
        return False
    if state is None:  # "Stock" may hold words among its numbers
        return _mostly(column, lambda value: states.is_count(value) or _is_known(value))
    values = joined(column).unique().drop_null().to_pylist()
    return _mostly(column, states.is_count) and not all(map(_is_known, values))


def _mostly(column: pa.Array, test: Callable[[str], bool]) -> bool:
    values = sample(column)
    return bool(values) and sum(map(test, values)) * 2 >= len(values)


def _is_known(value: str) -> bool:
    return bool(states.KNOWN_VALUE.fullmatch(states.plain(value)))


def _is_past(value: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d", value)) and value[:10] < date.today().isoformat()


class _Reader:
    """Tests a table's cells, each distinct value once."""

    def __init__(self, table: Table, links: Links) -> None:
        self.table, self.links = table, links
        self.alone = links.heads == NONE

    def where(self, name: str, test: Callable[[str], object]) -> Mask:
        coded = joined(self.table[name]).dictionary_encode()
        passing = pa.array([bool(test(value)) for value in coded.dictionary.to_pylist()], pa.bool_())
        return flags(passing.take(coded.indices))

    def at_head(self, marked: Mask, *, unless_a_variant: bool = True) -> Mask:
        """The rows whose head is marked. A head that is a variant has stock of its own, not the product's."""
        applies = not (unless_a_variant and self.links.heads_are_variants)
        found: Mask = marked[self.links.heads] & ~self.alone & applies
        return found

    def inherited(self, name: str, marked: Mask) -> Mask:
        return marked | (self.at_head(marked) & flags(self.table[name].is_null()))

    def holding(self, names: str, values: str) -> Mask:
        """The rows where a column of these names has one of these values, or their head's has."""
        found = np.zeros(len(self.alone), np.bool_)
        for name in self.table:
            if re.fullmatch(names, meaning(name)) and values:
                found |= self.inherited(
                    name, self.where(name, lambda v: re.fullmatch(values, states.plain(v)))
                )
            elif re.fullmatch(names, meaning(name)):
                found |= flags(self.table[name].is_null())
        return found

    def none_left(self, name: str) -> Mask:
        empty = self.where(name, states.is_none_left)
        by_product = self.holding(*states.COUNTED_BY_PRODUCT) & ~self.alone
        by_product |= self.where(name, lambda value: value == "parent")
        empty = np.where(by_product, self.at_head(empty), empty)
        for names, values in states.SELLS_WITHOUT_STOCK.items():
            empty &= ~self.holding(names, values)
        return empty
