"""The models that a service has loaded. Each is loaded once, and freed when nothing serves it."""

from pathlib import Path
from weakref import WeakValueDictionary

from dmsg.inference.model import Model, load_model
from dmsg.inference.package.download import local_copy
from dmsg.inference.package.manifest import read_manifest
from dmsg.starter import STARTER_MODEL
from dmsg_catalog.store.ledger import Package
from dmsg_catalog.store.versions import Store
from dmsg_service.process import memory


class Models:
    def __init__(self, at_start: str | None, device: str, encoder: Path | None) -> None:
        self._at_start, self._device, self.encoder = at_start or str(STARTER_MODEL), device, encoder
        self._start_version = ""
        self._loaded: WeakValueDictionary[str, Model] = WeakValueDictionary()  # by version

    def at_start(self) -> Model:
        """The model that --model names."""
        model = self._loaded.get(self._start_version) or self.load(local_copy(self._at_start))
        self._start_version = model.version
        return model

    def get(self, store: Store, package: Package | None) -> Model:
        """None stands for the model that the service was started with."""
        if package is None:
            return self.at_start()
        return self._loaded.get(package.part.version) or self.load(local_copy(store.address(package)))

    def address(self, store: Store, package: Package | None) -> str:
        return store.address(package) if package else self._at_start

    def load(self, folder: Path) -> Model:
        """The package's files are verified even if its version is loaded already."""
        model = self._loaded.get(read_manifest(folder).version)
        if model is None:
            model = load_model(folder, device=self._device, encoder=self.encoder)
        return self._loaded.setdefault(model.version, model)

    def free_all_but(self, serving: set[Model]) -> None:
        if set(self._loaded.values()) - serving:
            memory.collect()
        memory.trim()
