"""Clients that wait for each answer, and that stop the benchmark if one is not a slate."""

import time
from collections.abc import Callable, Iterator

from dmsg.errors import DmsgError
from loadtest import traffic
from loadtest.server import Server

WARM_UP = 0.2  # as a share of the time that is measured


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


def seconds_in(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
