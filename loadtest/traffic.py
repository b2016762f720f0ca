"""A load generator cheap enough to share the server's cores, which keeps every sample.

With a rate it is open-loop: requests arrive on a Poisson schedule whatever the server does, and each is timed
from its scheduled moment, so a stall shows in every request that it delays. It drives sockets directly,
because an event loop would cost more than a refusal costs the server, and rounds its timers to milliseconds.
"""

import random
import select
import selectors
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any
from urllib.parse import urlsplit

import httptools
import numpy as np
import orjson
from numpy.typing import NDArray

FAILED = 0  # the status of a request that got no whole reply

QUALITIES = (
    "warm light cheap quiet classic wireless waterproof healthy spicy compact elegant sturdy bright soft"
)
THINGS = "camera jacket snacks headphones boots coffee laptop dress tea speakers pasta backpack cables sweets"
KINDS = "kit set bundle essentials basics gifts ideas gear picks"
OCCASIONS = "travel hiking work school winter summer camping running cooking gaming weddings picnics parties"
PEOPLE = "students kids parents beginners teachers cyclists friends couples grandparents artists commuters"


def prompts(seed: int = 0) -> Iterator[str]:
    """Prompts in random order, none repeated within 250,000, so that they miss the prompt cache."""
    parts = [words.split() for words in (QUALITIES, THINGS, KINDS, OCCASIONS, PEOPLE)]
    shape = [len(part) for part in parts]
    order = np.random.default_rng(seed).permutation(int(np.prod(shape)))
    while True:
        for number in order:
            words = []
            rest = int(number)
            for part in parts:
                rest, index = divmod(rest, len(part))
                words.append(part[index])
            yield "{} {} {} for {} with {}".format(*words)


def bodies(seed: int = 0, **fields: Any) -> Iterator[bytes]:
    """Slate requests with varied prompts and these fields."""
    return (orjson.dumps({"prompt": prompt, **fields}) for prompt in prompts(seed))


@dataclass(frozen=True)
class Samples:
    scheduled: NDArray[np.float64]  # on the time.perf_counter clock
    latency: NDArray[np.float64]  # seconds from then to the reply's last byte
    status: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.status)

    def within(self, *spans: tuple[float, float]) -> Samples:
        """Those scheduled in any of these (start, end) spans."""
        kept = np.any([(self.scheduled >= start) & (self.scheduled < end) for start, end in spans], axis=0)
        return Samples(self.scheduled[kept], self.latency[kept], self.status[kept])

    def statuses(self) -> dict[int, int]:
        return dict(sorted(Counter(self.status.tolist()).items()))

    def ms(self, percentile: float) -> float:
        """A percentile of the latency of the answered (200) requests; NaN if there were none."""
        answered = self.latency[self.status == 200]
        return float(np.percentile(answered, percentile)) * 1000 if len(answered) else float("nan")

    def goodput(self) -> float:
        """Answered requests a second, from the first request to the last reply."""
        return float(
            (self.status == 200).sum() / ((self.scheduled + self.latency).max() - self.scheduled.min())
        )


def joined(parts: Sequence[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))


class _Connection:
    """One keep-alive connection. The `on_` methods are the parser's callbacks."""

    def __init__(self, address: tuple[str | None, int | None]) -> None:
        self.socket = socket.create_connection(address)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.parser = httptools.HttpResponseParser(self)
        self.scheduled: float | None = None  # of the request in flight
        self.body = b""
        self.status = FAILED
        self.reusable = False

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.status, self.reusable = self.parser.get_status_code(), self.parser.should_keep_alive()

    def ask(self, request: bytes, scheduled: float) -> None:
        self.scheduled, self.body, self.status, self.reusable = scheduled, b"", FAILED, False
        self.socket.sendall(request)

    def read(self) -> bool:
        """Take what has arrived. True once the reply is whole, or the connection is lost."""
        try:
            data = self.socket.recv(65536)
            self.parser.feed_data(data)
        except OSError, httptools.HttpParserError:
            data = b""
        self.reusable &= bool(data)
        return not data or self.status != FAILED


class _Pool:
    """Connections to one URL, and the samples that they have produced."""

    def __init__(self, url: str, on_reply: Callable[[int, bytes], None] | None) -> None:
        target = urlsplit(url)
        self.address = (target.hostname, target.port)
        self.head = (
            f"POST {target.path or '/slate'} HTTP/1.1\r\nHost: {target.netloc}\r\n"
            "Content-Type: application/json\r\nContent-Length: "
        ).encode()
        self.on_reply = on_reply
        self.selector = selectors.DefaultSelector()
        self.idle: list[_Connection] = []
        self.in_flight = 0
        self.samples: list[tuple[float, float, int]] = []

    def post(self, body: bytes, scheduled: float) -> None:
        try:
            if self.idle:
                connection = self.idle.pop()
            else:
                connection = _Connection(self.address)
                self.selector.register(connection.socket, selectors.EVENT_READ, connection)
        except OSError:
            self.samples.append((scheduled, time.perf_counter() - scheduled, FAILED))
            return
        self.in_flight += 1
        try:
            connection.ask(b"%b%d\r\n\r\n%b" % (self.head, len(body), body), scheduled)
        except OSError:
            self._finish(connection)

    def wait(self, seconds: float) -> None:
        # Waiting on the selector's own descriptor gives microseconds, where the selector gives milliseconds.
        if select.select([self.selector.fileno()], [], [], max(seconds, 0))[0]:
            for key, _ in self.selector.select(0):
                if key.data.read():
                    self._finish(key.data)

    def close(self) -> None:
        for key in list(self.selector.get_map().values()):
            key.data.reusable = False
            self._finish(key.data)
        self.selector.close()

    def _finish(self, connection: _Connection) -> None:
        if connection.scheduled is None:
            self.idle.remove(connection)
        else:
            scheduled, connection.scheduled = connection.scheduled, None
            self.samples.append((scheduled, time.perf_counter() - scheduled, connection.status))
            self.in_flight -= 1
            if self.on_reply:
                self.on_reply(connection.status, connection.body)
        if connection.reusable:
            self.idle.append(connection)
        else:
            self.selector.unregister(connection.socket)
            connection.socket.close()


def send(
    url: str,
    requests: Iterator[bytes],
    *,
    seconds: float,
    rate: float | None = None,
    connections: int = 900,
    stop: threading.Event | None = None,
    on_reply: Callable[[int, bytes], None] | None = None,
    patience: float = 30,
) -> Samples:
    """POST `requests` to `url` (to /slate, if it has no path) for `seconds`, or until `stop` is set.

    Without a `rate` (requests a second), each of the `connections` asks again as soon as it is answered.
    A request still unanswered `patience` seconds after the end counts as FAILED.
    """
    pool, arrivals = _Pool(url, on_reply), random.Random(0)
    due = now = time.perf_counter()
    end = now + seconds
    while (due < end or pool.in_flight) and now < end + patience:
        while due <= now and due < end and pool.in_flight < connections:
            pool.post(next(requests), due)
            due = due + arrivals.expovariate(rate) if rate else time.perf_counter()
        can_send = due < end and pool.in_flight < connections
        pool.wait(min(due - time.perf_counter(), 0.1) if can_send else 0.1)
        now = time.perf_counter()
        due = due if rate else now
        if stop and stop.is_set():
            end = min(end, now)
    while rate and due < end:  # never sent, for want of a free connection
        pool.samples.append((due, now - due, FAILED))
        due += arrivals.expovariate(rate)
    pool.close()
    scheduled, latency, status = np.array(sorted(pool.samples)).reshape(-1, 3).T
    return Samples(scheduled, latency, status.astype(np.int64))
