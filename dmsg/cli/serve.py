"""`dmsg serve`."""

import ipaddress
import logging
import re
import secrets
import signal
import socket
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from dmsg.cli.options import catalog_options, env_option, model_options, progress_bars, take_columns
from dmsg.errors import DmsgError
from dmsg_service.settings import Settings

MAX_DEADLINE = 3600  # seconds
HOST_PATTERN = re.compile(r"(\*|(?:\*\.)?[\w.-]+?)\.?(?::\d+)?", re.ASCII)
ORIGIN = re.compile(r"\*|[a-z][a-z\d+.-]*://(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?", re.ASCII)
DEFAULT_PORT = re.compile(r"(http://.*):80|(https://.*):443")

log = logging.getLogger(__name__)


def _secret(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    secret = value.strip()  # a secret read from a file usually ends in a newline
    if not (secret and secret.isascii() and secret.isprintable()):
        raise click.BadParameter("must be printable ASCII, and not empty")
    return secret


def _deadline(context: click.Context, parameter: click.Parameter, value: float) -> float:
    if not 0 < value <= MAX_DEADLINE:  # written so that NaN fails too
        raise click.BadParameter(f"must be above 0 and at most {MAX_DEADLINE}")
    return value


def _listed(values: tuple[str, ...]) -> list[str]:
    return " ".join(values).replace(",", " ").lower().split()


def _hosts(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    names = []
    for value in _listed(values):
        if not (match := HOST_PATTERN.fullmatch(value)):
            raise click.BadParameter(f"{value!r} is not a name such as shop.example or *.shop.example")
        names.append(match[1])
    return tuple(names)


def _origins(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """As a browser writes them: with no slash at the end, and no default port."""
    origins = []
    for value in _listed(values):
        if not ORIGIN.fullmatch(origin := value.removesuffix("/")):
            raise click.BadParameter(f"{value!r} is not an origin such as https://shop.example, or *")
        origins.append(origin.rpartition(":")[0] if DEFAULT_PORT.fullmatch(origin) else origin)
    return tuple(origins)


@click.command()
@model_options
@catalog_options
@env_option("--host", default="127.0.0.1", help="Address to listen on; 0.0.0.0 for every interface.")
@env_option(
    "--port", default=8000, type=click.IntRange(0, 65535), help="Port to listen on; 0 for any free one."
)
@env_option(
    "--allowed-host",
    metavar="HOST",
    multiple=True,
    callback=_hosts,
    help="A name to answer to, beside localhost and addresses. Default: none on loopback; elsewhere, any.",
)
@env_option(
    "--cors-origin",
    metavar="ORIGIN",
    multiple=True,
    callback=_origins,
    help="Let pages of this origin, such as https://shop.example, call the service.",
)
@env_option("--events", metavar="DIR|URL", help="Record slates, with their prompts, and events there.")
@env_option(
    "--api-key", callback=_secret, help="Bearer token that slates, events and the catalog then require."
)
@env_option(
    "--admin-token",
    callback=_secret,
    help="Bearer token for the admin routes. Default: a printed one on loopback; elsewhere, no changes.",
)
@env_option(
    "--max-queue",
    default=Settings.max_queue,
    type=click.IntRange(1),
    help="Requests that may wait for each sampler; more get 429.",
)
@env_option(
    "--max-processes",
    default=Settings.max_processes,
    type=click.IntRange(1),
    help="The most processes that make slates. Each takes a core, and a copy of the model and the catalog.",
)
@env_option(
    "--deadline", default=Settings.deadline, callback=_deadline, help="Seconds until a request gets 503."
)
@env_option(
    "--drain-delay",
    default=Settings.drain_delay,
    type=click.IntRange(0),
    help="Seconds to go on serving after SIGTERM, with /readyz failing.",
)
@env_option(
    "--max-upload-mb", default=Settings.max_upload_mb, type=click.IntRange(1), help="Largest catalog upload."
)
@env_option(
    "--log-format",
    default="auto",
    type=click.Choice(["auto", "json", "text"]),
    help="With auto, text on a terminal and JSON elsewhere.",
)
@env_option("--access-log", is_flag=True, help="Log each request, without its prompt.")
def command(
    model: str | None,
    device: str,
    encoder: Path | None,
    catalog: Path | None,
    store: str | None,
    host: str,
    port: int,
    log_format: str,
    **settings: Any,
) -> None:
    """Serve slates over HTTP, with a playground at / and the API's reference at /docs.

    With both --store and --catalog, the file starts the store if it is empty.

    \b
    Examples:
      dmsg serve
      dmsg serve --catalog products.csv
      DMSG_API_KEY=... dmsg serve --store s3://bucket/catalog --host 0.0.0.0
    """
    if settings["api_key"] and settings["api_key"] == settings["admin_token"]:
        raise click.UsageError("--api-key and --admin-token must differ, or every client would be an admin")
    # Covers a signal during start-up, and the one that uvicorn raises again once it has drained.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    listener = _bind(host, port)
    address, bound_port = listener.getsockname()[:2]
    given_token = settings["admin_token"]
    settings["admin_token"] = admin_token(given_token, address)
    settings["allowed_hosts"] = allowed_hosts(settings.pop("allowed_host"), address)
    settings["cors_origins"] = settings.pop("cors_origin")

    from dmsg_catalog.reading import AUTOMATIC
    from dmsg_catalog.space import silent
    from dmsg_service.deployments.source import Origin
    from dmsg_service.process import logs, memory, server
    from dmsg_service.state import assemble

    columns = take_columns(settings)
    if catalog is None and columns != AUTOMATIC:
        raise click.UsageError("column options apply to --catalog, which is not given")
    logs.configure(log_format)
    memory.configure()
    origin = Origin(model, device, encoder, catalog, store, columns, port)
    with progress_bars() if sys.stderr.isatty() else nullcontext(silent) as progress:
        service = assemble(Settings(**settings), origin, progress)

    def announce() -> None:
        serving, loaded = service.live, service.live.current.model
        fields = {
            "url": f"http://{f'[{address}]' if ':' in address else address}:{bound_port}",
            "model": loaded.version,
            "provider": loaded.provider,
            "samplers": loaded.samplers,
            "catalog": serving.current.catalog.version,
            "items": len(serving.current.catalog),
            **({"store": serving.store.location} if serving.stored else {}),
            **({"events": service.settings.events} if service.events else {}),
            "admin": service.settings.admin_token is not None,
        }
        log.info("ready", extra={"fields": fields})
        if service.settings.admin_token != given_token:
            click.echo(f"Admin token for this run: {service.settings.admin_token}")

    server.run(service, listener, announce)


def admin_token(given: str | None, address: str) -> str | None:
    """Elsewhere than on loopback, a printed token would end up in a log that others read."""
    return given or (secrets.token_urlsafe(24) if ipaddress.ip_address(address).is_loopback else None)


def allowed_hosts(given: tuple[str, ...], address: str) -> tuple[str, ...] | None:
    """A service that others can reach has names that only its operator knows."""
    return given if given or ipaddress.ip_address(address).is_loopback else None


def _bind(host: str, port: int) -> socket.socket:
    """Take the address before the model loads, so that a busy port fails at once. Nothing listens yet."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded
        listener.close()
        cause = getattr(error, "strerror", error)
        raise DmsgError(
            f"cannot listen on {host}:{port}: {cause}. Choose another --port or --host"
        ) from error
    return listener
