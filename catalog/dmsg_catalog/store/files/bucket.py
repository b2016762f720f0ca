"""A store's files under an s3:// URL, through obstore. folder.py has the same methods for a local folder."""

import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog.scratch import full_disk, scratch_folder
from dmsg_catalog.store.ledger import LEDGER, Part

ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
REGIONS = ("AWS_REGION", "AWS_DEFAULT_REGION")
CONNECT_S, RETRIES, RETRYING_S = 5, 3, 30
SILENCE_S = 20.0  # how long a server may say nothing, so that it cannot hold up a replica for long
# A server is silent until it has the whole of a request, so an upload is allowed time for its bytes.
SLOWEST_BYTES_PER_S = 20_000
CHUNK_BYTES, CHUNKS_AT_ONCE = 5 << 20, 4


def s3_client(url: str, upload_bytes: int = 0) -> S3Store:
    """A client for the files under a URL, with the patience to upload one of that size on a slow link."""
    target = urlsplit(url)
    if target.scheme != "s3" or not target.netloc or "@" in url or target.query:
        raise CatalogError(
            "a remote location is s3://BUCKET/PREFIX; give its endpoint and keys in AWS_ENDPOINT_URL, "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    _tidy_environment()
    sending_s = min(upload_bytes, CHUNK_BYTES * CHUNKS_AT_ONCE) / SLOWEST_BYTES_PER_S
    with s3_errors(url):
        return S3Store(
            target.netloc,
            prefix=target.path.strip("/") or None,
            client_options={
                "allow_http": any(os.environ.get(name, "").startswith("http://") for name in ENDPOINTS),
                "connect_timeout": timedelta(seconds=CONNECT_S),
                "read_timeout": timedelta(seconds=SILENCE_S + sending_s),
                "timeout": timedelta(days=1),  # a download may take as long as its bytes keep coming
            },
            retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=RETRYING_S + sending_s)},
        )


@contextmanager
def s3_errors(location: str) -> Iterator[None]:
    try:
        with full_disk(f"a local copy of {location}"):
            yield
    except (BaseError, OSError, ValueError) as error:
        first_line = str(error).strip().partition("\n")[0]  # the rest is a debugging dump
        cause = "there is no such bucket" if "NoSuchBucket" in str(error) else first_line
        raise StoreError(f"cannot use {location}: {cause}") from error


def _tidy_environment() -> None:
    """A value read from a file often ends in a newline, at which obstore panics."""
    for name in (*CREDENTIALS, *REGIONS, *ENDPOINTS):
        if name in os.environ:
            value = os.environ[name].strip()
            if not (value.isascii() and value.isprintable()):
                raise StoreError(f"{name} holds a character that is not printable ASCII")
            if value != os.environ[name]:
                os.environ[name] = value


class Bucket:
    def __init__(self, url: str) -> None:
        self._s3 = s3_client(url)
        self.location = url.rstrip("/")

    def read(self) -> tuple[bytes | None, object]:
        """The ledger, if there is one, and a tag for `replace`."""
        with self.errors():
            try:
                found = self._s3.get(LEDGER)
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None, None
            tag = found.meta["e_tag"]
            return bytes(found.bytes()), tag

    def replace(self, data: bytes, tag: object) -> bool:
        """Write the ledger, unless someone else has since `read` gave the tag."""
        self._require_conditional_writes()
        return self._put_if(LEDGER, data, tag)

    @contextmanager
    def create(self, name: str) -> Iterator[Path]:
        """A folder to fill. It is uploaded when the block ends."""
        self._require_conditional_writes()
        with self.errors(), scratch_folder() as folder:
            yield folder
            paths = [path for path in folder.rglob("*") if path.is_file()]
            patient = s3_client(self.location, max(path.stat().st_size for path in paths))
            try:
                for path in paths:
                    key = f"versions/{name}/{path.relative_to(folder).as_posix()}"
                    patient.put(key, path, chunk_size=CHUNK_BYTES, max_concurrency=CHUNKS_AT_ONCE)
            except BaseException:
                with suppress(StoreError):
                    self.delete(name)
                raise

    @contextmanager
    def fetch(self, part: Part) -> Iterator[Path]:
        """A local copy. Files still open when the block ends stay readable, and are freed on close."""
        with self.errors(), scratch_folder() as folder:
            for name in part.checksums:
                with suppress(FileNotFoundError):  # verification will name it
                    self.download(f"versions/{part.folder}/{name}", folder / name)
            yield folder

    def address(self, part: Part) -> str:
        return f"{self.location}/versions/{part.folder}"

    def identity(self, part: Part) -> object:
        """Changes when the part's files do."""
        tags = {entry["path"]: entry["e_tag"] for entry in self.entries(f"versions/{part.folder}")}
        return part.folder, *(tags.get(f"versions/{part.folder}/{name}") for name in part.checksums)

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

    def errors(self) -> AbstractContextManager[None]:
        return s3_errors(self.location)

    def _put_if(self, key: str, data: bytes, tag: object) -> bool:
        """A tag of None means that the file must not exist yet."""
        mode: Any = "create" if tag is None else {"e_tag": tag}
        with self.errors():
            try:
                self._s3.put(key, data, mode=mode)
            except AlreadyExistsError, PreconditionError:
                return False
            return True

    def _require_conditional_writes(self) -> None:
        if not self._honours_conditions:
            raise StoreError(
                f"cannot write to {self.location}: the server ignores If-Match or If-None-Match, "
                "so two writers would lose each other's changes"
            )

    @cached_property
    def _honours_conditions(self) -> bool:
        """Whether two writes that must fail do."""
        key = f"probe-{secrets.token_hex(8)}"
        with self.errors():
            self._s3.put(key, b"first")
            try:
                return not any(self._put_if(key, b"second", tag) for tag in (None, '"stale"'))
            finally:
                self._s3.delete(key)
