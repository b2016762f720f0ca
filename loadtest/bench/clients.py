"""Clients that wait for each answer, and that stop the benchmark if one is not a slate."""

import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice

import orjson

from dmsg.errors import DmsgError
from dmsg.inference.runtime.cores import usable_cores
from loadtest import shoppers, traffic
from loadtest.server import Server

WARM_UP = 0.2  # as a share of the time that is measured
FIRST_KITS, KITS_SEED = 1_000, 99


def closed_loop(
    server: Server,
    requests: Iterator[bytes],
    seconds: float,
    clients: int = 1,
    replies: list[bytes] | None = None,
) -> traffic.Samples:
    """The replies' bodies are added to `replies`."""
    keep = None if replies is None else lambda _, body: replies.append(body)
    traffic.send(server.url, requests, seconds=WARM_UP * seconds, connections=clients)
    samples = traffic.send(server.url, requests, seconds=seconds, connections=clients, on_reply=keep)
    if set(samples.statuses()) != {200}:
        raise DmsgError(f"a server answered {samples.statuses()}. It printed:\n{server.log()}")
    return samples


def first_kits() -> list[str]:
    """The model searches the catalog once for each kind of thing, so the first kits are slow."""
    return list(islice(shoppers.prompts(KITS_SEED, [shoppers.FORMS["A kit"]]), FIRST_KITS))


def ask_for_kits(server: Server) -> None:
    server.wait_for_helpers()
    kits, asked = (orjson.dumps({"prompt": prompt}) for prompt in cycle(first_kits())), 0
    while asked < FIRST_KITS:
        asked += len(closed_loop(server, kits, 0.5, 2 * usable_cores()))


def seconds_in(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
