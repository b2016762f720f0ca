"""Where a service's catalog comes from, and where changes to it go."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path

from dmsg.errors import CatalogError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.reading import AUTOMATIC, Columns
from dmsg_catalog.space import ItemSpace, Progress, silent
from dmsg_catalog.store.cache import open_file
from dmsg_catalog.store.files.parts import checksum
from dmsg_catalog.store.versions import Store


@dataclass(frozen=True)
class Source:
    store: Store
    first: Catalog  # the version to start with
    sample: str | None = None  # the sample catalog's version, where the service started from that


def from_store(
    location: str,
    seed: Path | None,
    space: ItemSpace,
    columns: Columns = AUTOMATIC,
    progress: Progress = silent,
) -> Source:
    """A store and its active version. An empty store is first given the file `seed`."""
    store = Store(location)
    if store.active() is None:
        if seed is None:
            raise CatalogError(
                f"the store {store.location} has no active catalog: run `dmsg catalog build FILE --store "
                f"{store.location}`, or add --catalog FILE to start it from that file"
            )
        store.seed(open_file(seed, space, columns, progress), space)
    return Source(store, store.open(space))


def from_file(
    file: Path,
    space: ItemSpace,
    port: int,
    columns: Columns = AUTOMATIC,
    progress: Progress = silent,
    *,
    is_sample: bool = False,
) -> Source:
    """A file's catalog as admins last left it, and the store for their changes, which the first one creates.

    A file that has been edited since gets a new store, so that the edit is served. The port keeps two
    services on one file from changing each other's catalog.
    """
    catalog = open_file(file, space, columns, progress)
    identity = ascii((str(file.resolve()), checksum(file), columns, space.id, port))
    store = Store(user_state_path("dmsg") / "stores" / hashlib.sha256(identity.encode()).hexdigest()[:16])
    first = catalog if store.active() is None else store.open(space)
    return Source(store, first, catalog.version if is_sample else None)
