"""Temporary folders that a killed process cannot leave behind for good, and the error of a full disk."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dmsg.errors import StoreError

PREFIX = "dmsg-scratch-"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskFull(StoreError):
    """There is no room for a write."""


@contextmanager
def full_disk(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise DiskFull(f"no room for {what}: {error.strerror}") from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder, locked for as long as this process uses it."""
    sweep_scratch()
    with tempfile.TemporaryDirectory(prefix=PREFIX) as outer, _locked(Path(outer), fcntl.LOCK_EX):
        folder = Path(outer, "files")
        folder.mkdir()
        yield folder


def sweep_scratch() -> None:
    """Remove the folders whose process has gone. One without `files` may be about to be locked."""
    for files in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/files"):
        with suppress(OSError), _locked(files.parent, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(files.parent)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
