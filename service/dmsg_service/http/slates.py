"""POST /slate."""

import asyncio
import time

from starlette.requests import Request
from starlette.responses import Response

from dmsg.inference.request import SlateRequest
from dmsg_service.errors import ApiError, json_reply
from dmsg_service.http.guards import json_body, require_secret
from dmsg_service.metrics import STAGES
from dmsg_service.settings import MAX_SLATE_BODY
from dmsg_service.state import Service

SERVER_TIMING = ", ".join(f"{name};dur={{:.2f}}" for name in (*STAGES, "total"))


async def make_slate(request: Request) -> Response:
    """Turn a prompt into a slate. The `Server-Timing` header says where the milliseconds went."""
    arrived = time.perf_counter()
    service: Service = request.scope["service"]
    settings, samplers, metrics = service.settings, service.samplers, service.metrics
    if settings.api_key:
        require_secret(request, "API key", settings.api_key)
    samplers.admit(samplers.small)  # under overload, refuse before spending anything on the body
    try:
        async with asyncio.timeout(settings.deadline):
            asked = SlateRequest.model_validate_json(await json_body(request, MAX_SLATE_BODY))
            slate, queued = await samplers.slate(asked, request.receive)
    except TimeoutError:
        metrics.refusals.labels("deadline").inc()
        message = f"no slate within the deadline of {settings.deadline:g} s"
        raise ApiError(503, "deadline_exceeded", message, headers={"Retry-After": "1"}) from None
    seconds = {"queue": queued, **slate.timings, "total": time.perf_counter() - arrived}
    metrics.answered(seconds)
    timing = SERVER_TIMING.format(*(seconds[name] * 1000 for name in (*STAGES, "total")))
    return json_reply(slate, headers={"Server-Timing": timing})
