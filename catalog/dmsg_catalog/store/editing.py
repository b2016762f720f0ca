"""Upserts and removals, as a small segment of changed items over an untouched base."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64

from dmsg.errors import CatalogError
from dmsg_catalog.build import key_chunks, version_id
from dmsg_catalog.catalog import NO_ROWS, Catalog
from dmsg_catalog.edits.revision import revise
from dmsg_catalog.edits.upserts import Fields
from dmsg_catalog.items.records import CHUNK, Records, make_records
from dmsg_catalog.items.table import MAX_ITEMS
from dmsg_catalog.products.joining import join_records
from dmsg_catalog.products.product import read_product
from dmsg_catalog.space import Floats, ItemSpace, Rows
from dmsg_catalog.store.ledger import VersionInfo

MAX_EDITED = 10_000  # items; every request scans them, so past this they are folded into a new base


@dataclass(frozen=True)
class EditPlan:
    version: str
    records: Records
    keys: Iterator[Floats]
    removed: Rows | None  # rows of the base; None when `records` is a whole new base


def plan_edit(
    old: Catalog, info: VersionInfo, upserts: list[Fields], removals: Sequence[str], space: ItemSpace
) -> EditPlan | None:
    """None if nothing would change. Removing an id that is already gone is no error, so a retry is safe."""
    revision = revise(old, upserts, removals, space.latent_dim)
    base, last = old.segments[0].records, old.segments[-1].records
    new, latents, changed, dropped = last, None, NO_ROWS, revision.dropped
    if revision.items is not None:
        new, latents = make_records(revision.items), revision.items.latents
        rows = old.rows(new.ids.to_pylist())
        same = np.array([row >= 0 and _same(old, row, new, at) for at, row in enumerate(rows)])
        changed, dropped = np.flatnonzero(~same), np.setdiff1d(dropped, rows[same])
    if not len(changed) and not len(dropped):
        return None
    if len(old) - len(dropped) + len(changed) > MAX_ITEMS:
        raise CatalogError(f"a catalog holds at most {MAX_ITEMS:,} items")

    removed = np.union1d(old.removed, dropped[dropped < len(base)])
    edited = np.setdiff1d(np.arange(len(base), old.row_count), dropped)
    fold = len(edited) + len(changed) > MAX_EDITED
    survivors = np.delete(np.arange(len(base)), removed) if fold else NO_ROWS
    records = join_records([(base, survivors), (last, edited - len(base)), (new, changed)])

    def keys() -> Iterator[Floats]:
        kept = np.concatenate([survivors, edited])
        for start in range(0, len(kept), CHUNK):
            yield old.keys(kept[start : start + CHUNK])
        if len(changed):
            yield np.concatenate(list(key_chunks(new, latents, space, old)))[changed]

    if fold:
        return EditPlan(version_id(records), records, keys(), None)
    digest = xxh3_64(info.base.version.encode() + records.digest() + removed.tobytes())
    return EditPlan(digest.hexdigest()[:12], records, keys(), removed)


def _same(old: Catalog, row: int, new: Records, at: int) -> bool:
    stored, local = old.locate(row)
    same_key = bool(stored.key_hashes[local] == new.key_hashes[at])
    return same_key and read_product(stored, local) == read_product(new, at)
