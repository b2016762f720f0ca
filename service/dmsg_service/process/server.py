"""The process: its socket, uvicorn, and the drain on SIGTERM."""

import gc
import math
import socket
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType

import uvicorn

from dmsg_service.http.app import create_app
from dmsg_service.process.connection import Connection, Waiting, most_connections
from dmsg_service.process.pauses import Pauses
from dmsg_service.state import Service

SWITCH_INTERVAL = 0.0005  # seconds that busy Python in one thread can keep a sampler from the GIL
TICKS_A_SECOND = 10  # uvicorn's


class Server(uvicorn.Server):
    """One process answers, so that every scrape sees the same counters and every request the same swap."""

    def __init__(self, service: Service, on_ready: Callable[[], None]) -> None:
        self._service, self._on_ready, self._waiting = service, on_ready, Waiting()
        pauses = Pauses(service.samplers.small)
        config = uvicorn.Config(
            create_app(service),
            http=partial(Connection, service, self._waiting, pauses, most_connections()),  # type: ignore[arg-type]
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_lame_duck=service.settings.drain_delay,
            timeout_graceful_shutdown=math.ceil(service.settings.deadline) + 1,
        )
        super().__init__(config)
        service.metrics.connections.set_function(lambda: len(self.server_state.connections))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.samplers.start()  # so the port opens only once the service is warm
        await super().startup(sockets)
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_A_SECOND == 0:
            self._waiting.close_overdue()
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._service.draining = True
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().shutdown(sockets)
        finally:  # after the last reply, and after a second Ctrl-C too, which skips the lifespan's end
            if self._service.events:
                self._service.events.close()


def run(service: Service, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Warm up, then serve until a signal."""

    def warm() -> None:
        gc.freeze()  # a full collection would walk every imported object, in the middle of some request
        on_ready()

    sys.setswitchinterval(SWITCH_INTERVAL)
    Server(service, warm).run([listener])
