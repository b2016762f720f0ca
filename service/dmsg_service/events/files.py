"""A log's files, in a folder or under an s3:// URL. A file appears, or is replaced, whole."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from obstore.exceptions import AlreadyExistsError
from obstore.store import LocalStore, S3Store

from dmsg.errors import StoreError
from dmsg_catalog.store.files.bucket import s3_client, s3_errors

USER_KEY = "users.key"
KEY_BYTES = 32
OWNER_ONLY = 0o700  # the log holds people's prompts


class LogFiles:
    def __init__(self, location: str | Path, *, create: bool = False) -> None:
        self.location = str(location)
        self._store: LocalStore | S3Store
        if "://" in self.location:
            self._store = s3_client(self.location)
            return
        with s3_errors(self.location):
            folder = Path(os.path.expanduser(location))  # noqa: PTH111 (Path's raises for an unknown user)
            if create:
                folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
            elif not folder.is_dir():
                raise NotADirectoryError("there is no such folder")
            self._store = LocalStore(folder)

    def names(self) -> list[str]:
        with s3_errors(self.location):
            return sorted(entry["path"] for entry in self._store.list().collect())

    def read(self, name: str) -> bytes:
        with s3_errors(self.location):
            return bytes(self._store.get(name).bytes())

    def write(self, name: str, content: bytes) -> None:
        with s3_errors(self.location):
            self._store.put(name, content, use_multipart=False)

    def user_key(self) -> bytes:
        """The secret that users' ids are hashed with. The first replica makes it, and the others read it."""
        with s3_errors(self.location), suppress(AlreadyExistsError):
            self._store.put(USER_KEY, secrets.token_bytes(KEY_BYTES), mode="create")
        if len(key := self.read(USER_KEY)) != KEY_BYTES:
            raise StoreError(f"{self.location}/{USER_KEY} is damaged: restore it, or delete it to start anew")
        return key
