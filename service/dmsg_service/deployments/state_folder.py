"""The store that keeps the changes to a catalog file, for a service that was given no --store."""

import hashlib
import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from platformdirs import user_state_path
from pydantic import TypeAdapter, ValidationError

from dmsg.errors import CatalogError, StoreError
from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.replacing import is_sample, weigh
from dmsg_catalog.space import ItemSpace, Progress
from dmsg_catalog.store.cache import fingerprint, open_file
from dmsg_catalog.store.files.folder import write_whole
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments.release_01 import folder_of_release_01
from dmsg_service.deployments.source import Origin

SOURCE = "source.json"
SAMPLE = "sample"  # the folder's name, and its file's path, wherever DMSG is installed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceFile:
    """The catalog file, as it was last taken in."""

    path: str
    content: str  # a fingerprint of its bytes and column options
    version: str  # that of its items, which a blank line does not change
    format: Literal[1] = 1

    def same_items(self, other: SourceFile) -> bool:
        """The content counts too, since a later release may read the same bytes another way."""
        return self.content == other.content or self.version == other.version


_JSON = TypeAdapter(SourceFile)


class StateFolder:
    """It is made at the first change, and belongs to one running service at a time."""

    def __init__(self, origin: Origin, space: ItemSpace, progress: Progress) -> None:
        self._file, self._columns = origin.catalog or SAMPLE_CATALOG, origin.columns
        content = fingerprint(self._file, origin.columns)
        catalog = open_file(self._file, space, origin.columns, progress)
        self._source = SourceFile(
            str(origin.catalog.absolute()) if origin.catalog else SAMPLE, content, catalog.version
        )
        unnamed = [folder for folder in _folders() if _read_source(folder) is None]
        self._folder = (
            _find(self._source) or folder_of_release_01(unnamed, origin, catalog) or _new(self._source)
        )
        self._lock = FileLock(self._folder.with_name(f"{self._folder.name}.lock"), thread_local=False)
        self.store, self.sample = Store(self._folder), is_sample(self._file)
        # The file's catalog, and the item space of its keys, until the store holds it.
        self.unstored: Catalog | None = catalog
        self._space: ItemSpace | None = space
        if self.store.active() and not self._file_is_new():
            self.unstored = self._space = None

    def claim(self, *, create: bool = False) -> bool:
        """Take the folder if it is free, and bring the file into it. Only `create` makes a new folder."""
        if self._lock.is_locked:
            return True
        if not (create or self._folder.exists()):
            return False
        try:
            self._lock.acquire(blocking=False)
            try:
                self._take_in_file()
            except BaseException:
                self._lock.release()
                raise
        except Timeout:
            return False
        except OSError as error:
            raise StoreError(f"cannot use the store {self._folder}: {error.strerror}") from error
        return True

    def release(self) -> None:
        self._lock.release()

    def _file_is_new(self) -> bool:
        """A new release's sample replaces the old one, but never what was changed or uploaded over it."""
        known = _read_source(self._folder)
        if known is None or known.same_items(self._source):
            return False
        return known.path != SAMPLE or self.store.active() == known.version

    def _take_in_file(self) -> None:
        catalog, space = self.unstored, self._space
        self._folder.mkdir(exist_ok=True)
        if catalog and space and self.store.active() is None:
            self._write_source()
            self.store.seed(catalog, space, sample=self.sample)
            log.info("keeping catalog changes", extra={"fields": {"store": self.store.location}})
        elif not self._file_is_new():
            self._write_source()  # it may have moved
        elif catalog and space and self._is_as_read():
            before = self.store.active()
            changes, _ = weigh(self.store, catalog.segments[0].records)
            self.store.seed(catalog, space, sample=self.sample, over_active=True)
            self._write_source()
            fields = {
                "catalog": catalog.version,
                "was": before,
                **vars(changes),
                "store": self.store.location,
            }
            message = "the catalog file has changed, so it is served as a new version; a rollback undoes that"
            log.warning(message, extra={"fields": fields})
        self.unstored = self._space = None

    def _is_as_read(self) -> bool:
        """Not if another service took in a later state of the file while this one waited."""
        with suppress(CatalogError):
            return fingerprint(self._file, self._columns) == self._source.content
        return False

    def _write_source(self) -> None:
        if _read_source(self._folder) != self._source:
            write_whole(self._folder / SOURCE, _JSON.dump_json(self._source, indent=1))


def _folders() -> list[Path]:
    """The last changed first."""
    found = (user_state_path("dmsg") / "stores").glob("*/")
    return sorted(found, key=lambda folder: folder.stat().st_mtime, reverse=True)


def _read_source(folder: Path) -> SourceFile | None:
    try:
        return _JSON.validate_json((folder / SOURCE).read_bytes())
    except FileNotFoundError, ValidationError:
        return None


def _find(source: SourceFile) -> Path | None:
    """By the file's path, or else by its items, if the file that had them has gone from its place."""
    known = {folder: other for folder in _folders() if (other := _read_source(folder))}
    for folder, other in known.items():
        if _resolved(other) == _resolved(source):
            return folder
    twins = {folder: other for folder, other in known.items() if other.same_items(source)}
    for folder, other in twins.items():
        if SAMPLE not in (source.path, other.path) and not Path(other.path).exists():
            return folder
    for folder, other in twins.items():
        message = "changes made to another copy of this file are not served; --store serves them"
        log.warning(message, extra={"fields": {"copy": other.path, "store": str(folder)}})
    return None


def _resolved(source: SourceFile) -> str:
    return SAMPLE if source.path == SAMPLE else str(Path(source.path).resolve())


def _new(source: SourceFile) -> Path:
    """Named after the file. A folder of that name with no readable SOURCE is this file's too."""
    name = re.sub(r"[^\w-]+", "_", Path(source.path).stem)[:40]
    if source.path != SAMPLE:
        name += "-" + hashlib.sha256(ascii(_resolved(source)).encode()).hexdigest()[:8]
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    folders = (user_state_path("dmsg") / "stores" / name for name in names)
    return next(folder for folder in folders if _read_source(folder) is None)
