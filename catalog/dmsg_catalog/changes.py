"""How new items differ from a catalog's."""

from dataclasses import dataclass

import numpy as np

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.hashing import hash_column
from dmsg_catalog.items.records import Records


@dataclass(frozen=True)
class Changes:
    """Counts of products."""

    added: int
    changed: int
    removed: int  # a product that becomes another's variant is not removed

    def sentence(self) -> str:
        return f"{self.added:,} added, {self.changed:,} changed, {self.removed:,} removed."


def compare(old: Catalog | None, new: Records) -> tuple[Changes, int]:
    """The changes, and how many products that were for sale are now removed or off sale."""
    if old is None:
        return Changes(len(new), 0, 0), 0
    parts, alive = [segment.records for segment in old.segments], old.writable(old.alive)
    rows, _ = new.find(np.concatenate([hash_column(part.ids) for part in parts])[alive])
    contents = np.concatenate([part.content_hashes() for part in parts])[alive]
    survivors = rows >= 0
    kept = rows[survivors]
    changed = np.unique(kept[new.content_hashes()[kept] != contents[survivors]])
    still_for_sale = old.writable(old.for_sale)[alive][survivors] & new.for_sale[kept]
    changes = Changes(len(new) - len(np.unique(kept)), len(changed), len(old) - len(kept))
    return changes, old.count_for_sale - int(still_for_sale.sum())
