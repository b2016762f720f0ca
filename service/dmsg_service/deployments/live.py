"""The deployment being served, which follows a store."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from dmsg.errors import CatalogError, StoreError
from dmsg.inference.generator import warm_up
from dmsg.inference.model import Model
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.scratch import sweep_scratch
from dmsg_catalog.space import Progress, silent
from dmsg_catalog.store.cache import cache_store
from dmsg_catalog.store.ledger import Damaged, Ledger, Lineup, Package
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments.deployment import Deployment, deploy
from dmsg_service.deployments.models import Models
from dmsg_service.deployments.source import Origin, open_store
from dmsg_service.deployments.state_folder import StateFolder
from dmsg_service.errors import ApiError
from dmsg_service.metrics import Metrics
from dmsg_service.process import priority

POLL = 0.5  # seconds between looks at the store
# Seconds between tries of something refused, which may since have been mended.
FIRST_PAUSE, MAX_PAUSE = 1.0, 60.0
TIDY_POLLS = (1, 4, 30)  # after a swap, when the old models are freed; a slow request may still hold one

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Refusal:
    version: str  # the catalog's, or a model's
    reason: str
    pause: float
    retry_at: float


class Live:
    def __init__(self, origin: Origin, metrics: Metrics, progress: Progress = silent) -> None:
        sweep_scratch()
        self.models, self._metrics = Models(origin.model, origin.device, origin.encoder), metrics
        self.dropped = origin.columns.drop  # from uploads too
        self._refusal: Refusal | None = None
        self._damage: str | None = None
        self._store_up, self._sample, self._polls_since_swap = True, False, 0
        self._switching, self._stopped = threading.Lock(), threading.Event()
        self._open(origin, progress)
        metrics.catalog_stale.set_function(lambda: self._refusal is not None)
        metrics.store_up.set_function(lambda: self._store_up)

    def start(self) -> None:
        threading.Thread(target=self._follow, name="store-follower", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if self._folder:
            self._folder.release()

    def faults(self) -> list[str]:
        """Why this replica should get no requests."""
        return [self._damage] if self._damage else []

    def info(self) -> dict[str, Any]:
        refusal = self._refusal
        return {
            **self.current.catalog.info(),
            "sample": self._sample,
            "refused": refusal and {"version": refusal.version, "reason": refusal.reason},
            "store_up": self._store_up,
        }

    def location(self) -> str:
        """Of a store from which another process can open the catalog being served."""
        return (self.store if self.stored else cache_store()).location

    def tidy_soon(self) -> None:
        """Have the models that are no longer served freed."""
        self._polls_since_swap = 0

    def check_running(self, *_: object) -> None:
        """As a Progress, it ends long work at a shutdown."""
        if self._stopped.is_set():
            raise ApiError(503, "shutting_down", "the service stopped before the change was made")

    def writable_store(self) -> Store:
        """The store, holding what is being served. Writing to one that has vanished would lose the change."""
        self.check_running()
        if self._folder:
            with self._switching:
                if not self._folder.claim(create=True):
                    message = "another running service keeps this file's changes: use that one, or --store"
                    raise ApiError(409, "store_in_use", message)
        self._read()
        return self.store

    def change(self, write: Callable[[Store], object]) -> dict[str, Any]:
        """Write to the store. Returns once this replica serves the result, or something newer still."""
        write(self.writable_store())
        with self._switching:
            ledger = self._read()
            self._catch_up(ledger)
            if self._refusal and self._refusal.version == ledger.active:
                raise ApiError(503, "version_refused", self._refusal.reason)
            return self.info()

    def _open(self, origin: Origin, progress: Progress) -> None:
        at_start = cache(self.models.at_start)  # holds the model until it is served, if it is
        self._folder = unstored = None
        if origin.store:
            self.store = open_store(origin.store, origin, lambda: at_start().space, progress)
        else:
            self._folder = StateFolder(origin, at_start().space, progress)
            self._folder.claim()
            self.store, unstored = self._folder.store, self._folder.unstored
        self._seen = ledger = self.store.ledger()
        self.stored = unstored is None  # False while a file is served that nobody has changed
        if self._folder and unstored is not None:
            self._serve(deploy(Lineup(), lambda _: (at_start(), unstored)), self._folder.sample)
        else:
            try:
                self._switch(ledger, Lineup(), set(), progress)
            except Damaged as error:  # the operator may never have seen a state folder's name
                raise Damaged(f"in the store {self.store.location}, {error}") from None
        if origin.model and (chosen := self.current.lineup.model):
            message = "serving the model that PUT /model chose, not --model; DELETE /model undoes that"
            log.warning(message, extra={"fields": {"model": chosen.part.version}})

    def _follow(self) -> None:
        priority.step_back(priority.BACKGROUND)
        self.info()  # the first call reads every attribute
        while not self._stopped.wait(POLL):
            with self._switching:
                self._look()
                self._polls_since_swap += 1
                if self._polls_since_swap in TIDY_POLLS:
                    self.models.free_all_but({model for model, _ in self.current.pairs()})

    def _look(self) -> None:
        self._check_keys()
        try:
            if self._folder and (self._stopped.is_set() or not self._folder.claim()):
                return
            ledger, refusal = self._read(), self._refusal
            due = time.monotonic() > refusal.retry_at if refusal else self._damage
            if due or ledger.stamps != self._seen.stamps or not self._store_up:
                self._catch_up(ledger)
        except Exception as error:  # whatever is wrong with the store, serve on and look again
            if self._store_up:
                log.warning("cannot read the catalog store", extra={"fields": {"cause": str(error)}})
            self._store_up = False

    def _check_keys(self) -> None:
        """A large catalog reads its keys from disk at each request, so a file that is cut fails them."""
        try:
            for _, catalog in self.current.pairs():
                catalog.keys(np.array([len(catalog.segments[0]) - 1]))
        except (CatalogError, OSError) as error:
            if not self._damage:
                log.error("the catalog being served is damaged", extra={"fields": {"cause": str(error)}})
            self._damage = "the catalog being served is damaged: build it again"
        else:
            self._damage = None

    def _read(self) -> Ledger:
        ledger = self.store.ledger()
        if ledger.active is None:
            raise StoreError(f"the store {self.store.location} has gone, or been emptied")
        self.stored = True
        return ledger

    def _catch_up(self, ledger: Ledger) -> None:
        try:
            self._switch(ledger, self.current.lineup, self.current.pairs(), self.check_running)
        except Exception as error:
            if _is_outage(error):
                raise
            self._refuse(str(ledger.active), error)
        self._seen = ledger
        self._check_keys()
        if not self._store_up:
            log.info("the catalog store is back")
        self._store_up = True

    def _switch(
        self, ledger: Ledger, fallback: Lineup, warm: set[tuple[Model, Catalog]], progress: Progress
    ) -> None:
        """If the store's models do not load here, the catalog is still followed, with those of `fallback`."""
        active = ledger.find()
        sample = active.sample and not active.edits

        def pair(package: Package | None) -> tuple[Model, Catalog]:
            model = self.models.get(self.store, package)
            opened = self.store.open(model.space, active.version, progress)
            catalog = next((known for _, known in warm if _same(known, opened)), opened)
            if (model, catalog) not in warm:
                catalog.warm()
                warm_up(model, catalog)
                catalog.info()
                warm.add((model, catalog))
            return model, catalog

        try:
            self._serve(deploy(ledger.lineup, pair), sample)
            self._refusal = None
        except Exception as error:
            new = [package for package in ledger.lineup.packages if package not in fallback.packages]
            if ledger.lineup == fallback or _is_outage(error):
                raise
            self._serve(deploy(fallback, pair), sample)
            self._refuse(new[0].part.version if new else "--model", error)

    def _refuse(self, version: str, error: Exception) -> None:
        if self._refusal and self._refusal.version == version:
            pause = min(2 * self._refusal.pause, MAX_PAUSE)
        else:
            pause = FIRST_PAUSE
            self._metrics.swaps.labels("refused").inc()
            fields = {"version": version, "cause": str(error), "serving": self.current.catalog.version}
            log.error("refused a version", exc_info=not isinstance(error, Damaged), extra={"fields": fields})
        # Any other error may name the server's paths.
        reason = (
            str(error) if isinstance(error, Damaged) else f"{version} did not load; the log has the cause"
        )
        self._refusal = Refusal(version, reason, pause, time.monotonic() + pause)

    def _serve(self, new: Deployment, sample: bool) -> None:
        old: Deployment | None = getattr(self, "current", None)  # none at the start
        self._sample = sample
        if old and (old.lineup, old.pairs()) == (new.lineup, new.pairs()):
            return
        self.current = new
        self.tidy_soon()
        model, catalog = new.model, new.catalog
        if old and old.catalog.version != catalog.version:
            self._metrics.swaps.labels("ok").inc()
            log.info(
                "swapped the catalog", extra={"fields": {"catalog": catalog.version, "items": len(catalog)}}
            )
        if old and old.lineup != new.lineup:
            log.info(
                "swapped models", extra={"fields": {"model": model.version, "experiment": new.experiment}}
            )


def _same(one: Catalog, other: Catalog) -> bool:
    """The store gives the very same segments for as long as their files do not change."""
    return (one.version, one.segments) == (other.version, other.segments)


def _is_outage(error: Exception) -> bool:
    return isinstance(error, StoreError | ApiError) and not isinstance(error, Damaged)
