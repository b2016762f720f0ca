"""Writing a store's folders with their checksums, and loading them once those have been verified."""

import hashlib
import re
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from xxhash import xxh3_128

from dmsg.errors import ModelError
from dmsg_catalog.catalog import NO_ROWS, Catalog
from dmsg_catalog.items.records import Records
from dmsg_catalog.segment import (
    Index,
    Listing,
    Segment,
    read_listing,
    read_segment,
    write_keys,
    write_listing,
)
from dmsg_catalog.space import Floats, ItemSpace, Progress, Rows
from dmsg_catalog.store.ledger import FILE_NAME, Damaged, KeySet, Part, VersionInfo

if TYPE_CHECKING:
    from dmsg_catalog.store.files.commits import Files

REMOVED = "removed.npy"
# What is loaded, by the identity of its files. Versions that differ by edits share their base, and models
# share its items: each is verified and loaded once, and freed with its last user.
_loaded: WeakValueDictionary[object, Any] = WeakValueDictionary()


def checksum(path: Path) -> str:
    digest: Any = xxh3_128
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, digest).hexdigest())


def write_part[T](files: Files, version: str, fill: Callable[[Path], T]) -> tuple[Part, T]:
    """A new folder, and whatever `fill` returned once it had filled it."""
    name = f"{version}-{secrets.token_hex(4)}"
    with files.create(name) as folder:
        result = fill(folder)
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        return Part(name, {path.relative_to(folder).as_posix(): checksum(path) for path in paths}), result


def write_items(files: Files, version: str, records: Records, removed: Rows | None) -> Part:
    """`removed` is for a folder of edits."""

    def fill(folder: Path) -> None:
        write_listing(folder, records)
        if removed is not None:
            np.save(folder / REMOVED, removed)

    return write_part(files, version, fill)[0]


def write_key_part(
    files: Files, version: str, keys: Iterable[Floats], space: ItemSpace, progress: Progress
) -> tuple[Part, Index]:
    return write_part(files, version, lambda folder: write_keys(folder, keys, space, progress))


def write_copy(
    files: Files, version: str, package: Path, names: Collection[str], check: Callable[[Path], None]
) -> Part:
    """These files of a model package. `check` sees the copy before it is stored."""
    for name in names:
        if not (re.fullmatch(FILE_NAME, name) and (package / name).is_file()):
            raise ModelError(f"the package lists {name!r}, which is not a plainly named file in its folder")

    def fill(copy: Path) -> None:
        for name in names:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(package / name, copy / name)
        check(copy)

    return write_part(files, version, fill)[0]


def load_listing(files: Files, part: Part) -> Listing:
    return _load(files, part, read_listing)


def load_segment(files: Files, listing: Listing, keys: KeySet, space: ItemSpace) -> Segment:
    # A segment keeps its listing alive, so no other listing can take that id meanwhile.
    variant = id(listing), space.gpu
    return _load(files, keys.part, lambda folder: read_segment(folder, listing, space), variant)


def load_catalog(files: Files, info: VersionInfo, segment_of: Callable[[Part], Segment]) -> Catalog:
    base = segment_of(info.base)
    if info.edits is None:
        return Catalog(info.version, [base], NO_ROWS, info.created)
    edited = segment_of(info.edits)
    only_removed = Part(info.edits.folder, {REMOVED: info.edits.checksums[REMOVED]})
    with verified(files, only_removed) as folder:
        removed = np.load(folder / REMOVED)
    return Catalog(info.version, [base, edited] if len(edited) else [base], removed, info.created)


def verify(files: Files, part: Part) -> None:
    """A part that is loaded, and has not changed since, was verified then."""
    if files.identity(part) not in _loaded:
        with verified(files, part):
            pass


def is_whole(files: Files, part: Part) -> bool:
    try:
        verify(files, part)
    except Damaged:
        return False
    return True


@contextmanager
def verified(files: Files, part: Part) -> Iterator[Path]:
    with files.fetch(part) as folder:
        for name, expected in part.checksums.items():
            path = folder / name
            if not path.is_file() or checksum(path) != expected:
                raise Damaged(
                    f"catalog version {part.version} is damaged: its {name} "
                    f"{'does not match its checksum' if path.exists() else 'is missing'}. "
                    "Build it again, or activate another version"
                )
        yield folder


def _load[T](files: Files, part: Part, read: Callable[[Path], T], variant: object = None) -> T:
    identity = files.identity(part)
    loaded: T | None = _loaded.get((identity, variant))
    if loaded is None:
        with verified(files, part) as folder:
            loaded = _loaded[identity, variant] = read(folder)
            _loaded[identity] = loaded  # for `verify`, to which any variant will do
    return loaded
