"""What every request passes through: its id, its Host, CORS, its count and its line in the access log."""

import asyncio
import logging
import random
import re
from time import perf_counter

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dmsg_service.errors import api_error
from dmsg_service.http.origins import Headers, check_host, cors_headers, preflight_headers
from dmsg_service.state import Service

REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
REQUEST_ID_DIGITS = 16
POLLED = ("/livez", "/readyz", "/metrics", "/stats")  # left out of the access log

log = logging.getLogger(__name__)
_random = random.Random()  # of our own: nothing that seeds the shared one can make replicas repeat ids


def new_id(digits: int) -> str:
    return _random.randbytes(digits // 2).hex()


class Visit:
    """One request, from its head to its reply."""

    __slots__ = ("arrived", "headers", "id", "method", "service")

    def __init__(self, service: Service, scope: Scope) -> None:
        self.arrived, self.service, self.method = perf_counter(), service, scope["method"]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")  # kept if it is a plain token, so that logs join up
        self.id = given.decode() if given and REQUEST_ID.fullmatch(given) else new_id(REQUEST_ID_DIGITS)

    def check_host(self) -> None:
        check_host(self.headers.get(b"host"), self.service.settings.allowed_hosts)

    def reply_headers(self) -> Headers:
        headers = [(b"x-request-id", self.id.encode()), (b"x-content-type-options", b"nosniff")]
        if origins := self.service.settings.cors_origins:
            headers += cors_headers(self.headers.get(b"origin"), origins)
        return headers

    def record(self, route: str, status: int) -> None:
        self.service.metrics.requests[route, status] += 1
        if self.service.settings.access_log and route not in POLLED:
            ms = round((perf_counter() - self.arrived) * 1000, 2)
            line = {"method": self.method, "route": route, "status": status, "ms": ms, "request_id": self.id}
            log.info("request", extra={"fields": line})


def gateway(routes: ASGIApp, service: Service) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await routes(scope, receive, send)
        visit, status = Visit(service, scope), 0
        scope["service"], scope["request_id"] = service, visit.id

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *visit.reply_headers()]
            await send(message)

        try:
            visit.check_host()
            await (_preflight(visit) or routes)(scope, receive, reply)
        except (Exception, asyncio.CancelledError) as error:
            if not status:
                await api_error(error, visit.id).reply(visit.id)(scope, receive, reply)
        visit.record(_route(scope), status)
        return None

    return app


def _preflight(visit: Visit) -> Response | None:
    if visit.method != "OPTIONS" or b"access-control-request-method" not in visit.headers:
        return None
    answer = Response(status_code=204)
    answer.raw_headers += preflight_headers(visit.headers, visit.service.settings.cors_origins)
    return answer


def _route(scope: Scope) -> str:
    """The pattern that matched, never the path itself, which a client could vary without bound."""
    route = scope.get("route")
    return route.path_format if route and getattr(route, "include_in_schema", False) else "other"
