"""The ASGI application: the routes, their OpenAPI document, and the life of the service's threads."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from http import HTTPMethod, HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import ASGIApp

from dmsg_service.errors import api_error
from dmsg_service.http import admin, events, page, slates, status
from dmsg_service.http.gateway import gateway
from dmsg_service.http.schemas import SECURITY_SCHEMES, SLATE_EXAMPLE
from dmsg_service.process import priority
from dmsg_service.state import Service

CATALOG_THREADS = 4


def create_app(service: Service) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Everything sent to `asyncio.to_thread` is catalog work.
        threads = ThreadPoolExecutor(CATALOG_THREADS, "catalog", priority.step_back, (priority.BACKGROUND,))
        asyncio.get_running_loop().set_default_executor(threads)
        service.live.start()
        yield
        service.live.stop()
        await service.builds.stop()
        service.samplers.stop()

    app = FastAPIOffline(
        title="DMSG",
        summary="Text prompt in, slate out.",
        version=version("dmsg"),
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,  # a generated client's method names
        swagger_ui_parameters={"validatorUrl": None},
        telemetry=dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False),
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, Exception), _error_reply),
    )
    for router in (slates.router, events.router, *admin.ROUTERS, status.router, page.router):
        app.include_router(router)

    def openapi() -> dict[str, Any]:
        document = FastAPI.openapi(app)
        document["components"]["securitySchemes"] = SECURITY_SCHEMES
        document["components"]["schemas"]["SlateReply"]["properties"].pop("_timings", None)  # never sent
        reply = document["paths"]["/slate"]["post"]["responses"]["200"]["content"]["application/json"]
        reply["example"] = SLATE_EXAMPLE  # here, since FastAPI would drop its nulls
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    return gateway(app, service)


async def _error_reply(request: Request, error: Exception) -> Response:
    request_id = request.scope["request_id"]
    reply = api_error(error, request_id).reply(request_id)
    if reply.status_code == HTTPStatus.METHOD_NOT_ALLOWED:  # the router names only the first route's methods
        reply.headers["Allow"] = ", ".join(method for method in HTTPMethod if _routed(request, method))
    return reply


def _routed(request: Request, method: str) -> bool:
    scope = {**request.scope, "method": method}
    return any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)
