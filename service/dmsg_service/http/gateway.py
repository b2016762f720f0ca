"""What every request passes through: its id, its error reply, its count and its line in the access log."""

import asyncio
import logging
import random
import re
import time

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dmsg_service.errors import api_error
from dmsg_service.http.slates import make_slate
from dmsg_service.state import Service

REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
POLLED = ("/livez", "/readyz", "/metrics", "/stats")  # left out of the access log

log = logging.getLogger(__name__)


def gateway(routes: ASGIApp, service: Service) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await routes(scope, receive, send)
        arrived, status = time.perf_counter(), 0
        scope["service"] = service
        scope["request_id"] = request_id = _request_id(scope)

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                ours = ((b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff"))
                message["headers"] = [*message["headers"], *ours]
            await send(message)

        # Slates skip FastAPI's routing and middleware, which would double the cost of a refusal.
        is_slate = scope["path"] == "/slate" and scope["method"] == "POST"
        try:
            if is_slate:
                await (await make_slate(Request(scope, receive)))(scope, receive, reply)
            else:
                await routes(scope, receive, reply)
        except (Exception, asyncio.CancelledError) as error:
            if not status:
                await api_error(error, request_id).reply(request_id)(scope, receive, reply)

        route = "/slate" if is_slate else _route(scope)
        service.metrics.requests.labels(route, status).inc()
        if service.settings.access_log and route not in POLLED:
            ms = round((time.perf_counter() - arrived) * 1000, 2)
            line = {"method": scope["method"], "route": route, "status": status, "ms": ms}
            log.info("request", extra={"fields": {**line, "request_id": request_id}})
        return None

    return app


def _request_id(scope: Scope) -> str:
    """The caller's `X-Request-ID` if it is a plain token, so that logs join up across services."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and REQUEST_ID.fullmatch(value):
            return str(value, "ascii")
    return f"{random.getrandbits(64):016x}"


def _route(scope: Scope) -> str:
    """The pattern that matched, never the path itself, which a client could vary without bound."""
    route = scope.get("route")
    return route.path if route and getattr(route, "include_in_schema", False) else "other"
