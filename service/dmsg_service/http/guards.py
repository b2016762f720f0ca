"""What a request must pass before its body is parsed: its secret, its size and its nesting."""

import asyncio
import codecs
import hmac
from itertools import accumulate

from starlette.requests import Request
from starlette.types import Message

from dmsg.errors import RequestError
from dmsg_service.errors import ApiError
from dmsg_service.settings import MAX_NESTING, MB

STALLED = 60  # seconds
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def require_secret(request: Request, name: str, *secrets: str | None) -> None:
    """Refuse a request whose bearer token is none of `secrets`."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    given = token.strip().encode("latin-1")  # the header's own bytes
    matches = [hmac.compare_digest(given, secret.encode()) for secret in secrets if secret]
    if scheme.lower() != "bearer" or not any(matches):
        message = f"send the {name} in the header `Authorization: Bearer ...`"
        raise ApiError(401, "unauthorized", message, headers={"WWW-Authenticate": "Bearer"})


def limited(request: Request, limit: int) -> Request:
    """The same request. Its body raises 413 past `limit` bytes, declared or not, and 408 if it stalls."""
    received = 0

    def check(size: int) -> None:
        if size > limit:
            raise ApiError(413, "too_large", f"the body is larger than the limit of {limit // MB} MB")

    async def receive() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(STALLED):
                message = await request.receive()
        except TimeoutError:
            raise ApiError(408, "request_timeout", f"no part of the body arrived for {STALLED} s") from None
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


async def json_body(request: Request, limit: int) -> bytes:
    """The body, fit to parse as JSON whatever its content type says: `curl -d` calls it a form."""
    body = await limited(request, limit).body()
    if too_deep(body):
        raise RequestError("body", f"is nested more than {MAX_NESTING} levels deep")
    return body.removeprefix(codecs.BOM_UTF8)


def too_deep(body: bytes) -> bool:
    if body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return False
    outside_strings = b"".join(body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    steps = (1 if byte in b"[{" else -1 for byte in outside_strings.translate(None, _NOT_BRACKETS))
    return any(depth > MAX_NESTING for depth in accumulate(steps))
