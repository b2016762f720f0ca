"""Model packages under an s3:// URL, fetched into the user's cache folder."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path
from xxhash import xxh3_64

from dmsg.errors import StoreError

KEEP_PACKAGES = 12  # the last used: enough for a model and every arm of an experiment at once


def local_copy(location: str | Path) -> Path:
    """A folder as it is, or the files under an s3:// URL, which are fetched again only if they change."""
    if "://" not in str(location):
        return Path(location).expanduser()
    from dmsg_catalog.store.files.bucket import Bucket

    bucket, cache = Bucket(str(location)), user_cache_path("dmsg") / "packages"
    entries = [entry for entry in bucket.entries() if entry["size"]]  # an empty one may stand for a folder
    if not entries:
        raise StoreError(f"there are no files under {bucket.location}")
    listing = repr([bucket.location, *((entry["path"], entry["e_tag"]) for entry in entries)])
    folder = cache / xxh3_64(listing.encode()).hexdigest()
    if folder.is_dir():
        with suppress(OSError):  # the cache may be read-only
            os.utime(folder)
        return folder
    with bucket.errors():
        cache.mkdir(parents=True, exist_ok=True)
        for old in sorted(cache.iterdir(), key=os.path.getmtime)[: 1 - KEEP_PACKAGES]:
            shutil.rmtree(old, ignore_errors=True)
        with TemporaryDirectory(dir=cache) as scratch:
            for entry in entries:
                bucket.download(entry["path"], Path(scratch, "files", entry["path"]))
            try:
                Path(scratch, "files").rename(folder)
            except OSError:
                if not folder.is_dir():  # or else another process got there first
                    raise
    return folder
