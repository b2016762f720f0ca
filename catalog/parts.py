"""Writing a version's folders with their checksums, and loading them once those have been verified."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from xxhash import xxh3_128

from catalog.catalog import NO_ROWS, Catalog, now
from catalog.errors import CatalogError
from catalog.folder import Folder
from catalog.ledger import Part, VersionInfo
from catalog.records import Records
from catalog.segment import Segment, read_segment, write_segment
from catalog.space import Floats, ItemSpace, Progress, Rows

if TYPE_CHECKING:
    from catalog.bucket import Bucket

    Files = Folder | Bucket

REMOVED = "removed.npy"
# Versions that differ by edits share their base: it is verified and loaded once, and freed with the last.
_loaded: WeakValueDictionary[object, Segment] = WeakValueDictionary()


def checksum(path: Path) -> str:
    digest: Any = xxh3_128
    with path.open("rb") as file:
        return hashlib.file_digest(file, digest).hexdigest()


def write_version(
    files: "Files",
    version: str,
    records: Records,
    keys: Iterable[Floats],
    space: ItemSpace,
    progress: Progress,
    over: tuple[VersionInfo, int, Rows] | None = None,
) -> VersionInfo:
    """A build, or else edits `over` a version, given with the number of its base's rows and those removed."""
    name = f"{version}-{secrets.token_hex(4)}"
    with files.create(name) as folder:
        index = write_segment(folder, records, keys, space, progress).index
        if over:
            np.save(folder / REMOVED, over[2])
        progress("saving", 0, 1)
        part = Part(name, {path.name: checksum(path) for path in sorted(folder.iterdir())})
    progress("saving", 1, 1)
    if over is None:
        return VersionInfo(version, now(), len(records), index.name, index.recall, space.id, part)
    old, rows, removed = over
    items = rows - len(removed) + len(records)
    return VersionInfo(version, now(), items, old.index, old.recall, space.id, old.base, part)


def load_version(files: "Files", info: VersionInfo, space: ItemSpace) -> Catalog:
    if info.space != space.id:
        raise CatalogError(
            f"catalog version {info.version} was built for another model's item space ({info.space}, not "
            f"{space.id}): run `dmsg catalog build` again with this model, or use the model it was built for"
        )
    identity = files.identity(info.base), space.gpu
    if (base := _loaded.get(identity)) is None:
        with verified(files, info, info.base) as folder:
            base = _loaded[identity] = read_segment(folder, space)
    if info.edits is None:
        return Catalog(info.version, [base], NO_ROWS, info.created)
    with verified(files, info, info.edits) as folder:
        edited, removed = read_segment(folder, space), np.load(folder / REMOVED)
    return Catalog(info.version, [base, edited] if len(edited) else [base], removed, info.created)


def verify_version(files: "Files", info: VersionInfo) -> None:
    for part in info.parts:
        with verified(files, info, part):
            pass


@contextmanager
def verified(files: "Files", info: VersionInfo, part: Part) -> Iterator[Path]:
    with files.fetch(part) as folder:
        for name, expected in part.checksums.items():
            path = folder / name
            if not path.is_file() or checksum(path) != expected:
                raise CatalogError(
                    f"catalog version {info.version} is damaged: versions/{part.folder}/{name} "
                    f"{'does not match its checksum' if path.exists() else 'is missing'}. "
                    "Build it again, or activate another version"
                )
        yield folder
