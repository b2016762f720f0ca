"""A store's files under an s3:// URL, through obstore. folder.py has the same methods for a local folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog.store.ledger import LEDGER, Part

ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


class Bucket:
    def __init__(self, url: str) -> None:
        target = urlsplit(url)
        if target.scheme != "s3" or not target.netloc or "@" in url or target.query:
            raise CatalogError(
                "a remote location is s3://BUCKET/PREFIX; give its endpoint and keys in AWS_ENDPOINT_URL, "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        self.location = url.rstrip("/")
        plain = any(os.environ.get(name, "").startswith("http://") for name in ENDPOINTS)
        with self.errors():
            self._s3 = S3Store(
                target.netloc,
                prefix=target.path.strip("/") or None,
                # A large file may take long, but a silent server must not hold up a replica for long.
                client_options={
                    "allow_http": plain,
                    "connect_timeout": timedelta(seconds=5),
                    "read_timeout": timedelta(seconds=20),
                    "timeout": timedelta(hours=1),
                },
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
            )

    def read(self) -> tuple[bytes | None, object]:
        """The ledger, if there is one, and a tag for `replace`."""
        with self.errors():
            try:
                found = self._s3.get(LEDGER)
            except FileNotFoundError:
                return None, None
            tag = found.meta["e_tag"]
            return bytes(found.bytes()), tag

    def replace(self, data: bytes, tag: object) -> bool:
        """Write the ledger, unless someone else has since `read` gave the tag."""
        mode: Any = "create" if tag is None else {"e_tag": tag}
        with self.errors():
            try:
                self._s3.put(LEDGER, data, mode=mode)
            except (AlreadyExistsError, PreconditionError):
                return False
            return True

    @contextmanager
    def create(self, name: str) -> Iterator[Path]:
        """A folder to fill. It is uploaded when the block ends."""
        with self.errors(), TemporaryDirectory(prefix="dmsg-") as folder:
            yield Path(folder)
            try:
                for path in Path(folder).iterdir():
                    self._s3.put(f"versions/{name}/{path.name}", path, max_concurrency=4)
            except BaseException:
                with suppress(StoreError):
                    self.delete(name)
                raise

    @contextmanager
    def fetch(self, part: Part) -> Iterator[Path]:
        """A local copy. Files still open when the block ends stay readable, and are freed on close."""
        with self.errors(), TemporaryDirectory(prefix="dmsg-") as folder:
            for name in part.checksums:
                with suppress(FileNotFoundError):  # verification will name it
                    self.download(f"versions/{part.folder}/{name}", Path(folder, name))
            yield Path(folder)

    def identity(self, part: Part) -> object:
        """Changes when the part's files do."""
        return part.folder, *(
            (entry["path"], entry["e_tag"]) for entry in self.entries(f"versions/{part.folder}")
        )

    def delete(self, name: str) -> None:
        with self.errors():
            for entry in self.entries(f"versions/{name}"):
                with suppress(FileNotFoundError):
                    self._s3.delete(entry["path"])

    def written(self) -> dict[str, float]:
        """When each folder was last written to."""
        entries = sorted(self.entries("versions"), key=lambda entry: entry["last_modified"])
        return {entry["path"].split("/")[1]: entry["last_modified"].timestamp() for entry in entries}

    def entries(self, prefix: str | None = None) -> list[Any]:
        with self.errors():
            return sorted(self._s3.list(prefix).collect(), key=lambda entry: entry["path"])

    def download(self, key: str, path: Path) -> None:
        chunks = self._s3.get(key).stream(min_chunk_size=1 << 20)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for chunk in chunks:
                file.write(chunk)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]  # the rest is a debugging dump
            raise StoreError(f"cannot use {self.location}: {cause}") from error
