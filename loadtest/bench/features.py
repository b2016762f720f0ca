"""Every kind of request, on catalogs of several sizes, through HTTP, Python and the command line."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, repeat
from statistics import mean, median
from typing import Any

import orjson

from dmsg.inference.request import MAX_CONTEXT, MAX_EXCLUDE, MAX_PROMPT, MAX_SIZE, MAX_STEPS
from dmsg_catalog.store.versions import Store
from loadtest import shoppers
from loadtest.bench import changes
from loadtest.bench.catalogs import kept_store
from loadtest.bench.clients import ask_for_kits, closed_loop, first_kits, seconds_in
from loadtest.bench.report import Cell, Report, Table
from loadtest.commands import dmsg, python
from loadtest.server import serve
from loadtest.synthetic import id_prefix, invented

MOST_CALLS = 300  # of one kind, in Python
BULK = 2_000  # prompts, for each second that a kind of request is timed

# Both run in a process of their own, as a user's program does.
TIME_EACH = """
import json, sys, time, dmsg
slates, seconds = dmsg.load(store=sys.argv[1]), float(sys.argv[2])
list(slates.generate_many(json.loads(next(sys.stdin))))
for line in sys.stdin:
    requests, times = json.loads(line), []
    slates.generate(**requests.pop())
    end = time.perf_counter() + seconds
    while requests and (started := time.perf_counter()) < end:
        slates.generate(**requests.pop())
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


@dataclass(frozen=True)
class Kind:
    fields: dict[str, Any] = field(default_factory=dict)
    form: str = shoppers.FORMS["A thing"]

    def requests(self, seed: int) -> Iterator[dict[str, Any]]:
        prompts = shoppers.prompts(seed, [self.form]) if self.form else repeat("")
        return ({"prompt": prompt[:MAX_PROMPT], **self.fields} for prompt in prompts)


def kinds(items: int) -> dict[str, Kind]:
    ids = [f"{id_prefix(items)}-{number}" for number in range(min(MAX_EXCLUDE, items // 2))]
    narrow = {"category": "Headphones", "brand": {"not": [invented(0)]}, "price": {"max": 50}}
    controls = {"filter": {"price": {"min": 0.1}}, "max_per": {"brand": 2}, "budget": 2_000}
    controls |= {"exclude": ids[-100:], "include": ids[:1], "context": ids[1:4], "size": 32}
    return {
        **{name: Kind(form=form) for name, form in shoppers.FORMS.items()},
        f"A prompt of {MAX_PROMPT:,} characters": Kind(form=f"{Kind.form} " * (MAX_PROMPT // 10)),
        "`context` 3, and no prompt": Kind({"context": ids[:3]}, form=""),
        f"`context` {MAX_CONTEXT}": Kind({"context": ids[:MAX_CONTEXT]}),
        "`include` 2": Kind({"include": ids[:2]}),
        f"`exclude` half the ids, up to {MAX_EXCLUDE:,}": Kind({"exclude": ids}),
        "`filter`, wide": Kind({"filter": {"price": {"min": 5}}}),
        "`filter`, narrow": Kind({"filter": narrow, "fill": True}),
        "`max_per` 1 a brand": Kind({"max_per": {"brand": 1}}),
        "`budget`, for a kit": Kind({"budget": 100}, shoppers.FORMS["A kit"]),
        "`literal`, `fields`, `user`": Kind({"literal": True, "fields": ["price"], "user": "someone"}),
        "`freshness` 0, `order` shuffle": Kind({"freshness": 0.0, "order": "shuffle"}),
        f"`steps` {MAX_STEPS:,}": Kind({"steps": MAX_STEPS}),
        **{f"`size` {size}, `fill`": Kind({"size": size, "fill": True}) for size in (32, MAX_SIZE)},
        "Six controls, `size` 32, `fill`": Kind({**controls, "fill": True}),
    }


def run(seconds: float, sizes: Sequence[int], built: int) -> Report:
    stores = {items: kept_store(items) for items in sizes}
    by_size = [_slates(store, items, seconds) for items, store in stores.items()]
    rows = [[name, *(cell for cells in by_size for cell in cells[name])] for name in by_size[0]]
    doors = ("HTTP, ms", "Python, ms", "Command, s", "Items")
    header = [door if at else f"{items:,}: {door}" for items in sizes for at, door in enumerate(doors)]
    caption = "One slate, by the catalog's size. HTTP and Python are medians; the command is one whole run:"
    bulk = [[items, *_bulk(store, round(BULK * seconds))] for items, store in stores.items()]
    tables = [
        Table(caption, ["Request", *header], rows),
        Table("Slates a second, in bulk:", ("Catalog", "`generate_many`", "`dmsg generate --prompts`"), bulk),
        changes.calls(stores),
        changes.builds(built),
    ]
    return Report(("onnxruntime", "faiss-cpu"), tables)


def flags(fields: dict[str, Any]) -> Iterator[str]:
    """A request's fields as arguments of `dmsg generate`."""
    for name, value in fields.items():
        option = f"--{name.replace('_', '-')}"
        if name == "prompt":
            yield value
        elif value is True:
            yield option
        else:
            for each in value if isinstance(value, list) else [value]:
                yield f"{option}={each if isinstance(each, str) else orjson.dumps(each).decode()}"


def _slates(store: Store, items: int, seconds: float) -> dict[str, list[Cell]]:
    named = kinds(items)
    log.info("timing %d kinds of request on %s items", len(named), f"{items:,}")
    by_http, lengths, lines = [], [], [orjson.dumps(first_kits())]
    with serve("--store", store.location) as server:
        ask_for_kits(server)
        for seed, kind in enumerate(named.values()):
            replies: list[bytes] = []
            bodies = map(orjson.dumps, kind.requests(seed))
            by_http.append(closed_loop(server, bodies, seconds, replies=replies).ms(50))
            lengths.append(f"{mean(len(orjson.loads(reply)['items']) for reply in replies):.1f}")
            lines.append(orjson.dumps(list(islice(kind.requests(seed), MOST_CALLS))))
    timed = python("-c", TIME_EACH, store.location, seconds, stdin=b"\n".join(lines)).splitlines()
    in_python = [1000 * median(orjson.loads(line)) for line in timed]
    generate = partial(dmsg, "generate", "--store", store.location)
    commands = [seconds_in(partial(generate, *flags(next(kind.requests(0))))) for kind in named.values()]
    return {name: cells for name, *cells in zip(named, by_http, in_python, commands, lengths, strict=True)}


def _bulk(store: Store, count: int) -> tuple[float, float]:
    text = "\n".join(islice(shoppers.prompts(), count)).encode()
    arguments = ("-m", "dmsg", "generate", "--prompts", "-", "--json", "--store", store.location)
    in_python = float(python("-c", TIME_MANY, store.location, stdin=text))
    return count / in_python, count / seconds_in(partial(python, *arguments, stdin=text))
