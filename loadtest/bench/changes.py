"""All that is not a slate: starting, looking up, recording events, and changing the catalog or the model."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dmsg.starter import SAMPLE_CATALOG, STARTER_MODEL
from dmsg_catalog.reading import read_items
from dmsg_catalog.store.versions import Store
from loadtest import shoppers
from loadtest.bench.clients import ask_for_kits, closed_loop, seconds_in
from loadtest.bench.report import Cell, Table
from loadtest.commands import dmsg, write_catalog
from loadtest.resilience.rig import starter_space
from loadtest.server import Server, serve
from loadtest.synthetic import id_prefix

ARMS = [{"name": "model", "share": 0.5}, {"name": "search", "share": 0.5, "model": "search"}]
EVENTS = 100  # in one call
PATIENCE = 600  # seconds

log = logging.getLogger("dmsg.bench")


def calls(stores: Mapping[int, Store]) -> Table:
    log.info("timing the other calls")
    by_size = [dict(_calls(store, items)) for items, store in stores.items()]
    rows: list[list[Cell]] = [[name, *(1000 * seconds[name] for seconds in by_size)] for name in by_size[0]]
    return Table("Other calls, each made once:", ["Call", *(f"{items:,}: ms" for items in stores)], rows)


def _calls(store: Store, items: int) -> Iterator[tuple[str, float]]:
    """Each change is undone."""
    things = shoppers.bodies(forms=[shoppers.FORMS["A thing"]])
    first, started = f"{id_prefix(items)}-0", time.perf_counter()
    with TemporaryDirectory(prefix="dmsg-bench-") as events, _admin(store, "--events", events) as server:
        yield "`dmsg serve`, until it is ready", time.perf_counter() - started
        call = partial(_call, server)
        yield "The first kit", call("POST", "/slate", json={"prompt": "camera kit for travel"})
        ask_for_kits(server)
        yield "`GET /catalog`", call("GET", "/catalog")
        yield "`GET /catalog/items/{id}`", call("GET", f"/catalog/items/{first}")

        yield "`PUT /experiment`", call("PUT", "/experiment", json={"name": "trial", "arms": ARMS})
        slates = closed_loop(server, things, 0.5)
        yield "A slate in it, recorded (the median)", slates.ms(50) / 1000
        slate = server.http.post("/slate", json={"prompt": "headphones", "fill": True}).json()
        click = {"slate_id": slate["slate_id"], "item": slate["items"][0]["id"], "type": "click"}
        yield f"`POST /events`, {EVENTS} of them", call("POST", "/events", json={"events": [click] * EVENTS})
        call("DELETE", "/experiment")

        yield "`PUT /model`, with the same keys", call("PUT", "/model", json={"model": str(STARTER_MODEL)})
        call("DELETE", "/model")
        edit = {"upsert": [{"id": "new", "title": "Enamel camping mug"}]}
        yield "`PATCH /catalog/items`, one item", call("PATCH", "/catalog/items", json=edit)
        yield "A slate after it (the median)", closed_loop(server, things, 0.5).ms(50) / 1000
        yield "`POST /catalog/rollback`", call("POST", "/catalog/rollback")


def builds(items: int) -> Table:
    log.info("timing catalog builds")
    space, rows = starter_space(), list[tuple[Cell, ...]]()
    with TemporaryDirectory(prefix="dmsg-bench-") as scratch:
        file, served, store = Path(scratch, "items.csv"), Store(f"{scratch}/http"), Store(f"{scratch}/python")
        with _admin(served, "--catalog", SAMPLE_CATALOG) as server:
            for name, changed in ((f"Build {items:,} items", 0), ("Again, with 1% changed", items // 100)):
                upload = partial(
                    _call, server, "PUT", content=write_catalog(file, items, changed=changed).read_bytes()
                )
                doors: list[Callable[[], object]] = [
                    partial(upload, f"/catalog?wait={PATIENCE}&force=true"),
                    lambda: store.build(read_items(file)[0], space),
                    partial(dmsg, "catalog", "build", file, "--store", f"{scratch}/command"),
                ]
                rows.append((name, *map(seconds_in, doors)))
            rows.append(("A dry run", upload(f"/catalog?wait={PATIENCE}&dry_run=true"), None, None))
    header = ("From a CSV file", "HTTP, s", "Python, s", "`dmsg catalog`, s")
    return Table("Catalog builds, which embed every new title:", header, rows)


@contextmanager
def _admin(store: Store, *options: str | Path) -> Iterator[Server]:
    token = secrets.token_hex()
    with serve("--store", store.location, "--admin-token", token, *options) as server:
        server.http.headers["Authorization"] = f"Bearer {token}"
        yield server


def _call(server: Server, method: str, path: str, **request: Any) -> float:
    """Its seconds."""
    return seconds_in(
        lambda: server.http.request(method, path, timeout=PATIENCE, **request).raise_for_status()
    )
