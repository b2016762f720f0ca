"""From a slate's latents to its items: shortlist, then assign greedily, masking duplicates and full caps."""

from dataclasses import dataclass

import numpy as np

from dmsg.errors import ModelError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.index.exact import DEPTH
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.rounding.controls import Controls
from dmsg_catalog.space import Floats, Mask, Rows


@dataclass(frozen=True)
class Spread:
    """An item loses `weight` for each unit of cosine, past `above`, to the nearest item in the slate."""

    weight: float = 0.0
    above: float = 1.0


@dataclass
class _Slate:
    """A slate being filled."""

    latents: Floats  # (slots, latent_dim)
    shared: Floats  # (key_dim,)
    controls: Controls
    spread: Spread
    rows: Rows  # (slots,), -1 while a slot is open
    scores: Floats

    def held(self) -> Rows:
        return np.concatenate([self.controls.included, self.rows[self.rows >= 0]])


def round_slate(
    catalog: Catalog, latents: Floats, shared: Floats, controls: Controls, spread: Spread
) -> tuple[Rows, Floats]:
    """The rows and scores of the free slots, in slot order; fewer only when no fuller slate exists.

    score(slot, item) = latents[slot] @ key[:latent_dim] + shared @ key - the spread's penalty. The best pair
    that is left is taken, again and again; ties go to the lower row.
    """
    latents, shared = np.asarray(latents, np.float32), np.asarray(shared, np.float32)
    if not np.isfinite(np.square(latents).sum() + shared @ shared):
        raise ModelError("the model gave a latent that is not a finite number")
    slots = len(latents)
    slate = _Slate(latents, shared, controls, spread, np.full(slots, -1), np.zeros(slots, np.float32))
    mask, depth, open_slots = controls.eligible, DEPTH + slots, np.arange(slots)
    while len(open_slots):
        found = catalog.search(latents[open_slots], shared, depth, mask)
        _assign(catalog, slate, found.rows, found.floor)
        open_slots = np.flatnonzero(slate.rows < 0)
        if found.complete or not len(open_slots):
            break
        mask, depth = _still_eligible(catalog, slate, mask, found.rows), min(2 * depth, catalog.row_count)
    filled = slate.rows >= 0
    return slate.rows[filled], slate.scores[filled]


def _assign(catalog: Catalog, slate: _Slate, candidates: Rows, floor: Floats) -> None:
    """Fill open slots from the candidates, until they run out or a row outside them might score higher."""
    held, slots, spread = slate.held(), np.flatnonzero(slate.rows < 0), slate.spread
    rows = np.concatenate([held, candidates])
    keys = catalog.keys(rows)
    heads = keys[:, : slate.latents.shape[1]]
    scores = heads @ slate.latents[slots].T + (keys @ slate.shared)[:, None]  # (rows, slots)
    penalty = np.zeros(len(rows), np.float32)  # infinite for a row that may no longer be taken
    texts = catalog.text_hashes(rows)
    caps = []
    for name, cap in slate.controls.caps.items():
        groups = catalog.groups(name, rows)
        caps.append((groups, [cap] * len(groups.values)))

    def take(at: int) -> None:
        if spread.weight:
            np.maximum(penalty, spread.weight * (heads @ heads[at] - spread.above), out=penalty)
        penalty[texts == texts[at]] = np.inf
        for groups, room in caps:
            for code in groups.codes[groups.positions == at].tolist():
                room[code] -= 1
                if not room[code]:
                    penalty[groups.positions[groups.codes == code]] = np.inf

    for at in range(len(held)):
        take(at)
    floors = floor.tolist()
    for _ in range(min(len(slots), len(candidates))):
        left = scores - penalty[:, None]
        at, column = divmod(int(left.argmax()), len(slots))
        score = float(left[at, column])
        if score == -np.inf or score < max(floors):
            return
        slate.rows[slots[column]], slate.scores[slots[column]] = rows[at], score
        scores[:, column] = floors[column] = -np.inf
        take(at)


def _still_eligible(catalog: Catalog, slate: _Slate, mask: Mask | None, seen: Rows) -> Mask:
    """The mask, less the slate, its full caps, and every copy of a text that `seen` showed it to repeat."""
    held, mask = slate.held(), catalog.writable(mask)
    mask[held] = False
    for text in np.intersect1d(catalog.text_hashes(held), catalog.text_hashes(seen[mask[seen]])):
        mask &= np.concatenate([part.records.text_hashes != text for part in catalog.segments])
    for name, cap in slate.controls.caps.items():
        groups = catalog.groups(name, held)
        if full := [groups.values[code].as_py() for code in np.flatnonzero(np.bincount(groups.codes) >= cap)]:
            mask &= ~catalog.matching(frozenset([Condition(name, frozenset(full))]))
    return mask
