"""From scores to items: each slot in turn takes its best candidate that the allowances have room for.

The work is bounded: a short slate gets a few refills from the catalog, and a few thriftier tries.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dmsg.errors import ModelError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.rounding.allowances import MONEY, TEXT, Allowances, Amounts, allowances
from dmsg_catalog.rounding.controls import Controls
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats, Rows

REFILLS = 3
LEAST_REFILL, REFILL_PER_SLOT = 64, 4
THRIFTS = (0.1, 0.3, 1.0, 4.0, 50.0)  # how much of the range of scores an item of mean greed gives up
LEAST_RANGE = 1e-3  # so that equal scores still have a range to take shares of
REFILL_DEPTH = 0.25  # the share of that range by which the last refill trails the worst candidate
ANY_ITEM = 0.3  # under a budget, what filling a slot is worth; filling it with its first choice adds 1

Refill = Callable[[Eligible, int], Rows]  # up to so many more rows that suit and are eligible, the best first


@dataclass(frozen=True)
class Spread:
    """An item loses `weight` for each unit of cosine, past `above`, to the nearest item in the slate."""

    weight: float
    above: float
    vectors: Floats  # (candidates, any width)
    held: Floats  # (included items, that width)


@dataclass(frozen=True)
class Rounded:
    rows: Rows  # in slot order
    places: list[int]  # of those, among the candidates and then the refills
    stopped_by: Literal["max_per", "budget"] | None  # what kept a candidate out of an empty slot


@dataclass(frozen=True)
class _Try:
    places: list[int]
    room: Amounts


def round_slots(
    catalog: Catalog,
    controls: Controls,
    rows: Rows,
    scores: Floats,
    spread: Spread | None = None,
    refill: Refill | None = None,
    *,
    exhaustive: bool = False,
) -> Rounded:
    """`scores` is (free slots, rows). Ties go to the earlier candidate.

    A refill replaces candidates that had no room. If `exhaustive`, it also adds to too few of them.
    """
    if not np.isfinite(scores.sum()):
        raise ModelError("the model gave a score that is not a finite number")
    if scores.size and spread is None and not controls.caps and controls.budget is None:
        places = scores.argmax(axis=1)  # a denoiser has nearly always kept its slots apart already
        texts = catalog.text_hashes(np.concatenate([controls.included, rows[places]])).tolist()
        if len(set(texts)) == len(texts):
            return Rounded(rows[places], places.tolist(), None)
    for refills_left in range(REFILLS, -1, -1):
        allowed = allowances(catalog, controls, rows)
        best = _fill(scores, allowed, spread)
        if len(best.places) == len(scores):
            return Rounded(rows[best.places], best.places, None)
        if refill is None or not refills_left or (len(best.places) == len(rows) and not exhaustive):
            break
        still_open = _still_open(catalog, controls, rows, best)
        if not len(more := refill(still_open, max(LEAST_REFILL, REFILL_PER_SLOT * len(scores)))):
            break
        rows, scores = np.concatenate([rows, more]), _with_refill(scores, len(more))

    if len(best.places) < len(rows) and (controls.caps or controls.budget is not None):
        costs = (_score_range(scores) * allowed.greed).astype(np.float32)
        tries = [best, *(_fill(scores - np.float32(thrift) * costs, allowed, spread) for thrift in THRIFTS)]
        best = max(tries, key=lambda found: _worth(found, scores, controls.budget is not None))
    stopped_by = None if len(best.places) == len(scores) else _stopped_by(controls, allowed, best)
    return Rounded(rows[best.places], best.places, stopped_by)


def _fill(scores: Floats, allowed: Allowances, spread: Spread | None) -> _Try:
    room, places = allowed.room.copy(), []
    penalty = np.zeros(allowed.count, np.float32)  # infinite for a candidate that may no longer be taken

    def keep_away(spread: Spread, vector: Floats) -> None:
        near = penalty[: len(spread.vectors)]  # refills come after these
        np.maximum(near, spread.weight * (spread.vectors @ vector - spread.above), out=near)

    if spread:
        for vector in spread.held:
            keep_away(spread, vector)
    for slot in scores[: allowed.count]:
        penalty[allowed.blocked(room)] = np.inf
        place = int((slot - penalty).argmax())
        if penalty[place] == np.inf:
            break
        places.append(place)
        allowed.spend(room, place)
        if spread and place < len(spread.vectors):
            keep_away(spread, spread.vectors[place])
    return _Try(places, room)


def _score_range(scores: Floats) -> np.float32:
    return np.float32((np.ptp(scores) if scores.size else 0) + LEAST_RANGE)


def _with_refill(scores: Floats, count: int) -> Floats:
    """The model never saw these, so they come after all that it did, in the order given."""
    steps = np.arange(1, count + 1, dtype=np.float32) / count
    below = scores.min(axis=1, keepdims=True, initial=0) - _score_range(scores) * steps * REFILL_DEPTH
    return np.hstack([scores, below])


def _worth(found: _Try, scores: Floats, budgeted: bool) -> float:
    """Under caps, the fuller slate is the better. A budget is better spent on a few first choices than on
    many last ones."""
    slots = scores[: len(found.places)]
    taken = slots[np.arange(len(slots)), found.places]
    ranks = (slots > taken[:, None]).sum(axis=1)
    merit = float((2 / (2 + ranks)).sum())
    return ANY_ITEM * len(slots) + merit if budgeted else len(slots) + merit / (len(scores) + 1)


def _stopped_by(controls: Controls, allowed: Allowances, found: _Try) -> Literal["max_per", "budget"] | None:
    left = allowed.fitting(found.room, TEXT)
    if controls.budget is not None and (left & ~allowed.fitting(found.room, MONEY)).any():
        return "budget"
    return "max_per" if left.any() else None


def _still_open(catalog: Catalog, controls: Controls, rows: Rows, found: _Try) -> Eligible:
    """The rows beyond the candidates that would fit beside the slate so far."""
    held, conditions = np.concatenate([controls.included, rows[found.places]]), []
    for name, cap in controls.caps.items():
        groups = catalog.groups(name, held)
        if len(full := np.flatnonzero(np.bincount(groups.codes) >= cap)):
            conditions.append(Condition(name, frozenset(groups.values.take(full).to_pylist()), negated=True))
    if controls.budget is not None:
        left = controls.budget - float(controls.choose(catalog, rows[found.places]).prices.sum())
        conditions.append(Condition(catalog.roles["price"], high=left))
    repeated = np.intersect1d(catalog.text_hashes(held), np.delete(catalog.text_hashes(rows), found.places))
    return controls.eligible.meeting(conditions).without(np.sort(rows)).without_texts(repeated.tolist())
