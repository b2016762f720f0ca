"""How a store changes: a writer adds new folders, then swaps the ledger unless another writer has."""

import random
import re
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog.store.files.folder import Folder
from dmsg_catalog.store.ledger import FOLDER_NAME, Ledger, Part, dump_ledger, parse_ledger

if TYPE_CHECKING:  # obstore is imported only for a URL
    from dmsg_catalog.store.files.bucket import Bucket

    Files = Folder | Bucket

ATTEMPTS = 100  # at a write that other writers keep getting ahead of
BACK_OFF_S, MOST_BACK_OFF_S = 0.005, 0.2
KEEP_STAMPS = 200
ABANDONED_S = 3_600  # a folder that no ledger names, and that is this old, was left by a killed writer


def open_files(location: str | Path) -> Files:
    if "://" in str(location):
        from dmsg_catalog.store.files.bucket import Bucket

        return Bucket(str(location))
    try:
        return Folder(Path(location).expanduser())
    except RuntimeError:
        raise CatalogError(f"the store {str(location)!r} is in the home folder of an unknown user") from None


def read_ledger(files: Files) -> Ledger:
    return _read(files)[0]


def commit(files: Files, change: Callable[[Ledger], Ledger], written: Sequence[Part] = ()) -> Ledger:
    """Apply a change to the newest ledger, exactly once.

    `written` lists the parts that the change writes. Those that end up unused are deleted.
    """
    kept: Ledger | None = None
    try:
        for attempt in range(ATTEMPTS):
            old, tag = _read(files)
            kept = old
            new = change(old)
            if new == old:
                return old
            new = replace(new.trimmed(), stamps=(*old.stamps[1 - KEEP_STAMPS :], secrets.token_hex(8)))
            kept = None  # until the outcome is known: a write to S3 that timed out may yet land
            if _swap(files, old, new, tag):
                kept = new
                _delete(files, old.folders() - new.folders())
                return new
            back_off(attempt)
        raise too_busy(files)
    finally:
        if kept is None and isinstance(files, Folder):
            with suppress(StoreError):
                kept = read_ledger(files)
        if kept is not None:
            _delete(files, {part.folder for part in written} - kept.folders())


def sweep(files: Files) -> None:
    """Delete what killed writers left."""
    with suppress(StoreError):
        old = {name for name, when in files.written().items() if when < time.time() - ABANDONED_S}
        _delete(files, {name for name in old - read_ledger(files).folders() if re.match(FOLDER_NAME, name)})


def back_off(attempt: int) -> None:
    time.sleep(random.uniform(0, min(BACK_OFF_S * (attempt + 1), MOST_BACK_OFF_S)))


def too_busy(files: Files) -> StoreError:
    return StoreError(f"other writers keep changing the store {files.location}: try again")


def _read(files: Files) -> tuple[Ledger, object]:
    data, tag = files.read()
    return Ledger() if data is None else parse_ledger(data, files.location), tag


def _swap(files: Files, old: Ledger, new: Ledger, tag: object) -> bool:
    """Whether `new` landed. A write can land and lose its reply, and others may have built on it since."""
    try:
        if files.replace(dump_ledger(new), tag):
            return True
    except StoreError:
        if new.stamps[-1] in read_ledger(files).stamps:
            return True
        raise
    stamps = read_ledger(files).stamps
    if new.stamps[-1] in stamps:
        return True
    if len(stamps) == KEEP_STAMPS and not set(old.stamps) & set(stamps):
        raise StoreError(f"the store {files.location} changes too fast to tell whether this write landed")
    return False


def _delete(files: Files, folders: set[str]) -> None:
    with suppress(StoreError):  # a later sweep will find them
        for folder in folders:
            files.delete(folder)
