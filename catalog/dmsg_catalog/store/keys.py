"""A stored version in one model's item space. Keys that the store lacks are embedded, and kept."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from dmsg.errors import StoreError
from dmsg_catalog.build import key_chunks
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.index.keys import STORED, KeyFile
from dmsg_catalog.items.records import CHUNK, Records
from dmsg_catalog.segment import KEYS, Listing, Segment, make_segment
from dmsg_catalog.space import Floats, ItemSpace, Progress, silent
from dmsg_catalog.store.files import parts
from dmsg_catalog.store.files.commits import commit, read_ledger
from dmsg_catalog.store.ledger import Damaged, KeySet, Ledger, Part, VersionInfo

if TYPE_CHECKING:
    from dmsg_catalog.store.files.commits import Files

UNIT_TOLERANCE = 0.002  # of a stored unit vector's length

log = logging.getLogger("dmsg.catalog")
_unstored: WeakValueDictionary[object, Segment] = WeakValueDictionary()  # embedded for a read-only store


@dataclass(frozen=True)
class SpaceView:
    """A store as one model sees it."""

    files: Files
    space: ItemSpace
    progress: Progress = silent
    mend: bool = False  # embed again where the keys are damaged, instead of refusing them

    def catalog(self, ledger: Ledger, info: VersionInfo) -> Catalog:
        return parts.load_catalog(self.files, info, lambda part: self._segment(ledger, part))

    def last_embedded(self, ledger: Ledger) -> Catalog | None:
        """The latest readable version that has keys in this space, for unchanged items to take theirs."""
        active_last = sorted(ledger.versions, key=lambda info: info.version == ledger.active)
        for info in reversed(active_last):
            if all(self.space.id in ledger.key_sets(part) for part in info.parts):
                with suppress(Damaged):
                    return SpaceView(self.files, self.space).catalog(ledger, info)
        return None

    def _segment(self, ledger: Ledger, items: Part) -> Segment:
        listing = parts.load_listing(self.files, items)
        keys = ledger.key_sets(items).get(self.space.id)
        if keys and (not self.mend or parts.is_whole(self.files, keys.part)):
            return parts.load_segment(self.files, listing, keys, self.space)
        if (segment := _unstored.get((id(listing), self.space.id))) is not None:
            return segment
        return self._embed(ledger, items, listing, damaged=keys)

    def _embed(self, ledger: Ledger, items: Part, listing: Listing, damaged: KeySet | None) -> Segment:
        space, records = self.space, listing.records
        latents, previous = self._supplied(ledger, items, records), self.last_embedded(ledger)
        if previous is None and len(records):
            log.info("embedding the store's %s items for this model", f"{len(records):,}")
        try:
            chunks = key_chunks(records, latents, space, previous, self.progress)
            part = parts.write_key_part(self.files, items.version, chunks, space, self.progress)[0]
            keys = self._keep(KeySet(space.id, part, original=False), damaged)
        except Damaged:
            raise
        except StoreError as error:
            log.warning("%s; its items will be embedded for this model again at each start", error)
            chunks = key_chunks(records, latents, space, previous, self.progress)
            whole = np.concatenate([np.empty((0, space.key_dim), np.float32), *chunks])
            segment = _unstored[id(listing), space.id] = make_segment(listing, whole, space.latent_dim)
            return segment
        return parts.load_segment(self.files, listing, keys, space)

    def _keep(self, new: KeySet, damaged: KeySet | None) -> KeySet:
        """Add the keys, unless another replica was quicker."""

        def change(ledger: Ledger) -> Ledger:
            return ledger.adding_keys(new) if ledger.key_sets(new.part).get(new.space) == damaged else ledger

        commit(self.files, change, [new.part])
        return read_ledger(self.files).key_sets(new.part).get(new.space, new)

    def _supplied(self, ledger: Ledger, items: Part, records: Records) -> Floats | None:
        """The vectors that the user gave, out of the keys first made from them. They must fit this model."""
        rows, width = np.flatnonzero(records.supplied), self.space.latent_dim
        if not len(rows):
            return None
        latents = np.full((len(records), width), np.nan, np.float32)
        for original in (keys for keys in ledger.key_sets(items).values() if keys.original):
            with parts.verified(self.files, original.part) as folder:
                key_dim = (folder / KEYS).stat().st_size // STORED.itemsize // len(records)
                stored = KeyFile(folder / KEYS, key_dim)
            for chunk in np.array_split(rows, len(rows) // CHUNK + 1):
                latents[chunk] = stored[chunk][:, self.space.layout.latent] if key_dim > width else 0
            # A key starts with a unit latent, so a start of any other width has another length.
            if np.allclose(np.linalg.norm(latents[rows], axis=1), 1, atol=UNIT_TOLERANCE):
                return latents
        log.warning("the supplied vectors do not fit this model, so those items are embedded from their text")
        return None
