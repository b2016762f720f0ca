"""What a build would do to a catalog."""

from dataclasses import dataclass

import numpy as np

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.hashing import hash_column
from dmsg_catalog.items.records import Records


@dataclass(frozen=True)
class Changes:
    """Counts of products, but for the last two."""

    added: int
    changed: int
    removed: int  # a product that becomes another's variant is not removed
    for_sale_before: int
    for_sale_after: int
    held_before: int  # variants, for sale or not: the same however they are grouped
    held_after: int


def compare(old: Catalog | None, new: Records) -> Changes:
    for_sale, held = int(new.for_sale.sum()), len(new.available)
    if old is None:
        return Changes(len(new), 0, 0, 0, for_sale, 0, held)
    parts, alive = [segment.records for segment in old.segments], old.writable(old.alive)
    rows, _ = new.find(np.concatenate([hash_column(part.ids) for part in parts])[alive])
    contents = np.concatenate([part.content_hashes() for part in parts])[alive]
    kept, survivors = np.unique(rows[rows >= 0]), rows >= 0
    changed = np.unique(rows[survivors][new.content_hashes()[rows[survivors]] != contents[survivors]])
    return Changes(
        added=len(new) - len(kept),
        changed=len(changed),
        removed=int((~survivors).sum()),
        for_sale_before=old.count_for_sale,
        for_sale_after=for_sale,
        held_before=int(np.concatenate([np.diff(part.starts) for part in parts])[alive].sum()),
        held_after=held,
    )
