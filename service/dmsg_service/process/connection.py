"""A client's connection: uvicorn's HTTP protocol, with bounds on what one client can make it hold."""

import asyncio
import resource
from time import monotonic
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from dmsg_service.http.slates import ROUTE, SlateCall
from dmsg_service.process.pauses import Pauses
from dmsg_service.state import Service

MAX_HEAD = 32 * 1024  # bytes of a request's line and headers
MAX_HEADERS = 128
MAX_PIPELINED = 64  # requests sent ahead of their replies
MAX_CONNECTIONS = 4_096
SPARE_FILES = 256  # descriptors that connections leave for catalogs, uploads and logs
HEAD_SECONDS = 10.0  # for a head to arrive whole, from its first byte or from the connection's start
IDLE_SECONDS = 75.0  # longer than proxies keep an idle connection, so that they close it and we do not

HEAD_TOO_LARGE = b"%bcontent-type: text/plain\r\nconnection: close\r\n\r\n%b" % (
    STATUS_LINE[431],
    b"A request's head may have %d bytes and %d headers." % (MAX_HEAD, MAX_HEADERS),
)


def most_connections() -> int:
    """Raises the limit on open files first, where the system allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + SPARE_FILES
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if 0 <= soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(files - SPARE_FILES, files // 2)


class Waiting(dict["Connection", float]):
    """When each connection that waits on its client will be closed. The longest waiter comes first."""

    def renew(self, connection: Connection, seconds: float) -> None:
        self.pop(connection, None)
        self[connection] = monotonic() + seconds

    def close_overdue(self) -> None:
        now = monotonic()
        for connection in [connection for connection, due in self.items() if due < now]:
            connection.drop()


class Connection(HttpToolsProtocol):
    def __init__(
        self, service: Service, waiting: Waiting, pauses: Pauses, limit: int, **uvicorns: Any
    ) -> None:
        super().__init__(**uvicorns)
        self._service, self._waiting, self._pauses, self._limit = service, waiting, pauses, limit
        self._answering: RequestResponseCycle | None = None  # `cycle` is the last one read
        self._call: SlateCall | None = None
        self._unparsed = 0  # bytes since the last whole head or part of a body

    def drop(self) -> None:
        self._waiting.pop(self, None)
        self.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._waiting.renew(self, HEAD_SECONDS)
        self._pauses.after_accept()
        if len(self.connections) > self._limit:  # a newcomer, such as a probe, displaces an idler
            next(iter(self._waiting)).drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self.cycle = self._answering or self.cycle  # the one for uvicorn to tell
        super().connection_lost(exc)
        if self._call:
            self._call.abandon()
        self._waiting.pop(self, None)
        self.pipeline.clear()
        self.cycle = self._answering = None  # type: ignore[assignment]

    def data_received(self, data: bytes | memoryview) -> None:
        self._unparsed += len(data)
        self._parse(data)
        # The parser keeps an unfinished header, or trailer, to itself, so only the bytes fed can tell.
        if self._unparsed > MAX_HEAD or len(self.headers or ()) > MAX_HEADERS:
            self._refuse_head()
        else:
            self._advance()
        self._pauses.after_read()

    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS or (self._unparsed > MAX_HEAD and self._head_size() > MAX_HEAD):
            self._refuse_head()
        elif len(self.pipeline) >= MAX_PIPELINED:
            self.drop()
        if self.transport.is_closing() or self.parser.get_method() == b"CONNECT":
            raise ConnectionAbortedError  # stops the parser
        self._unparsed = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._waiting.renew(self, IDLE_SECONDS)

    def resume_writing(self) -> None:
        super().resume_writing()
        self.loop.call_soon(self._advance)

    def on_response_complete(self) -> None:
        self._answering = self._call = None
        if self in self.connections:
            self._waiting.renew(self, IDLE_SECONDS)
        if self.transport.is_closing():
            return
        if self.pipeline:
            self._start_asgi_task(*self.pipeline.pop())
            self.loop.call_soon(self._advance)
        if not self.pipeline:
            self.flow.resume_reading()

    def _parse(self, data: bytes | memoryview) -> None:
        while data and not self.transport.is_closing():
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                # Java's client offers HTTP/2 by default, and the parser then takes the body for HTTP/2.
                data = self._without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                if not self.transport.is_closing():
                    self.send_400_response("Invalid HTTP request received.")

    def _should_upgrade(self) -> bool:
        """True keeps uvicorn from starting a request that `_parse` will read again."""
        return True

    def _without_offer(self) -> bytes:
        line = b"%b %b HTTP/1.1\r\n" % (self.scope["method"].encode(), self.url)
        return (
            line + b"".join(b"%b: %b\r\n" % each for each in self.headers if each[0] != b"upgrade") + b"\r\n"
        )

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        if cycle.scope["path"] == ROUTE and cycle.scope["method"] == "POST":
            self._call = SlateCall(self._service, cycle, self.loop)
        else:
            super()._start_asgi_task(cycle, app)

    def _advance(self) -> None:
        """Note whose turn it is, and let a slate's call go on."""
        if self.transport.is_closing():
            return
        cycle, waiting = self._answering, self._waiting
        if cycle is None:
            if self._unparsed:  # a head has begun
                waiting[self] = min(waiting[self], monotonic() + HEAD_SECONDS)
        elif cycle.more_body:
            waiting.renew(self, IDLE_SECONDS)
        elif not self.flow.write_paused:
            waiting.pop(self, None)
        if self._call:
            self._call.advance()

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) for name, value in self.headers)

    def _refuse_head(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(HEAD_TOO_LARGE)
            self.drop()
