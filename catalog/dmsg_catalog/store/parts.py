"""Writing a version's folders with their checksums, and loading them once those have been verified."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from xxhash import xxh3_128

from dmsg.errors import CatalogError
from dmsg_catalog.catalog import NO_ROWS, Catalog, now
from dmsg_catalog.items.records import Records
from dmsg_catalog.segment import Segment, read_segment, write_segment
from dmsg_catalog.space import Floats, ItemSpace, Progress, Rows, silent
from dmsg_catalog.store.editing import EditPlan
from dmsg_catalog.store.folder import Folder
from dmsg_catalog.store.ledger import Part, VersionInfo

if TYPE_CHECKING:
    from dmsg_catalog.store.bucket import Bucket

    Files = Folder | Bucket

REMOVED = "removed.npy"
# Versions that differ by edits share their base: it is verified and loaded once, and freed with the last.
_loaded: WeakValueDictionary[object, Segment] = WeakValueDictionary()


def checksum(path: Path) -> str:
    digest: Any = xxh3_128
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, digest).hexdigest())


def write_version(
    files: "Files",
    version: str,
    records: Records,
    keys: Iterable[Floats],
    space: ItemSpace,
    progress: Progress = silent,
    removed: Rows | None = None,
) -> VersionInfo:
    """Write one folder, and describe it as a version of its own. `removed` is for a folder of edits."""
    name = f"{version}-{secrets.token_hex(4)}"
    with files.create(name) as folder:
        index = write_segment(folder, records, keys, space, progress).index
        if removed is not None:
            np.save(folder / REMOVED, removed)
        progress("saving", 0, 1)
        part = Part(name, {path.name: checksum(path) for path in sorted(folder.iterdir())})
    progress("saving", 1, 1)
    return VersionInfo(version, now(), len(records), index.name, index.recall, space.id, part)


def write_edit(
    files: "Files", edit: EditPlan, old: Catalog, parent: VersionInfo, space: ItemSpace
) -> VersionInfo:
    new = write_version(files, edit.version, edit.records, edit.keys, space, removed=edit.removed)
    if edit.removed is None:
        return new
    items = len(old.segments[0]) - len(edit.removed) + new.items
    return replace(parent, version=new.version, created=new.created, items=items, edits=new.base, source=None)


def load_version(files: "Files", info: VersionInfo, space: ItemSpace) -> Catalog:
    if info.space != space.id:
        raise CatalogError(
            f"catalog version {info.version} was built for another model's item space ({info.space}, not "
            f"{space.id}): run `dmsg catalog build` again with this model, or use the model it was built for"
        )
    identity = files.identity(info.base), space.gpu
    if (base := _loaded.get(identity)) is None:
        with _verified(files, info, info.base) as folder:
            base = _loaded[identity] = read_segment(folder, space)
    if info.edits is None:
        return Catalog(info.version, [base], NO_ROWS, info.created)
    with _verified(files, info, info.edits) as folder:
        edited, removed = read_segment(folder, space), np.load(folder / REMOVED)
    return Catalog(info.version, [base, edited] if len(edited) else [base], removed, info.created)


def verify_version(files: "Files", info: VersionInfo) -> None:
    """A part that is loaded, and has not changed since, was verified then."""
    for part in info.parts:
        identity = files.identity(part)
        if (identity, False) not in _loaded and (identity, True) not in _loaded:
            with _verified(files, info, part):
                pass


@contextmanager
def _verified(files: "Files", info: VersionInfo, part: Part) -> Iterator[Path]:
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
