"""A version on its way into a store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from dmsg_catalog.catalog import now
from dmsg_catalog.items.records import Records
from dmsg_catalog.space import Floats, ItemSpace, Progress, Rows, silent
from dmsg_catalog.store.files.parts import is_whole, write_items, write_key_part
from dmsg_catalog.store.ledger import KeySet, Ledger, Part, VersionInfo

if TYPE_CHECKING:
    from dmsg_catalog.store.files.commits import Files


@dataclass(eq=False)
class Incoming:
    """Its files are written only if the store lacks them whole, and once, however often a commit retries."""

    files: Files
    version: str
    records: Records
    keys: Callable[[], Iterable[Floats]]
    space: ItemSpace
    progress: Progress = silent
    removed: Rows | None = None  # rows of the base, when `records` are only the edited items
    describe: Callable[[VersionInfo], VersionInfo] = lambda alone: alone  # given the records as a version
    written: list[Part] = field(default_factory=list)
    _keys: Part | None = None
    _items: Part | None = None
    _index: tuple[str, float] = ("", 0.0)  # its name and recall

    def added_to(self, ledger: Ledger) -> tuple[Ledger, VersionInfo]:
        stored = ledger.get(self.version)
        keys = ledger.key_sets(stored.parts[-1]).get(self.space.id) if stored else None
        # Keys first: embedding can take so long that a folder of items would pass for abandoned.
        if not (keys and is_whole(self.files, keys.part)):
            ledger = ledger.adding_keys(KeySet(self.space.id, self._write_keys(), original=True))
        if stored and is_whole(self.files, stored.parts[-1]):
            info = stored
        elif stored:
            items = self._write_items()
            info = replace(stored, edits=items) if stored.edits else replace(stored, base=items)
        else:
            count, items = len(self.records), self._write_items()
            info = self.describe(VersionInfo(self.version, now(), count, *self._index, self.space.id, items))
        if self._keys and not info.edits:
            info = replace(info, index=self._index[0], recall=self._index[1], space=self.space.id)
        return ledger.adding(info), info

    def _write_keys(self) -> Part:
        if self._keys is None:
            self._keys, index = write_key_part(
                self.files, self.version, self.keys(), self.space, self.progress
            )
            self._index = index.name, index.recall
            self.written.append(self._keys)
        return self._keys

    def _write_items(self) -> Part:
        if self._items is None:
            self.progress("saving", 0, 1)
            self._items = write_items(self.files, self.version, self.records, self.removed)
            self.written.append(self._items)
            self.progress("saving", 1, 1)
        return self._items
