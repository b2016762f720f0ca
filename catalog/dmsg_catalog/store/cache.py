"""Catalogs built from files, kept in the user's cache folder."""

import logging
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import orjson
from platformdirs import user_cache_path
from xxhash import xxh3_128

from dmsg.errors import CatalogError
from dmsg_catalog.build import build_catalog, checked_records
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.reading import AUTOMATIC, READER_VERSION, Columns, read_items, with_flags
from dmsg_catalog.space import ItemSpace, Progress, silent
from dmsg_catalog.store.files.parts import checksum
from dmsg_catalog.store.versions import Store

log = logging.getLogger("dmsg.catalog")


def cache_store() -> Store:
    return Store(user_cache_path("dmsg") / f"catalogs-{READER_VERSION}")  # other releases may be installed


def open_file(
    path: str | Path, space: ItemSpace, columns: Columns = AUTOMATIC, progress: Progress | None = None
) -> Catalog:
    """A file's catalog. The cache is a store, so it is bounded, and only changed items are embedded again."""
    path, store = Path(path).expanduser(), cache_store()
    content = fingerprint(path, columns)
    source = f"{content}-{space.id}"
    with suppress(CatalogError):
        for info in store.versions():
            if info.source == source:
                catalog = store.open(space, info.version)
                for line in info.warnings:
                    log.warning("%s", line)
                return catalog

    items, report = read_items(path, columns)
    warnings = tuple(map(with_flags, report.warnings()))
    for line in map(with_flags, report.lines()):
        log.log(logging.WARNING if line in warnings else logging.INFO, "%s", line)
    unchanged = content == fingerprint(path, columns)
    try:
        store.active()
    except CatalogError:
        shutil.rmtree(store.location, ignore_errors=True)  # its ledger is damaged, or a later release's
    try:
        details = {"source": source if unchanged else None, "warnings": warnings}
        info = store.add(
            checked_records(items, space.latent_dim), items.latents, space, progress or silent, **details
        )
        return store.open(space, info.version)
    except CatalogError as error:
        catalog = build_catalog(items, space)  # raises again if the fault is the items', not the cache's
        log.warning("%s; the catalog will be embedded again at each start", error)
        return catalog


def fingerprint(path: Path, columns: Columns) -> str:
    """Of a file's bytes, and of the options given for reading it."""
    try:
        content = checksum(path)
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror}") from error
    given = {name: value for name, value in asdict(columns).items() if value}
    return xxh3_128(orjson.dumps([content, given], option=orjson.OPT_SORT_KEYS)).hexdigest()
