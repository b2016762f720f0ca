"""A helper. It takes orders on the socket that is its standard input, and ends when the service has gone."""

import gc
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import orjson

from dmsg.errors import ModelError
from dmsg.inference.generator import generate, warm_up
from dmsg.inference.model import Model, load_model
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.store.versions import Store
from dmsg_service.helpers.messages import Errand, Pair, Versions, read_order, write_slates
from dmsg_service.process import memory, priority

Loaded = dict[Versions, tuple[Model, Catalog]]

store_at = cache(Store)


def serve(service: socket.socket) -> None:
    loaded: Loaded = {}
    loader = ThreadPoolExecutor(1, "loader", priority.step_back, (priority.SPARE_TIME,))
    for order in map(read_order, service.makefile("rb")):
        if isinstance(order, Errand):
            reply = run(loaded, order)
        else:
            failure = loader.submit(switch, loaded, order).exception()
            reply = orjson.dumps(failure and f"{type(failure).__name__}: {failure}")
        service.sendall(reply + b"\n")


def run(loaded: Loaded, errand: Errand) -> bytes:
    return write_slates(generate(*loaded[errand.versions], errand.requests, search_only=errand.search_only))


def switch(loaded: Loaded, pairs: list[Pair]) -> None:
    """The old pairs go last, since an edited catalog shares most of its memory with the one before."""
    for pair in pairs:
        if pair.versions not in loaded:
            loaded[pair.versions] = _load(loaded, pair)
    old_models = {version for version, _ in loaded} - {pair.model for pair in pairs}
    for versions in loaded.keys() - {pair.versions for pair in pairs}:
        del loaded[versions]
    if old_models:
        memory.collect()
    gc.freeze()
    memory.trim()


def _load(loaded: Loaded, pair: Pair) -> tuple[Model, Catalog]:
    model = next((model for model, _ in loaded.values() if model.version == pair.model), None)
    if model is None:
        model = load_model(pair.package, device="cpu", encoder=Path(pair.encoder) if pair.encoder else None)
    if model.version != pair.model:
        raise ModelError(f"{pair.package} no longer holds the model that is being served")
    catalog = store_at(pair.store).open(model.space, pair.catalog)
    catalog.warm()
    warm_up(model, catalog)
    return model, catalog


if __name__ == "__main__":
    memory.configure()
    serve(socket.socket(fileno=sys.stdin.fileno()))
