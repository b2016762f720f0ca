"""The versioned store."""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

from dmsg.errors import CatalogError
from dmsg_catalog.build import checked_records, key_chunks, version_id
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.records import Records
from dmsg_catalog.items.table import Items
from dmsg_catalog.segment import Segment, keyless_segment
from dmsg_catalog.space import Floats, ItemSpace, Progress, silent
from dmsg_catalog.store import journal
from dmsg_catalog.store.editing import plan_edit
from dmsg_catalog.store.files import commits, parts
from dmsg_catalog.store.incoming import Incoming
from dmsg_catalog.store.keys import SpaceView
from dmsg_catalog.store.ledger import EMPTY_STORE, Ledger, Lineup, Package, Part, VersionInfo


class Store:
    """Catalog versions in a folder or under an s3:// URL. Any number of processes may read and write it."""

    def __init__(self, location: str | Path) -> None:
        self._files = commits.open_files(location)
        self._commit = partial(commits.commit, self._files)
        self._editing = Lock()  # spares this process's threads from redoing each other's edits
        self.location = self._files.location

    def ledger(self) -> Ledger:
        return commits.read_ledger(self._files)

    def active(self) -> str | None:
        return self.ledger().active

    def versions(self) -> list[VersionInfo]:
        """Oldest first."""
        return list(self.ledger().versions)

    def open(
        self,
        space: ItemSpace,
        version: str | None = None,
        progress: Progress | None = None,
        *,
        mend: bool = False,
    ) -> Catalog:
        """Verify and load a version, by default the active one. In a new item space, embed it first.

        With `mend`, damaged keys are embedded again too.
        """
        view, ledger = SpaceView(self._files, space, progress or silent, mend), self.ledger()
        while True:
            info = ledger.find(version)
            try:
                return view.catalog(ledger, info)
            except CatalogError:
                # It may have been pruned or repaired while it was loading.
                tried, ledger = ledger, self.ledger()
                same_keys = all(ledger.key_sets(part) == tried.key_sets(part) for part in info.parts)
                if ledger.find(version) == info and same_keys:
                    raise

    def without_keys(self, info: VersionInfo) -> Catalog:
        """A version's items, to read or compare but not to search. It needs no model."""

        def segment(part: Part) -> Segment:
            return keyless_segment(parts.load_listing(self._files, part))

        return parts.load_catalog(self._files, info, segment)

    def build(
        self, items: Items, space: ItemSpace, *, activate: bool = True, progress: Progress | None = None
    ) -> VersionInfo:
        """Add the items as a version, and activate it with any edits made meanwhile."""
        add = partial(
            self.add, checked_records(items, space.latent_dim), items.latents, space, progress or silent
        )
        if not activate:
            return add()
        with self.building() as build:
            return self.finish(build, add().version, space)[0]

    def add(
        self, records: Records, latents: Floats | None, space: ItemSpace, progress: Progress, **details: Any
    ) -> VersionInfo:
        """Store a version, embedding only new and changed items. `details` go into its VersionInfo."""

        def keys() -> Iterable[Floats]:
            previous = SpaceView(self._files, replace(space, gpu=False)).last_embedded(self.ledger())
            return key_chunks(records, latents, space, previous, progress)

        def change(ledger: Ledger) -> Ledger:
            ledger, info = incoming.added_to(ledger)
            return ledger.adding(replace(info, **details))

        incoming = Incoming(self._files, version_id(records), records, keys, space, progress)
        info = self._commit(change, incoming.written).find(incoming.version)
        commits.sweep(self._files)
        return info

    @contextmanager
    def building(self) -> Iterator[str]:
        """Note the edits that anyone makes until `finish` is called with this block's value."""
        build = secrets.token_hex(8)
        self._commit(partial(journal.opening, build))
        try:
            yield build
        finally:
            with suppress(CatalogError):
                self._commit(partial(journal.closing, build))

    def finish(self, build: str, version: str, space: ItemSpace) -> tuple[VersionInfo, list[str]]:
        """Activate a version with the edits made during its build. Also says why any no longer apply."""
        applied: tuple[Part, ...] = ()
        head, refused = version, list[str]()

        def apply(edit: journal.Edit) -> None:
            nonlocal head
            if incoming := self._edited(self.ledger().find(head), edit, space):
                self._commit(lambda ledger: incoming.added_to(ledger)[0], incoming.written)
                head = incoming.version

        def change(ledger: Ledger) -> Ledger:
            if journal.noted(build, ledger) != applied:
                raise _Overtaken
            return journal.closing(build, ledger).activating(ledger.find(head).version)

        for _ in range(commits.ATTEMPTS):
            with self._editing, suppress(_Overtaken):
                edits = journal.noted(build, self.ledger())
                if edits[: len(applied)] != applied:  # one was rolled back
                    applied, head, refused = (), version, []
                refused += journal.replay(self._files, edits[len(applied) :], apply)
                applied = edits
                return self._commit(change).find(), refused
        raise commits.too_busy(self._files)

    def seed(
        self, catalog: Catalog, space: ItemSpace, *, sample: bool = False, over_active: bool = False
    ) -> None:
        """Activate an unedited catalog, such as `open_file` gives: by default, only in an empty store."""
        records = catalog.segments[0].records
        keys = partial(key_chunks, records, None, space, catalog)
        incoming = Incoming(self._files, catalog.version, records, keys, space)
        incoming.describe = partial(replace, sample=sample)

        def change(ledger: Ledger) -> Ledger:
            if ledger.active and not over_active:
                return ledger
            return incoming.added_to(ledger)[0].activating(incoming.version)

        self._commit(change, incoming.written)

    def edit(self, upserts: list[dict[str, Any]], removals: Sequence[str], space: ItemSpace) -> VersionInfo:
        """Add, change and remove items of the active version, all or none, and activate the result."""
        with self._editing:
            for attempt in range(commits.ATTEMPTS):
                with suppress(_Overtaken):
                    return self._edit_active(journal.Edit(upserts, removals), space)
                commits.back_off(attempt)
        raise commits.too_busy(self._files)

    def activate(self, version: str, *, verify: bool = True) -> VersionInfo:
        def change(ledger: Ledger) -> Ledger:
            info = ledger.find(version)
            if verify:
                self._verify(ledger, info)
            return ledger.activating(info.version)

        return self._commit(change).find()

    def rollback(self, space: ItemSpace | None = None, *, leaving: str | None = None) -> VersionInfo:
        """Go back to the version that was active before this one. With a space, only if that can serve it.

        With `leaving`, only if that version is still the active one, so that a repeat does nothing.
        """

        def change(ledger: Ledger) -> Ledger:
            if leaving not in (None, ledger.active):
                ledger.find(leaving)
                return ledger
            if len(ledger.history) < 2:
                raise CatalogError("the store has no earlier version to roll back to")
            if space is None:
                self._verify(ledger, ledger.find(ledger.history[-2]))
            else:
                self.open(space, ledger.history[-2])
            return journal.undoing(ledger.history[-1], replace(ledger, history=ledger.history[:-1]))

        return self._commit(change).find()

    def prune(self, keep: int) -> list[str]:
        """Remove all but the active version and the `keep` newest. Returns the versions that went."""
        gone: list[str] = []

        def change(ledger: Ledger) -> Ledger:
            if not ledger.versions:
                raise CatalogError(EMPTY_STORE)
            kept = ledger.keeping({info.version for info in ledger.versions[::-1][:keep]})
            gone[:] = [info.version for info in ledger.versions if info not in kept.versions]
            return kept

        self._commit(change)
        commits.sweep(self._files)
        return gone

    def model(self) -> str | None:
        """Where the model is that PUT /model chose for this store, if it has."""
        package = self.ledger().lineup.model
        return self.address(package) if package else None

    def address(self, package: Package) -> str:
        return self._files.address(package.part)

    def copy_package(
        self, folder: Path, names: Collection[str], version: str, check: Callable[[Path], None]
    ) -> Part:
        """Copy a model's files into the store. They stay once `change_lineup` has named them."""
        return parts.write_copy(self._files, version, folder, names, check)

    def change_lineup(self, change: Callable[[Lineup], Lineup], copied: Sequence[Part] = ()) -> Lineup:
        return self._commit(lambda ledger: replace(ledger, lineup=change(ledger.lineup)), copied).lineup

    def _edit_active(self, edit: journal.Edit, space: ItemSpace) -> VersionInfo:
        parent = self.ledger().find()
        incoming = self._edited(parent, edit, space)
        written = incoming.written if incoming else []

        def change(ledger: Ledger) -> Ledger:
            if ledger.get(ledger.active) != parent:
                raise _Overtaken
            if incoming:
                ledger = incoming.added_to(ledger)[0].activating(incoming.version)
            if ledger.journals:
                written.append(journal.write_edit(self._files, incoming.version if incoming else None, edit))
                ledger = journal.noting(written[-1], ledger)
            return ledger

        return self._commit(change, written).find()

    def _edited(self, parent: VersionInfo, edit: journal.Edit, space: ItemSpace) -> Incoming | None:
        """None if the edit would change nothing."""
        old = self.open(space, parent.version)
        plan = plan_edit(old, parent, edit.upserts, edit.removals, space)
        if plan is None:
            return None

        def describe(alone: VersionInfo) -> VersionInfo:
            if plan.removed is None:
                return alone
            items = len(old.segments[0]) - len(plan.removed) + alone.items
            return replace(
                parent, version=alone.version, created=alone.created, items=items, edits=alone.base
            )

        return Incoming(
            self._files, plan.version, plan.records, lambda: plan.keys, space, silent, plan.removed, describe
        )

    def _verify(self, ledger: Ledger, info: VersionInfo) -> None:
        spaces = {info.space, *(package.space for package in ledger.lineup.packages)}
        for items in info.parts:
            in_use = [keys.part for space, keys in ledger.key_sets(items).items() if space in spaces]
            for part in (items, *in_use):
                parts.verify(self._files, part)


class _Overtaken(Exception):
    """Another writer changed what this one was building on."""
