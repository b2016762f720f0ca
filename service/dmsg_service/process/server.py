"""The process: its socket, uvicorn, and the drain on SIGTERM."""

import gc
import math
import socket
import sys
from collections.abc import Callable
from types import FrameType

import uvicorn

from dmsg_service.http.app import create_app
from dmsg_service.state import Service

KEEP_ALIVE = 75  # seconds: longer than proxies keep an idle connection, so that they close it and we do not
SWITCH_INTERVAL = 0.0005  # seconds that busy Python in one thread can keep a sampler from the GIL


class Server(uvicorn.Server):
    """One process, so that every scrape sees the same counters and one copy of the catalog is in memory."""

    def __init__(self, service: Service, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            create_app(service),
            http="httptools",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE,
            timeout_lame_duck=service.settings.drain_delay,
            timeout_graceful_shutdown=math.ceil(service.settings.deadline) + 1,
        )
        super().__init__(config)
        self._service, self._on_ready = service, on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._service.draining = True
        super().handle_exit(sig, frame)


def run(service: Service, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Warm up, then serve until a signal. The port opens only once the service is warm."""
    server = Server(service, on_ready)
    service.samplers.start()
    sys.setswitchinterval(SWITCH_INTERVAL)
    gc.freeze()  # a full collection would walk every imported object, in the middle of some request
    server.run([listener])
