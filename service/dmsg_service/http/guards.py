"""What a request must pass before its body is parsed: its secret, its size and its nesting."""

import asyncio
import codecs
import hmac
from itertools import accumulate

from starlette.requests import Request
from starlette.types import Message

from dmsg.errors import RequestError
from dmsg_service.errors import ApiError
from dmsg_service.settings import MAX_NESTING, MAX_RESERVED, MB, SMALL_BODY
from dmsg_service.state import Service

STALLED = 60  # seconds
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def require_secret(request: Request, name: str, *secrets: str | None) -> None:
    check_secret(request.headers.get("authorization", "").encode("latin-1"), name, *secrets)


def check_secret(authorization: bytes, name: str, *secrets: str | None) -> None:
    """Refuse a request whose bearer token is none of `secrets`."""
    scheme, _, token = authorization.partition(b" ")
    matches = [hmac.compare_digest(token.strip(), secret.encode()) for secret in secrets if secret]
    if scheme.lower() != b"bearer" or not any(matches):
        message = f"send the {name} in the header `Authorization: Bearer ...`"
        raise ApiError(401, "unauthorized", message, headers={"WWW-Authenticate": "Bearer"})


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise ApiError(413, "too_large", f"the body is larger than the limit of {limit // MB} MB")


def limited(request: Request, limit: int) -> Request:
    """The same request. Its body raises 413 past `limit` bytes, declared or not, and 408 if it stalls."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(STALLED):
                message = await request.receive()
        except TimeoutError:
            raise ApiError(408, "request_timeout", f"no part of the body arrived for {STALLED} s") from None
        received += len(message.get("body", b""))
        check_size(received, limit)
        return message

    check_size(int(request.headers.get("content-length", 0)), limit)
    return Request(request.scope, receive)


class Reservation:
    """A body's share of the memory that all clients' large bodies may hold at once."""

    __slots__ = ("_service", "_size")

    def __init__(self, service: Service) -> None:
        self._service, self._size = service, 0

    def grow_to(self, size: int) -> None:
        if size > SMALL_BODY:
            if self._service.reserved_bytes - self._size + size > MAX_RESERVED:
                message = "too many large bodies are being read or waiting; try again shortly"
                raise ApiError(429, "overloaded", message, headers={"Retry-After": "1"})
            self._service.reserved_bytes += size - self._size
            self._size = size

    def close(self) -> None:
        self._service.reserved_bytes -= self._size
        self._size = 0


async def json_body(request: Request, limit: int) -> bytes:
    return as_json(await limited(request, limit).body())


def as_json(body: bytes) -> bytes:
    """The body, fit to parse as JSON whatever its content type says: `curl -d` calls it a form."""
    if too_deep(body):
        raise RequestError("body", f"is nested more than {MAX_NESTING} levels deep")
    return body.removeprefix(codecs.BOM_UTF8)


def too_deep(body: bytes) -> bool:
    if body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return False
    outside_strings = b"".join(body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    steps = (1 if byte in b"[{" else -1 for byte in outside_strings.translate(None, _NOT_BRACKETS))
    return any(depth > MAX_NESTING for depth in accumulate(steps))
