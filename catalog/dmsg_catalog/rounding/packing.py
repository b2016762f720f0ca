"""The fullest slate that caps and duplicate texts allow, for when greedy rounding comes up short.

Under several caps this is set packing, which no greedy rule solves, so HiGHS solves it as an integer program.
"""

from collections import Counter

import numpy as np

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.attributes import Value, count_values
from dmsg_catalog.items.records import Hashes
from dmsg_catalog.rounding.controls import Controls
from dmsg_catalog.space import Floats, Mask, Rows

MAX_CANDIDATES = 2_000
MAX_POOL = 200_000  # rows that the candidates are chosen from
# These hold a hard case to about half a second. A time limit would make seeded slates differ.
OPTIONS: dict[str, bool | int | str] = {
    "output_flag": False,
    "threads": 1,
    "presolve": "off",
    "mip_max_nodes": 20,
    "mip_pool_soft_limit": 1,
    "mip_pscost_minreliable": 0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}

# One constraint: pairs of (position among the rows, group), and the room that is left in each group.
Limit = tuple[Rows, Rows, Rows]


def fullest_slate(
    catalog: Catalog, controls: Controls, greedy: Rows, latents: Floats, shared: Floats
) -> Rows | None:
    """Ascending rows that may all join the included ones, if there are more of them than `greedy`."""
    included = controls.included
    mask = catalog.writable(controls.eligible)
    if any(
        _room(catalog, name, cap, mask) <= len(included) + len(greedy) for name, cap in controls.caps.items()
    ):
        return None
    rows = np.flatnonzero(mask)
    if len(rows) > MAX_CANDIDATES:
        rows = _varied(catalog, controls, rows[:: 1 + len(rows) // MAX_POOL], greedy)
    limits = _limits(catalog, controls, rows)
    if len(np.unique(limits[0][1])) <= len(greedy):
        return None
    keys = catalog.keys(rows)
    scores = (keys[:, : latents.shape[1]] @ latents.T).max(axis=1) + keys @ shared
    # An item is worth 1, and its score a little more: never as much, over a whole slate, as one more item.
    worth = 1 + (scores - scores.min()) / (np.ptp(scores) + 1e-9) / (2 * len(latents))
    chosen = rows[_solve(worth, limits, len(latents))]
    return chosen if len(chosen) > len(greedy) else None


def _room(catalog: Catalog, name: str, cap: int, mask: Mask) -> int:
    """The most items that one cap alone has room for. It settles the usual case: a cap on few values."""
    counts: Counter[Value | None] = Counter()
    for column in catalog.columns(name, mask):
        if (found := count_values(column)) is None:
            return len(mask)
        counts.update(found)
    capped = sum(min(count, cap) for value, count in counts.items() if value is not None)
    return capped + counts[None]


def _limits(catalog: Catalog, controls: Controls, rows: Rows) -> list[Limit]:
    """One for identical texts, then one for each cap."""
    held = len(controls.included)
    both = np.concatenate([controls.included, rows])
    pairs = [(np.arange(len(both)), np.unique(catalog.text_hashes(both), return_inverse=True)[1], 1)]
    for name, cap in controls.caps.items():
        groups = catalog.groups(name, both)
        pairs.append((groups.positions, groups.codes, cap))
    limits = []
    for positions, codes, cap in pairs:
        free = positions >= held
        used = np.bincount(codes[~free], minlength=codes.max(initial=0) + 1)
        limits.append((positions[free] - held, codes[free], np.maximum(cap - used, 0)))
    return limits


def _varied(catalog: Catalog, controls: Controls, rows: Rows, greedy: Rows) -> Rows:
    """The greedy rows, and MAX_CANDIDATES more drawn evenly from each way to clash with the slate."""
    held = np.concatenate([controls.included, greedy])
    both = np.concatenate([held, rows])
    clash, identity = np.zeros((2, len(both)), np.uint64)  # hashes: of the groups shared with `held`; of all
    rng = np.random.default_rng(0)
    texts = catalog.text_hashes(both)
    clash += np.where(np.isin(texts, texts[: len(held)]), texts, np.uint64(0))
    for name in controls.caps:
        groups = catalog.groups(name, both)
        marks = rng.integers(2**63, size=len(groups.values), dtype=np.uint64)[groups.codes]
        shared = np.isin(groups.codes, groups.codes[groups.positions < len(held)])
        np.add.at(clash, groups.positions[shared], marks[shared])
        np.add.at(identity, groups.positions, marks)
    # Within a way to clash, rows that repeat an earlier row's values or text come last.
    repeats = _ranks(clash + identity) + _ranks(clash + texts)
    order = np.argsort(_ranks(clash, repeats)[len(held) :], kind="stable")
    return np.union1d(rows[order[:MAX_CANDIDATES]], greedy)


def _ranks(classes: Hashes, priority: Rows | None = None) -> Rows:
    """How many of its class come before each element, by priority and then by position."""
    order = np.argsort(classes, kind="stable") if priority is None else np.lexsort((priority, classes))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return ranks


def _solve(worth: Floats, limits: list[Limit], slots: int) -> Mask:
    import highspy

    count = len(worth)
    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in OPTIONS.items():
        solver.setOptionValue(option, value)
    solver.setOptionValue("mip_rel_gap", 0.25 / slots)  # less than one item
    columns = np.arange(count, dtype=np.int32)
    solver.addVars(count, np.zeros(count), np.ones(count))
    solver.changeColsCost(count, columns, -worth.astype(np.float64))
    solver.changeColsIntegrality(count, columns, np.ones(count, np.uint8))
    solver.addRow(0, slots, count, columns, np.ones(count))
    for positions, codes, room in limits:
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(len(room))).astype(np.int32)
        indices = positions[order].astype(np.int32)
        lower, upper = np.zeros(len(room)), room.astype(np.float64)
        solver.addRows(len(room), lower, upper, len(indices), starts, indices, np.ones(len(indices)))
    solver.run()
    return np.asarray(solver.getSolution().col_value) > 0.5
