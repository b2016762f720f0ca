"""The Python API."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dmsg.errors import CatalogError
from dmsg.inference.generator import generate_all, generate_one
from dmsg.inference.model import Model, load_model
from dmsg.inference.package.manifest import Precision
from dmsg.inference.request import Slate, SlateRequest, request_error
from dmsg.starter import SAMPLE_CATALOG, STARTER_MODEL
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.reading import AUTOMATIC, Columns
from dmsg_catalog.space import Progress
from dmsg_catalog.store.cache import open_file
from dmsg_catalog.store.versions import Store


@dataclass(frozen=True)
class DMSG:
    """A model and a catalog. Safe to use from many threads."""

    model: Model
    catalog: Catalog

    def generate(self, prompt: str = "", **fields: Any) -> Slate:
        """One slate. The fields are those of POST /slate; a wrong one raises RequestError."""
        return generate_one(self.model, self.catalog, _request({"prompt": prompt, **fields}))

    def generate_many(self, requests: Iterable[str | Mapping[str, Any]], **fields: Any) -> Iterator[Slate]:
        """A slate for each prompt, or mapping of fields, in order: in batches, and on every core."""
        checked = (_request({**fields, **({"prompt": r} if isinstance(r, str) else r)}) for r in requests)
        return generate_all(self.model, self.catalog, checked)


def load(
    model: str | Path | None = None,
    catalog: str | Path | None = None,
    *,
    store: str | Path | None = None,
    columns: Columns = AUTOMATIC,
    device: str = "auto",
    encoder: str | Path | None = None,
    progress: Progress | None = None,
) -> DMSG:
    """A model package (default: the starter) with a catalog file or a store (default: the sample catalog)."""
    if catalog is not None and store is not None:
        raise CatalogError("name a catalog file or a store, not both")
    if catalog is None and columns != AUTOMATIC:
        raise CatalogError("column options apply to a catalog file, and none is named")
    if store is not None:
        versions = Store(store)
        loaded = open_model(model or versions.model(), device=device, encoder=encoder)
        return DMSG(loaded, versions.open(loaded.space, progress=progress))
    loaded = open_model(model, device=device, encoder=encoder)
    return DMSG(loaded, open_file(catalog or SAMPLE_CATALOG, loaded.space, columns, progress))


def open_model(
    model: str | Path | None,
    *,
    device: str = "auto",
    encoder: str | Path | None = None,
    precision: Precision | None = None,
) -> Model:
    folder = None if encoder is None else Path(encoder).expanduser()
    return load_model(model or STARTER_MODEL, device=device, encoder=folder, precision=precision)


def _request(fields: Mapping[str, Any]) -> SlateRequest:
    try:
        return SlateRequest.model_validate(fields)
    except ValidationError as error:
        raise request_error(error) from None
