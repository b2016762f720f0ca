"""Which names the service answers to, and which web pages may read its replies."""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from dmsg_service.errors import ApiError

Headers = list[tuple[bytes, bytes]]

LOCAL_NAMES = ("localhost", "*.localhost")
HOST = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([\w.-]{1,253}?)\.?)(?::\d{0,5})?")
EXPOSED = b"Retry-After, Server-Timing, X-Request-ID"
PREFLIGHT_SECONDS = b"7200"  # the longest that Chromium keeps one


@lru_cache(64)
def is_allowed(host: bytes, names: tuple[str, ...]) -> bool:
    """DNS rebinding needs a name that the page's owner controls, so a bare address is always safe."""
    if not (match := HOST.fullmatch(host.lower())):
        return False
    name = (match[1] or match[2]).decode()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return any(fnmatchcase(name, pattern) for pattern in (*LOCAL_NAMES, *names))
    return True


def check_host(host: bytes | None, names: tuple[str, ...] | None) -> None:
    if names is not None and host is not None and not is_allowed(host, names):
        message = "the service does not answer to the name in the Host header: add it with --allowed-host"
        raise ApiError(400, "unknown_host", message)


def cors_headers(origin: bytes | None, allowed: Sequence[str]) -> Headers:
    """For any reply, errors included, so that a page can tell a refusal from an outage."""
    if "*" in allowed:
        granted = b"*"
    elif origin and origin.decode("latin-1") in allowed:
        granted = origin
    else:
        return [(b"vary", b"Origin")]
    return [
        (b"vary", b"Origin"),
        (b"access-control-allow-origin", granted),
        (b"access-control-expose-headers", EXPOSED),
    ]


def preflight_headers(headers: Mapping[bytes, bytes], allowed: Sequence[str]) -> Headers:
    if "*" not in allowed and headers.get(b"origin", b"").decode("latin-1") not in allowed:
        message = "pages of that origin may not call the service: add it with --cors-origin"
        raise ApiError(403, "unknown_origin", message)
    return [
        (b"access-control-allow-methods", b"GET, POST"),
        (b"access-control-allow-headers", headers.get(b"access-control-request-headers", b"")),
        (b"access-control-max-age", PREFLIGHT_SECONDS),
    ]
