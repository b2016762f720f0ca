"""A store's files in a local folder or on a shared volume. bucket.py has the same methods for S3."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dmsg.errors import StoreError
from dmsg_catalog.scratch import full_disk
from dmsg_catalog.store.ledger import LEDGER, Part

UNFINISHED = ".new"  # the suffix of what a crash in `write_whole` may leave
LOCK_TIMEOUT_S = 30


class Folder:
    def __init__(self, root: Path) -> None:
        self.location = str(root)
        self._root = root.absolute()
        self._versions = self._root / "versions"

    def read(self) -> tuple[bytes | None, object]:
        """The ledger, if there is one, and a tag for `replace`."""
        with self._errors():
            try:
                data = (self._root / LEDGER).read_bytes()
            except FileNotFoundError:
                return None, None
            return data, data

    def replace(self, data: bytes, tag: object) -> bool:
        """Write the ledger, unless someone else has since `read` gave the tag."""
        from filelock import FileLock

        with self._errors(), FileLock(self._root / "store.lock", LOCK_TIMEOUT_S, poll_interval=0.002):
            if self.read()[1] != tag:
                return False
            write_whole(self._root / LEDGER, data)
            return True

    @contextmanager
    def create(self, name: str) -> Iterator[Path]:
        """A folder to fill. It is on disk when the block ends, and gone if the block fails."""
        folder = self._versions / name
        with self._errors():
            folder.mkdir(parents=True)
            try:
                yield folder
                for path in (*folder.rglob("*"), folder, self._versions):
                    _sync(path)
            except BaseException:
                self.delete(name)
                raise

    @contextmanager
    def fetch(self, part: Part) -> Iterator[Path]:
        with self._errors():
            yield self._versions / part.folder

    def address(self, part: Part) -> str:
        return str(self._versions / part.folder)

    def identity(self, part: Part) -> object:
        """Changes when the part's files do."""
        with suppress(OSError):  # a missing file gives an identity that equals no other
            stats = [(self._versions / part.folder / name).stat() for name in part.checksums]
            return part.folder, *((stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats)
        return object()

    def delete(self, name: str) -> None:
        shutil.rmtree(self._versions / name, ignore_errors=True)

    def written(self) -> dict[str, float]:
        """When each folder was last written to."""
        times = {}
        for folder in self._versions.glob("*/"):
            with suppress(OSError):  # another writer may be removing it
                times[folder.name] = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
        return times

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with full_disk(f"the store {self.location}"):
                yield
        except OSError as error:
            raise StoreError(f"cannot use the store {self.location}: {error.strerror or error}") from error


def write_whole(path: Path, data: bytes) -> None:
    """After a crash, the file holds its old bytes or these."""
    unfinished = path.with_name(path.name + UNFINISHED)
    unfinished.write_bytes(data)
    _sync(unfinished)
    unfinished.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    file = os.open(path, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)
