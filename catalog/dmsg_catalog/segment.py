"""Items with their keys and index. A catalog is one segment, and a second once it has been edited."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dmsg_catalog.index.exact import EXACT_LIMIT, ExactIndex
from dmsg_catalog.index.keys import STORED, KeyFile, Keys
from dmsg_catalog.items.records import Records, read_records
from dmsg_catalog.space import Floats, ItemSpace, Progress, silent

if TYPE_CHECKING:  # FAISS is slow to import, and small catalogs do without it
    from dmsg_catalog.index.approximate import ApproximateIndex

RECORDS, KEYS = "records.arrow", "keys.f16"


@dataclass(frozen=True, eq=False)
class Segment:
    records: Records
    keys: Keys
    index: "ExactIndex | ApproximateIndex"
    latent_dim: int

    def __len__(self) -> int:
        return len(self.records)


def make_segment(records: Records, keys: Keys, latent_dim: int, progress: Progress = silent) -> Segment:
    """Choose the index from the size."""
    if len(records) <= EXACT_LIMIT:
        whole = keys[:]
        return Segment(records, whole, ExactIndex(whole, latent_dim), latent_dim)
    from dmsg_catalog.index.fitting import build_index

    return Segment(records, keys, build_index(keys, latent_dim, progress), latent_dim)


def write_segment(
    folder: Path, records: Records, keys: Iterable[Floats], space: ItemSpace, progress: Progress
) -> Segment:
    """The keys go to disk as they come, and the index is built from there."""
    records.write(folder / RECORDS)
    with (folder / KEYS).open("wb") as file:
        for chunk in keys:
            file.write(chunk.astype(STORED).data)
    segment = make_segment(records, KeyFile(folder / KEYS, space.key_dim), space.latent_dim, progress)
    if not isinstance(segment.index, ExactIndex):
        segment.index.write(folder)
    return segment


def read_segment(folder: Path, space: ItemSpace) -> Segment:
    """The result holds its files open, so it outlives their removal."""
    records, keys = read_records(folder / RECORDS), KeyFile(folder / KEYS, space.key_dim)
    if len(records) <= EXACT_LIMIT:
        return make_segment(records, keys, space.latent_dim)
    from dmsg_catalog.index.approximate import read_index

    return Segment(records, keys, read_index(folder, keys, space), space.latent_dim)
