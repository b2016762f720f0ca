"""Who may use these routes."""

from fastapi import APIRouter, Depends, Request

from dmsg_service.errors import ApiError
from dmsg_service.http.guards import require_secret
from dmsg_service.http.schemas import errors
from dmsg_service.state import Running


async def require_admin(request: Request, service: Running) -> None:
    if service.settings.admin_token is None:
        raise ApiError(403, "admin_off", "the admin routes are off: start the service with --admin-token")
    require_secret(request, "admin token", service.settings.admin_token)


async def require_reader(request: Request, service: Running) -> None:
    if service.settings.api_key:
        require_secret(request, "API key", service.settings.api_key, service.settings.admin_token)


def admin_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], dependencies=[Depends(require_admin)], responses=errors(401, 403))
