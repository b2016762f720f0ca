"""Finding a catalog file's state folder among those that release 0.1 made."""

import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from dmsg.errors import CatalogError
from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.reading import AUTOMATIC
from dmsg_catalog.store.files.parts import checksum
from dmsg_catalog.store.ledger import VersionInfo
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments.source import Origin

NAME = r"[0-9a-f]{16}"
PORTS = 2**16

log = logging.getLogger(__name__)


def folder_of_release_01(folders: Sequence[Path], origin: Origin, catalog: Catalog) -> Path | None:
    """0.1 had a folder for each port. This port's comes first, then the one that `folders` lists first."""
    firsts = {folder: first for folder in folders if (first := _first_version(folder))}
    ports = _ports_by_name(origin, {first.space for first in firsts.values()})
    found = [folder for folder in firsts if folder.name in ports]
    found.sort(key=lambda folder: ports[folder.name] != origin.port)
    if not found and origin.columns == AUTOMATIC:  # the file has moved, or DMSG has, with its sample
        found = [
            folder
            for folder, first in firsts.items()
            if (first.sample and origin.catalog is None) or _began_as(Store(folder), first, catalog)
        ]
    if found:
        message = (
            "serving this file's changes from release 0.1, as that release read them; upload the file again "
            "to read its variants, stock and roles, which replaces those changes"
        )
        log.warning(message, extra={"fields": {"store": str(found[0])}})
    for folder in found[1:]:
        message = "changes made to this file on another port are not served; --store serves them"
        log.warning(message, extra={"fields": {"store": str(folder)}})
    return found[0] if found else None


def _first_version(folder: Path) -> VersionInfo | None:
    try:
        return next(iter(Store(folder).versions()), None) if re.fullmatch(NAME, folder.name) else None
    except CatalogError as error:
        log.warning("passing over a state folder", extra={"fields": {"cause": str(error)}})
        return None


def _ports_by_name(origin: Origin, spaces: set[str]) -> dict[str, int]:
    """A name was a hash of the file's path, bytes and column options, the item space and the port."""
    if not spaces:
        return {}
    file, given = origin.catalog or SAMPLE_CATALOG, origin.columns
    options = ", ".join(
        f"{name}={getattr(given, name)!a}" for name in ("id", "title", "keep", "drop", "encoding")
    )
    start = f"({str(file.resolve())!a}, {checksum(file)!a}, Columns({options})"
    return {
        hashlib.sha256(f"{start}, {space!a}, {port})".encode()).hexdigest()[:16]: port
        for space in spaces
        for port in range(PORTS)
    }


def _began_as(store: Store, first: VersionInfo, catalog: Catalog) -> bool:
    """Whether a version has the catalog's ids and titles, and agrees on the attributes that both publish."""
    if first.items != len(catalog) or first.edits:
        return False
    stored = store.without_keys(first)
    for row in range(len(stored)):
        [(item, title, attributes)] = stored.records([row])
        now = catalog.product(item)
        if now is None or now["title"] != title:
            return False
        if any(now["attributes"].get(name, value) != value for name, value in attributes.items()):
            return False
    return True
