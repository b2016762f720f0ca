"""Duplicate texts, caps and the budget are one thing: allowances, of which an item uses some.

A text has an allowance of 1, each value of a capped attribute has its cap, and money has the budget.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.hashing import Hashes
from dmsg_catalog.rounding.controls import Controls
from dmsg_catalog.space import Mask, Rows

Amounts = NDArray[np.float64]
TEXT, MONEY = "", " "  # in place of an attribute's name, which is never blank


@dataclass(frozen=True)
class Allowances:
    """Candidate `users[i]` needs `amounts[i]` of allowance `used[i]`."""

    count: int  # of candidates
    users: Rows
    used: Rows
    amounts: Amounts
    room: Amounts  # of each allowance, once the included items have had theirs
    spans: dict[str, slice]  # the uses of each capped attribute, of TEXT and of MONEY

    def spend(self, room: Amounts, candidate: int) -> None:
        own = self.users == candidate
        room[self.used[own]] -= self.amounts[own]

    def blocked(self, room: Amounts, span: slice = slice(None)) -> Rows:
        """The candidates that need more of something than is left."""
        return self.users[span][self.amounts[span] > room[self.used[span]]]

    def fitting(self, room: Amounts, name: str) -> Mask:
        fits = np.ones(self.count, np.bool_)
        fits[self.blocked(room, self.spans[name])] = False
        return fits

    @cached_property
    def greed(self) -> Amounts:
        """How much of what the other candidates need each one would take from them, around a mean of 1."""
        shares = self.amounts / np.maximum(self.room[self.used], 1e-9)
        rivals = np.bincount(self.used)[self.used] - 1
        greed = np.bincount(self.users, np.minimum(shares, 1) * rivals, self.count)
        return greed / max(float(greed.mean()), 1e-9)


def allowances(catalog: Catalog, controls: Controls, rows: Rows) -> Allowances:
    everyone, held = np.arange(len(rows)), controls.included_choice
    texts = catalog.text_hashes(rows)
    distinct = np.sort(texts)  # a repeated text has several places here, and only its first is used
    room = _room(distinct, 1, catalog.text_hashes(controls.included)) if held else np.ones(len(rows))
    parts = {TEXT: (everyone, distinct.searchsorted(texts), np.ones(len(rows)), room)}
    limited = controls.caps or controls.budget is not None
    choice = controls.choose(catalog, rows if limited else rows[:0])
    for name, cap in controls.caps.items():
        groups, taken = choice.groups(name), np.empty(0, np.uint64)
        if held:
            theirs = held.groups(name)
            taken = theirs.hashes[theirs.codes]
        parts[name] = (
            groups.positions,
            groups.codes,
            np.ones(len(groups.codes)),
            _room(groups.hashes, cap, taken),
        )
    if controls.budget is not None:
        parts[MONEY] = everyone, np.zeros_like(everyone), choice.prices, np.array([controls.budget])

    spans, numbered, uses, first = {}, [], 0, 0
    for name, (users, codes, amounts, room) in parts.items():
        spans[name] = slice(uses, uses + len(users))
        numbered.append((users, codes + first, amounts, room))
        uses, first = uses + len(users), first + len(room)
    users, used, amounts, room = map(np.concatenate, zip(*numbered, strict=True))
    return Allowances(len(rows), users, used, amounts, room, spans)


def _room(values: Hashes, cap: int, taken: Hashes) -> Amounts:
    room: Amounts = cap - (values[:, None] == taken).sum(axis=1, dtype=np.float64)
    return room
