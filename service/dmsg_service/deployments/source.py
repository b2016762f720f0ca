"""Where a service's catalog comes from, and where changes to it go."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dmsg.errors import CatalogError
from dmsg_catalog.reading import AUTOMATIC, Columns
from dmsg_catalog.replacing import is_sample
from dmsg_catalog.space import ItemSpace, Progress
from dmsg_catalog.store.cache import open_file
from dmsg_catalog.store.versions import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    """What `dmsg serve` was told to serve."""

    model: str | None = None
    device: str = "auto"
    encoder: Path | None = None
    catalog: Path | None = None
    store: str | None = None
    columns: Columns = AUTOMATIC
    port: int = 0  # only to choose among the state folders of release 0.1


def open_store(location: str, origin: Origin, space: Callable[[], ItemSpace], progress: Progress) -> Store:
    """A store with an active version. An empty one is first given the catalog file."""
    store, file = Store(location), origin.catalog
    if store.active() is None:
        if file is None:
            raise CatalogError(
                f"the store {store.location} has no active catalog: run `dmsg catalog build FILE --store "
                f"{store.location}`, or add --catalog FILE to start it from that file"
            )
        store.seed(open_file(file, space(), origin.columns, progress), space(), sample=is_sample(file))
    elif file is not None:
        _refuse_to_publish(store, origin.columns.drop)
        message = "the store has a catalog already, so --catalog and any column options are not used"
        log.log(logging.INFO if origin.columns == AUTOMATIC else logging.WARNING, message)
    return store


def _refuse_to_publish(store: Store, dropped: tuple[str, ...]) -> None:
    if not dropped:
        return
    active = store.without_keys(store.ledger().find())
    if name := next(filter(active.attribute, dropped), None):
        raise CatalogError(
            f"--drop-column {name!r} applies only to an empty store, and {store.location} publishes that "
            f"column: run `dmsg catalog build FILE --store {store.location} --drop-column ...` first"
        )
