"""The models that a service has loaded. Each is loaded once, and freed when nothing serves it."""

import gc
from pathlib import Path
from weakref import WeakValueDictionary

from dmsg.api import open_model
from dmsg.inference.model import Model
from dmsg.starter import STARTER_MODEL
from dmsg_catalog.store.ledger import Package
from dmsg_catalog.store.versions import Store
from dmsg_service.process import memory

AT_START = "at start"  # stands for the version of the model that --model names


class Models:
    def __init__(self, at_start: str | None, device: str, encoder: Path | None) -> None:
        self._at_start, self._device, self.encoder = at_start or str(STARTER_MODEL), device, encoder
        self._loaded: WeakValueDictionary[str, Model] = WeakValueDictionary()

    def at_start(self) -> Model:
        return self._get(AT_START, self._at_start)

    def get(self, store: Store, package: Package | None) -> Model:
        """None stands for the model that the service was started with."""
        return self._get(package.part.version if package else AT_START, self.address(store, package))

    def address(self, store: Store, package: Package | None) -> str:
        return store.address(package) if package else self._at_start

    def load(self, folder: Path) -> Model:
        """A package that no store holds yet."""
        model = open_model(folder, device=self._device, encoder=self.encoder)
        return self._loaded.setdefault(model.version, model)

    def free_all_but(self, serving: set[Model]) -> None:
        """A model refers to itself, so only a collection frees it, and that skips frozen objects."""
        if set(self._loaded.values()) - serving:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
        memory.trim()

    def _get(self, version: str, address: str) -> Model:
        model = self._loaded.get(version)
        if model is None:
            model = self._loaded[version] = open_model(address, device=self._device, encoder=self.encoder)
        return model
