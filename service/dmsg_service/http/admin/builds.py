"""The reply to a slow change: its result if it ends in time, or else a build to poll."""

import asyncio
from typing import Any

from starlette.responses import Response

from dmsg_service.deployments.builds import Build
from dmsg_service.errors import json_reply
from dmsg_service.http.admin.access import admin_router
from dmsg_service.http.admin.bodies import BuildInfo
from dmsg_service.http.schemas import ADMIN_TOKEN, errors
from dmsg_service.state import Running

router = admin_router("catalog")


@router.get(
    "/catalog/builds/{build}", response_model=BuildInfo, responses=errors(404, 422), openapi_extra=ADMIN_TOKEN
)
async def describe_build(build: str, service: Running) -> Any:
    """The progress of an upload, or of a change of model, until it is `active`, `previewed` or `failed`."""
    return _described(service.builds.get(build))


async def unless_done(build: Build, wait: float) -> Response | None:
    """The reply for a build that fails, or that outlasts `wait`."""
    await asyncio.wait([build.task], timeout=wait)
    if build.failure:
        return build.failure.reply(build.request_id)
    if build.state in ("active", "previewed"):
        return None
    return json_reply(_described(build).model_dump(), 202, {"Location": f"/catalog/builds/{build.id}"})


def _described(build: Build) -> BuildInfo:
    error = build.failure and build.failure.detail(build.request_id)
    progress = {"stage": build.stage, "done": build.done, "total": build.total}
    return BuildInfo.model_validate(
        {"build": build.id, "state": build.state, "error": error, **progress, **build.result}
    )
