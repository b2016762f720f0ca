"""Items with their keys and index. A catalog is one segment, and a second once it has been edited."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dmsg_catalog.index.exact import EXACT_LIMIT, ExactIndex
from dmsg_catalog.index.keys import STORED, KeyFile, Keys
from dmsg_catalog.items.records import Records, read_records
from dmsg_catalog.space import Floats, ItemSpace, Progress, silent
from dmsg_catalog.words.index import Words, make_words, read_words, write_words

if TYPE_CHECKING:  # FAISS is slow to import, and small catalogs do without it
    from dmsg_catalog.index.approximate import ApproximateIndex

type Index = ExactIndex | ApproximateIndex
RECORDS, KEYS = "records.arrow", "keys.f16"


@dataclass(frozen=True, eq=False)
class Listing:
    """The part of a segment that no model has a hand in, and that all models share."""

    records: Records
    words: Words


@dataclass(frozen=True, eq=False)
class Segment:
    listing: Listing
    keys: Keys
    index: Index
    latent_dim: int

    @property
    def records(self) -> Records:
        return self.listing.records

    @property
    def words(self) -> Words:
        return self.listing.words

    def __len__(self) -> int:
        return len(self.records)

    def rough(self) -> Segment:
        """A copy whose search is quicker, and finds good items in place of the very best."""
        return replace(self, index=self.index if isinstance(self.index, ExactIndex) else self.index.rough())

    def warm(self) -> None:
        if not isinstance(self.index, ExactIndex):
            self.index.row_codes.warm()


def make_listing(records: Records) -> Listing:
    return Listing(records, make_words(records))


def write_listing(folder: Path, records: Records) -> None:
    records.write(folder / RECORDS)
    write_words(folder, records)


def read_listing(folder: Path) -> Listing:
    records = read_records(folder / RECORDS)
    return Listing(records, read_words(folder, records))


def make_segment(listing: Listing, keys: Floats, latent_dim: int) -> Segment:
    return Segment(listing, keys, _make_index(keys, latent_dim), latent_dim)


def keyless_segment(listing: Listing) -> Segment:
    return make_segment(listing, np.empty((0, 1), np.float32), latent_dim=0)


def write_keys(folder: Path, keys: Iterable[Floats], space: ItemSpace, progress: Progress) -> Index:
    """The keys go to disk as they come, and the index is built from there."""
    with (folder / KEYS).open("wb") as file:
        for chunk in keys:
            file.write(chunk.astype(STORED).data)
    index = _make_index(KeyFile(folder / KEYS, space.key_dim), space.latent_dim, progress)
    if not isinstance(index, ExactIndex):
        index.write(folder)
    return index


def read_segment(folder: Path, listing: Listing, space: ItemSpace) -> Segment:
    """The result holds its files open, so it outlives their removal."""
    keys = KeyFile(folder / KEYS, space.key_dim)
    if len(keys) <= EXACT_LIMIT:
        return make_segment(listing, keys[:], space.latent_dim)
    from dmsg_catalog.index.approximate import read_index

    return Segment(listing, keys, read_index(folder, keys, space), space.latent_dim)


def _make_index(keys: Keys, latent_dim: int, progress: Progress = silent) -> Index:
    """Choose the index from the size."""
    if len(keys) <= EXACT_LIMIT:
        return ExactIndex(keys[:], latent_dim)
    from dmsg_catalog.index.fitting import build_index

    return build_index(keys, latent_dim, progress)
