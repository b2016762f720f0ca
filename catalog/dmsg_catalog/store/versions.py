"""The versioned store. A writer adds new files, then swaps the ledger unless another writer has."""

import random
import re
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog.build import checked_records, key_chunks, version_id
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.table import Items
from dmsg_catalog.space import ItemSpace, Progress, silent
from dmsg_catalog.store.editing import plan_edit
from dmsg_catalog.store.folder import Folder
from dmsg_catalog.store.ledger import FOLDER_NAME, Ledger, VersionInfo, dump_ledger, parse_ledger
from dmsg_catalog.store.parts import load_version, verify_version, write_edit, write_version

if TYPE_CHECKING:
    from dmsg_catalog.store.parts import Files

ATTEMPTS = 100  # at a write that other writers keep getting ahead of
ABANDONED_S = 3_600  # a folder that no ledger names, and that is this old, was left by a killed writer


class Store:
    """Catalog versions in a folder or under an s3:// URL. Any number of processes may read and write it."""

    def __init__(self, location: str | Path) -> None:
        self._files: Files
        if "://" in str(location):
            from dmsg_catalog.store.bucket import Bucket

            self._files = Bucket(str(location))
        else:
            self._files = Folder(Path(location).expanduser())
        self.location = self._files.location
        self._editing = Lock()  # spares this process's threads from redoing each other's edits

    def active(self) -> str | None:
        return self._read()[0].active

    def versions(self) -> list[VersionInfo]:
        """Oldest first."""
        return list(self._read()[0].versions)

    def open(self, space: ItemSpace, version: str | None = None) -> Catalog:
        """Verify and load a version: by default, the active one."""
        info = self._find(self._read()[0], version)
        while True:
            try:
                return load_version(self._files, info, space)
            except CatalogError:
                # It may have been pruned or repaired while it was loading.
                tried, info = info, self._find(self._read()[0], version)
                if info == tried:
                    raise

    def build(
        self,
        items: Items,
        space: ItemSpace,
        *,
        activate: bool = True,
        progress: Progress | None = None,
        source: str | None = None,
    ) -> VersionInfo:
        """Add the items as a version. Only those that are new or changed are embedded."""
        records = checked_records(items, space.latent_dim)
        version, report = version_id(space.id, records), progress or silent

        def write() -> VersionInfo:
            keys = key_chunks(records, items.latents, space, self._last_readable(space), report)
            return write_version(self._files, version, records, keys, space, report)

        def add(ledger: Ledger, info: VersionInfo) -> Ledger:
            ledger = ledger.adding(replace(info, source=source))
            return ledger.activating(version) if activate else ledger

        info = self._publish(version, write, add)
        self._sweep()
        return info

    def seed(self, catalog: Catalog, space: ItemSpace) -> None:
        """Make an unedited catalog, such as `open_file` gives, the active version if there is none yet."""
        records, version = catalog.segments[0].records, catalog.version
        if self.active() is None:
            keys = key_chunks(records, None, space, catalog)
            with suppress(_Overtaken):
                write = partial(write_version, self._files, version, records, keys, space)
                self._publish(version, write, partial(_succeeding, None))

    def edit(self, upserts: list[dict[str, Any]], removals: Sequence[str], space: ItemSpace) -> VersionInfo:
        """Add, change and remove items of the active version, all or none, and activate the result."""
        with self._editing:
            for attempt in range(ATTEMPTS):
                old = self.open(space)
                if (info := self._read()[0].get(old.version)) is None:
                    continue
                if (edit := plan_edit(old, info, upserts, removals, space)) is None:
                    return info
                write = partial(write_edit, self._files, edit, old, info, space)
                with suppress(_Overtaken):
                    return self._publish(edit.version, write, partial(_succeeding, info))
                _back_off(attempt)
        raise self._busy()

    def activate(self, version: str, *, verify: bool = True) -> VersionInfo:
        def change(ledger: Ledger) -> Ledger:
            info = self._find(ledger, version)
            if verify:
                verify_version(self._files, info)
            return ledger.activating(info.version)

        return self._find(self._commit(change), None)

    def rollback(self, space: ItemSpace | None = None) -> VersionInfo:
        """Go back to the version that was active before this one. With a space, only if that can serve it."""

        def change(ledger: Ledger) -> Ledger:
            if len(ledger.history) < 2:
                raise CatalogError(f"the store {self.location} has no earlier version to roll back to")
            info = self._find(ledger, ledger.history[-2])
            if space is None:
                verify_version(self._files, info)
            else:
                load_version(self._files, info, space)
            return replace(ledger, history=ledger.history[:-1])

        return self._find(self._commit(change), None)

    def prune(self, keep: int) -> list[str]:
        """Remove all but the active version and the `keep` newest. Returns the versions that went."""
        gone: list[str] = []

        def change(ledger: Ledger) -> Ledger:
            self._find(ledger, ledger.versions[-1].version if ledger.versions else None)
            kept = ledger.keeping({info.version for info in ledger.versions[::-1][:keep]})
            gone[:] = [info.version for info in ledger.versions if info not in kept.versions]
            return kept

        self._commit(change)
        self._sweep()
        return gone

    def _read(self) -> tuple[Ledger, object]:
        data, tag = self._files.read()
        return Ledger() if data is None else parse_ledger(data, self.location), tag

    def _find(self, ledger: Ledger, version: str | None) -> VersionInfo:
        if info := ledger.get(ledger.active if version is None else version):
            return info
        if not ledger.versions:
            raise CatalogError(
                f"the store {self.location} holds no catalog: add one with `dmsg catalog build`"
            )
        missing = "no active version" if version is None else f"no version {version!r}"
        raise CatalogError(f"the store {self.location} has {missing}: see `dmsg catalog list`")

    def _last_readable(self, space: ItemSpace) -> Catalog | None:
        ledger = self._read()[0]
        for info in sorted(ledger.versions, key=lambda info: info.version == ledger.active)[::-1]:
            with suppress(CatalogError):
                return load_version(self._files, info, replace(space, gpu=False))
        return None

    def _publish(
        self, version: str, write: Callable[[], VersionInfo], add: Callable[[Ledger, VersionInfo], Ledger]
    ) -> VersionInfo:
        """Put a version in the ledger with `add`, first writing its files unless the store has them whole."""
        written: VersionInfo | None = None

        def change(ledger: Ledger) -> Ledger:
            nonlocal written
            if stored := ledger.get(version):
                with suppress(CatalogError):
                    verify_version(self._files, stored)
                    return add(ledger, stored).trimmed()
            written = written or write()
            return add(ledger, written).trimmed()

        try:
            return self._find(self._commit(change), version)
        except StoreError:
            if not isinstance(self._files, Folder):
                written = None  # a write to S3 that timed out may yet land, so leave its files to the sweep
            raise
        finally:
            with suppress(CatalogError):
                if written and written.parts[-1].folder not in self._read()[0].folders():
                    self._files.delete(written.parts[-1].folder)

    def _commit(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        """Apply a change to the newest ledger, again if another writer got there first."""
        for attempt in range(ATTEMPTS):
            old, tag = self._read()
            new = change(old)
            if new == old:
                return old
            new = replace(new, stamp=secrets.token_hex(8))
            # A write whose reply was lost is sent again, and then conflicts with itself.
            if self._files.replace(dump_ledger(new), tag) or self._read()[0].stamp == new.stamp:
                with suppress(StoreError):
                    for folder in old.folders() - new.folders():
                        self._files.delete(folder)
                return new
            _back_off(attempt)
        raise self._busy()

    def _sweep(self) -> None:
        with suppress(StoreError):
            written, used = self._files.written(), self._read()[0].folders()
            for name, when in written.items():
                if re.match(FOLDER_NAME, name) and name not in used and when < time.time() - ABANDONED_S:
                    self._files.delete(name)

    def _busy(self) -> StoreError:
        return StoreError(f"other writers keep changing the store {self.location}: try again")


class _Overtaken(Exception):
    """The version that a change was made to is no longer the active one."""


def _succeeding(parent: VersionInfo | None, ledger: Ledger, info: VersionInfo) -> Ledger:
    if ledger.get(ledger.active) != parent:
        raise _Overtaken
    return ledger.adding(info).activating(info.version)


def _back_off(attempt: int) -> None:
    time.sleep(random.uniform(0, min(0.005 * (attempt + 1), 0.2)))
