"""The Python API."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from catalog.cache import open_file
from catalog.catalog import Catalog
from catalog.errors import CatalogError
from catalog.space import Progress
from catalog.store import Store
from dmsg.starter import SAMPLE_CATALOG, STARTER_MODEL
from inference.generator import generate
from inference.manifest import Precision
from inference.model import Model, load_model
from inference.request import Slate, SlateRequest, request_error


@dataclass(frozen=True)
class DMSG:
    """A model and a catalog. Safe to use from many threads."""

    model: Model
    catalog: Catalog

    def generate(self, prompt: str, **fields: Any) -> Slate:
        """One slate. The fields are those of POST /slate; a wrong one raises RequestError."""
        return _slate(generate(self.model, self.catalog, [_request({"prompt": prompt, **fields})])[0])

    def generate_many(self, requests: Iterable[str | Mapping[str, Any]], **fields: Any) -> Iterator[Slate]:
        """A slate for each prompt, or mapping of fields, in order: in batches, and on every core."""
        model = self.model
        checked = (_request({**fields, **({"prompt": r} if isinstance(r, str) else r)}) for r in requests)
        running: deque[Future[list[Slate | Exception]]] = deque()
        with ThreadPoolExecutor(model.samplers, "dmsg-bulk") as threads:
            while (batch := list(islice(checked, model.max_batch))) or running:
                if batch:
                    running.append(threads.submit(generate, model, self.catalog, batch))
                if not batch or len(running) > 2 * model.samplers:
                    yield from map(_slate, running.popleft().result())


def load(
    model: str | Path | None = None,
    catalog: str | Path | None = None,
    *,
    store: str | Path | None = None,
    device: str = "auto",
    encoder: str | Path | None = None,
    progress: Progress | None = None,
) -> DMSG:
    """A model package (default: the starter) with a catalog file or a store (default: the sample catalog)."""
    if catalog is not None and store is not None:
        raise CatalogError("name a catalog file or a store, not both")
    loaded = open_model(model, device=device, encoder=encoder)
    if store is not None:
        return DMSG(loaded, Store(store).open(loaded.space))
    return DMSG(loaded, open_file(catalog or SAMPLE_CATALOG, loaded.space, progress=progress))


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


def _slate(result: Slate | Exception) -> Slate:
    if isinstance(result, Exception):
        raise result
    return result
