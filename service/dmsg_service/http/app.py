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

from dmsg.inference.request import Slate, SlateRequest
from dmsg_service.errors import api_error
from dmsg_service.http import admin, page, status
from dmsg_service.http.gateway import gateway
from dmsg_service.http.schemas import API_KEY, SECURITY_SCHEMES, SLATE_EXAMPLE, errors, json_request
from dmsg_service.http.slates import make_slate
from dmsg_service.process import priority
from dmsg_service.state import Service


def create_app(service: Service) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Everything sent to `asyncio.to_thread` is catalog work.
        threads = ThreadPoolExecutor(4, "catalog", priority.step_back, (priority.BACKGROUND,))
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
        swagger_ui_parameters={"validatorUrl": None},
        telemetry=dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False),
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, Exception), _error_reply),
    )
    app.post(
        "/slate",
        tags=["slates"],
        response_model=Slate,
        responses={
            200: {"content": {"application/json": {"example": SLATE_EXAMPLE}}},
            **errors(401, 408, 413, 422, 429, 500, 503),
        },
        openapi_extra={**API_KEY, **json_request(SlateRequest)},
    )(make_slate)
    for router in (*admin.ROUTERS, status.router, page.router):
        app.include_router(router)

    def openapi() -> dict[str, Any]:
        document = FastAPI.openapi(app)
        document["components"]["securitySchemes"] = SECURITY_SCHEMES
        document["components"]["schemas"]["Slate"]["properties"].pop("_timings", None)  # never sent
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
