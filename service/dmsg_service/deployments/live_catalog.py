"""The catalog version being served, which follows a store's pointer."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dmsg.errors import DmsgError, StoreError
from dmsg.inference.generator import warm_up
from dmsg.inference.model import Model
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments.source import Source
from dmsg_service.errors import ApiError
from dmsg_service.metrics import Metrics
from dmsg_service.process import memory, priority

POLL = 0.5  # seconds between looks at the store's pointer
MAX_PAUSE = 60.0  # seconds between tries of a refused version, which may since have been mended

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RefusedVersion:
    version: str
    reason: str
    pause: float
    retry_at: float


class LiveCatalog:
    """`current` is swapped whole, and an old version is freed when the last batch that read it ends."""

    def __init__(self, model: Model, source: Source, metrics: Metrics) -> None:
        self._model, self._sample, self._metrics = model, source.sample, metrics
        self.store = source.store
        self.stored = self.store.active() is not None  # False while a file is served that nobody has changed
        self._refusal: RefusedVersion | None = None
        self._store_up = True
        self._switching = threading.Lock()
        self._stopped = threading.Event()
        self._serve(source.first)
        metrics.catalog_stale.set_function(lambda: self._refusal is not None)
        metrics.store_up.set_function(lambda: self._store_up)

    def start(self) -> None:
        threading.Thread(target=self._follow, name="catalog-follower", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def info(self) -> dict[str, Any]:
        catalog, refusal = self.current, self._refusal
        return {
            **catalog.info(),
            "sample": catalog.version == self._sample,
            "refused": refusal and {"version": refusal.version, "reason": refusal.reason},
            "store_up": self._store_up,
        }

    def writable_store(self) -> Store:
        """The store, holding what is being served. Writing to one that has vanished would lose the change."""
        with self._switching:
            if self._active() is None:
                self.store.seed(self.current, self._model.space)
                log.info("keeping catalog changes", extra={"fields": {"store": self.store.location}})
        return self.store

    def change(self, write: Callable[[Store], object]) -> dict[str, Any]:
        """Write to the store. Returns once this replica serves the result, or something newer still."""
        write(self.writable_store())
        with self._switching:
            self._catch_up(patient=False)
            if self._refusal:
                raise ApiError(409, "version_refused", self._refusal.reason)
            return self.info()

    def _follow(self) -> None:
        priority.step_back(priority.BACKGROUND)
        self.current.info()
        memory.trim()
        while not self._stopped.wait(POLL):
            try:
                with self._switching:
                    self._catch_up(patient=True)
            except Exception as error:  # whatever is wrong with the store, serve on and look again
                if self._store_up:
                    log.warning("cannot read the catalog store", extra={"fields": {"cause": str(error)}})
                self._store_up = False

    def _active(self) -> str | None:
        active = self.store.active()
        if active is None and self.stored:
            raise StoreError(f"the store {self.store.location} has gone, or been emptied")
        self.stored = active is not None
        return active

    def _catch_up(self, *, patient: bool) -> None:
        active, refusal = self._active(), self._refusal
        if active is None or active == self.current.version:
            self._refusal = None
        elif not (patient and refusal and refusal.version == active and time.monotonic() < refusal.retry_at):
            self._switch(active)
        if not self._store_up:
            log.info("the catalog store is back")
        self._store_up = True

    def _switch(self, version: str) -> None:
        try:
            catalog = self.store.open(self._model.space, version)
            warm_up(self._model, catalog)
            catalog.info()  # the first call reads every attribute
        except StoreError:
            raise
        except Exception as error:
            self._refuse(version, error)
        else:
            self._serve(catalog)
            self._refusal = None
            self._metrics.swaps.labels("ok").inc()
            log.info("swapped the catalog", extra={"fields": {"catalog": version, "items": len(catalog)}})
        memory.trim()

    def _refuse(self, version: str, error: Exception) -> None:
        foreseen = isinstance(error, DmsgError)
        reason = (
            str(error) if foreseen else f"catalog version {version} failed to load; the log has the cause"
        )
        if self._refusal and self._refusal.version == version:
            pause = min(2 * self._refusal.pause, MAX_PAUSE)
        else:
            pause = 1.0
            self._metrics.swaps.labels("refused").inc()
            fields = {"catalog": version, "cause": reason, "serving": self.current.version}
            log.error("refused a catalog version", exc_info=not foreseen, extra={"fields": fields})
        self._refusal = RefusedVersion(version, reason, pause, time.monotonic() + pause)

    def _serve(self, catalog: Catalog) -> None:
        self.current = catalog
        self._metrics.catalog.info({"version": catalog.version})
        self._metrics.catalog_items.set(len(catalog))
