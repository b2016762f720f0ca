"""Every feature of the starter model, small and large, through HTTP, Python and the command line."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from dmsg.errors import DmsgError
from dmsg.inference.request import MAX_EXCLUDE, MAX_PROMPT, MAX_SIZE, MAX_STEPS
from dmsg_catalog.reading import read_items
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.bench.report import Cell, Report, Table
from loadtest.commands import SAMPLE_CATALOG, dmsg, python, write_catalog
from loadtest.resilience.rig import ITEMS, starter_space
from loadtest.server import Server, serve

COLD_STARTS = 5
MOST_CALLS = 300  # of one kind, in Python

# Both run in a process of their own, as a user's program does.
TIME_EACH = """
import json, sys, time, dmsg
slates, seconds = dmsg.load(store=sys.argv[1]), float(sys.argv[2])
for line in sys.stdin:
    fields, prompts = json.loads(line)
    times, end = [], time.perf_counter() + seconds
    while prompts and (started := time.perf_counter()) < end:
        slates.generate(prompts.pop(), **fields)
        times.append(time.perf_counter() - started)
    print(json.dumps(times))
"""
TIME_MANY = """
import sys, time, dmsg
slates, prompts = dmsg.load(store=sys.argv[1]), sys.stdin.read().splitlines()
started = time.perf_counter()
list(slates.generate_many(prompts))
print(time.perf_counter() - started)
"""

log = logging.getLogger("dmsg.bench")


def run(seconds: float, items: int = ITEMS) -> Report:
    prompts, token = traffic.prompts(), secrets.token_hex()
    with TemporaryDirectory(prefix="dmsg-bench-") as scratch:
        folder, store = Path(scratch), Path(scratch, "store")
        with serve("--store", store, "--catalog", SAMPLE_CATALOG, "--admin-token", token) as server:
            server.http.headers["Authorization"] = f"Bearer {token}"
            builds = _builds(server, folder, (items // 20, items))
            slates = _slates(server, store, kinds(items), prompts, seconds)
            bulk = _bulk(store, prompts, (10, round(1_000 * seconds)))
        return Report(("onnxruntime", "faiss-cpu"), [slates, bulk, builds, _cold_starts(store, items)])


def kinds(items: int) -> dict[str, dict[str, Any]]:
    """Request fields, by name. `prompt`, where given, is a length in characters."""
    ids = [f"0-{number}" for number in range(items)]
    narrow = {"category": "Cameras", "price": {"max": 300}}
    controls = {
        "exclude": ids[-items // 10 :],
        "filter": {"price": {"min": 20}},
        "max_per": {"brand": 2},
    }
    return {
        "Default: 5 items, 50 steps": {},
        **{f"`size` {size}": {"size": size} for size in (1, 10, 32, MAX_SIZE)},
        **{f"`steps` {steps:,}": {"steps": steps} for steps in (10, MAX_STEPS)},
        f"A prompt of {MAX_PROMPT:,} characters": {"prompt": MAX_PROMPT},
        "`freshness` 0, `order` shuffle": {"freshness": 0.0, "order": "shuffle"},
        **{f"`exclude` {len(ids[:n]):,} ids": {"exclude": ids[:n]} for n in (100, MAX_EXCLUDE)},
        "`filter`, wide": {"filter": {"price": {"min": 5}}},
        "`filter`, narrow": {"filter": narrow},
        "`max_per` 1 a brand": {"max_per": {"brand": 1}},
        f"`max_per` 2 a category, `size` {MAX_SIZE}": {"max_per": {"category": 2}, "size": MAX_SIZE},
        "`include` 2": {"include": ids[:2]},
        f"`include` 50, `size` {MAX_SIZE}": {"include": ids[:50], "size": MAX_SIZE},
        "All four controls, `size` 32": {**controls, "include": ids[:1], "size": 32},
    }


def flags(fields: dict[str, Any]) -> Iterator[str]:
    """A request's fields as options of `dmsg generate`."""
    for name, value in fields.items():
        for each in value if isinstance(value, list) else [value]:
            text = each if isinstance(each, str) else orjson.dumps(each).decode()
            yield f"--{name.replace('_', '-')}={text}"


def _slates(
    server: Server, store: Path, named: dict[str, dict[str, Any]], prompts: Iterator[str], seconds: float
) -> Table:
    log.info("timing %d kinds of request", len(named))
    rows: list[list[Cell]] = []
    lines = []
    for name, kind in named.items():
        fields = dict(kind)
        texts = _stretched(prompts, fields.pop("prompt")) if "prompt" in fields else prompts
        lines.append(orjson.dumps([fields, list(islice(texts, MOST_CALLS))]))
        bodies = (orjson.dumps({"prompt": text, **fields}) for text in texts)
        samples = traffic.send(server.url, bodies, seconds=seconds, connections=1)
        if set(samples.statuses()) != {200}:
            raise DmsgError(f"{name}: the service answered {samples.statuses()}")
        command = partial(dmsg, "generate", next(texts), "--store", store, *flags(fields))
        rows.append([name, samples.ms(50), _seconds(command)])
    timed = python("-c", TIME_EACH, store, seconds, stdin=b"\n".join(lines)).splitlines()
    for row, line in zip(rows, timed, strict=True):
        row.insert(2, 1000 * median(orjson.loads(line)))
    items = server.http.get("/catalog").json()["items"]
    caption = f"One slate from {items:,} items. HTTP and Python are medians; the command is one whole run:"
    return Table(caption, ("Request", "HTTP, ms", "Python, ms", "`dmsg generate`, s"), rows)


def _stretched(prompts: Iterator[str], length: int) -> Iterator[str]:
    return ((f"{prompt} " * length)[:length] for prompt in prompts)


def _bulk(store: Path, prompts: Iterator[str], counts: tuple[int, ...]) -> Table:
    log.info("timing slates in bulk")
    rows = []
    for count in counts:
        text = "\n".join(islice(prompts, count)).encode()
        in_python = float(python("-c", TIME_MANY, store, stdin=text))
        arguments = ("-m", "dmsg", "generate", "--prompts", "-", "--json", "--store", store)
        rows.append((count, in_python, _seconds(partial(python, *arguments, stdin=text))))
    return Table("Many slates:", ("Prompts", "`generate_many`, s", "`dmsg generate --prompts`, s"), rows)


def _builds(server: Server, folder: Path, counts: tuple[int, int]) -> Table:
    """The service is left serving the largest catalog."""

    def call(method: str, path: str, **request: Any) -> None:
        server.http.request(method, path, timeout=600, **request).raise_for_status()

    log.info("timing catalog builds")
    space, store, file = starter_space(), Store(folder / "python"), folder / "items.csv"
    rows: list[tuple[Cell, ...]] = []
    small, large = counts
    for name, count, changed, seed in (
        (f"Build {small:,} items", small, 0, 1),
        (f"Build {large:,} items", large, 0, 0),
        ("Build them again, 1% changed", large, large // 100, 0),
    ):
        write_catalog(file, count, changed=changed, seed=seed)
        doors: list[Callable[[], object]] = [
            partial(call, "PUT", "/catalog?wait=600", content=file.read_bytes()),
            lambda: store.build(read_items(file)[0], space),
            partial(dmsg, "catalog", "build", file, "--store", folder / "command"),
        ]
        rows.append((name, *map(_seconds, doors)))
    item = {"id": "new", "title": "Enamel camping mug"}
    edit = partial(call, "PATCH", "/catalog/items", json={"upsert": [item]})
    rows.append(("Add one item", _seconds(edit), _seconds(partial(store.edit, [item], [], space)), None))
    doors = [
        partial(call, "POST", "/catalog/rollback"),
        store.rollback,
        partial(dmsg, "catalog", "rollback", "--store", folder / "command"),
    ]
    rows.append(("Roll back", *map(_seconds, doors)))
    return Table(
        "Catalog changes, from CSV files:", ("Change", "HTTP, s", "Python, s", "`dmsg catalog`, s"), rows
    )


def _cold_starts(store: Path, items: int) -> Table:
    def until_ready(*options: str | Path) -> float:
        started = time.perf_counter()
        with serve(*options):
            return time.perf_counter() - started

    log.info("timing cold starts")
    rows: list[tuple[Cell, ...]] = []
    for name, options in (("The sample", ()), (f"A store of {items:,} items", ("--store", store))):
        starts = (
            partial(until_ready, *options),
            partial(_seconds, partial(dmsg, "generate", "camera kit for travel", *options)),
        )
        rows.append((name, *(median(start() for _ in range(COLD_STARTS)) for start in starts)))
    caption = f"From a new process, with the text encoder already fetched; medians of {COLD_STARTS}:"
    return Table(caption, ("Catalog", "`dmsg serve` is ready, s", "`dmsg generate` has ended, s"), rows)


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
