"""Catalogs built from files, kept in the user's cache folder."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path
from xxhash import xxh3_128

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog.build import build_catalog
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.reading import AUTOMATIC, READER_VERSION, Columns, read_items
from dmsg_catalog.space import ItemSpace, Progress
from dmsg_catalog.store.parts import checksum
from dmsg_catalog.store.versions import Store

log = logging.getLogger("dmsg.catalog")


def open_file(
    path: str | Path, space: ItemSpace, columns: Columns = AUTOMATIC, progress: Progress | None = None
) -> Catalog:
    """A file's catalog. The cache is a store, so it is bounded, and only changed items are embedded again."""
    path = Path(path).expanduser()
    store = Store(user_cache_path("dmsg") / "catalogs")
    source = _fingerprint(path, space, columns)
    with suppress(CatalogError):
        for info in store.versions():
            if info.source == source:
                return store.open(space, info.version)

    items, report = read_items(path, columns)
    for line in report.lines():
        log.info("%s", line)
    unchanged = source == _fingerprint(path, space, columns)
    try:
        store.active()
    except CatalogError:
        shutil.rmtree(store.location, ignore_errors=True)  # its ledger is damaged, or another release's
    try:
        info = store.build(items, space, progress=progress, source=source if unchanged else None)
        return store.open(space, info.version)
    except StoreError as error:
        log.warning("%s; the catalog will be embedded again at each start", error)
        return build_catalog(items, space)


def _fingerprint(path: Path, space: ItemSpace, columns: Columns) -> str:
    try:
        content = checksum(path)
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror}") from error
    return xxh3_128(repr((content, columns, space.id, READER_VERSION)).encode()).hexdigest()
