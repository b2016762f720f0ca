"""One shape for every error reply."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from dmsg.errors import CatalogError, ModelError, RequestError, StoreError
from dmsg.inference.request import request_error
from dmsg_catalog.scratch import NO_ROOM, DiskFull

CLIENT_LEFT = 499  # nginx's status for it. Only the metrics and the access log ever see it.
SEE_LOG = "the log has the cause, under this request id"

log = logging.getLogger(__name__)


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        field: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        self.status, self.code, self.message, self.field, self.headers = status, code, message, field, headers

    def detail(self, request_id: str) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "field": self.field, "request_id": request_id}

    def reply(self, request_id: str) -> Response:
        return json_reply({"error": self.detail(request_id)}, self.status, self.headers)


def json_reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


def api_error(error: BaseException, request_id: str) -> ApiError:
    """What to tell the client about any exception.

    The cause of a fault of the server's goes to the log, and only there: it may name paths and hosts.
    """
    match error:
        case ApiError():
            return error
        case ValidationError():
            return api_error(request_error(error), request_id)
        case RequestError():
            return ApiError(422, "invalid_request", str(error), error.field)
        case RequestValidationError():
            first = error.errors()[0]
            return api_error(RequestError(str(first["loc"][-1]), first["msg"]), request_id)
        case DiskFull():
            return server_fault(error, request_id)
        case StoreError():
            fields = {"request_id": request_id, "cause": str(error)}
            log.error("the catalog store cannot be used", extra={"fields": fields})
            message = f"the catalog store cannot be used; {SEE_LOG}"
            return ApiError(503, "store_unavailable", message, headers={"Retry-After": "5"})
        case CatalogError():
            return ApiError(422, "invalid_catalog", str(error))
        case ModelError():
            return ApiError(422, "invalid_model", str(error))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return ApiError(error.status_code, code, error.detail, headers=dict(error.headers or {}))
        case asyncio.CancelledError():
            return ApiError(503, "shutting_down", "the service stopped before it could answer")
        case ClientDisconnect():
            return ApiError(CLIENT_LEFT, "client_left", "the client closed the connection")
    return server_fault(error, request_id)


def server_fault(error: BaseException, request_id: str) -> ApiError:
    log.error("request failed", exc_info=error, extra={"fields": {"request_id": request_id}})
    if isinstance(error, DiskFull) or (isinstance(error, OSError) and error.errno in NO_ROOM):
        return ApiError(507, "no_space", "the server's disk is full")
    return ApiError(500, "internal_error", f"the service failed; {SEE_LOG}")
