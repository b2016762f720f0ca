"""Under a backlog, let the event loop read its sockets in rounds.

Each time that it wakes for one request, it takes a core and the GIL from a sampler and cools its caches. That
costs several times what the request's own parsing or refusal does.
"""

import asyncio
from time import sleep

from dmsg_service.scheduling.queue import RequestQueue

SHARE_OF_WAIT = 0.1  # so the samplers never run dry meanwhile
SHORTEST, LONGEST = 0.001, 0.02  # seconds


class Pauses:
    def __init__(self, queue: RequestQueue) -> None:
        self._queue = queue
        self._due = self._accepted = False

    def after_read(self) -> None:
        if not self._due and self._seconds() >= SHORTEST:
            self._due = True
            asyncio.get_running_loop().call_soon(self._pause)

    def after_accept(self) -> None:
        """The loop accepts one connection a round, so more may be waiting."""
        self._accepted = True

    def _pause(self) -> None:
        if not self._accepted:
            sleep(self._seconds())
        self._due = self._accepted = False

    def _seconds(self) -> float:
        return min(self._queue.wait() * SHARE_OF_WAIT, LONGEST)
