"""A bounded queue of slate requests, and the policy that cuts it into batches."""

import asyncio
import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from dmsg.inference.request import Slate, SlateRequest


@dataclass(eq=False, slots=True)
class Ticket:
    request: SlateRequest
    work: int  # slots x steps
    reply: asyncio.Future[Slate | Exception]
    queued: float = field(default_factory=time.perf_counter)
    started: float = 0.0  # until a sampler takes it


class RequestQueue:
    """First come, first served. The event loop puts and withdraws; `samplers` threads take."""

    def __init__(
        self, *, samplers: int, max_batch: int, batch_work: int, max_tickets: int, max_wait: float
    ) -> None:
        self.samplers = samplers
        self._max_batch, self._batch_work = max_batch, batch_work
        self._max_tickets, self._max_wait = max_tickets, max_wait
        self._tickets: deque[Ticket] = deque()
        self._work = 0
        self._changed = threading.Condition()
        self._closed = False
        self.pace = 20e-6  # seconds for a unit of work: a first guess, then a moving average

    def __len__(self) -> int:
        return len(self._tickets)

    def wait(self) -> float:
        """Seconds that a new ticket should expect to wait."""
        return self._work * self.pace / self.samplers

    def full(self) -> bool:
        # Bounding the wait too keeps samplers from working on tickets about to miss their deadline.
        return len(self._tickets) >= self._max_tickets or self.wait() > self._max_wait

    def put(self, ticket: Ticket) -> None:
        with self._changed:
            self._tickets.append(ticket)
            self._work += ticket.work
            self._changed.notify()

    def withdraw(self, ticket: Ticket) -> None:
        """Drop a ticket that nobody waits for, unless a sampler has it already."""
        with self._changed:
            if not ticket.started:
                self._tickets.remove(ticket)
                self._work -= ticket.work

    def take(self) -> list[Ticket]:
        """Block until there is a ticket, then take this sampler's share of those waiting. Empty once closed.

        It never waits for a batch to fill: batches grow only because tickets arrive while samplers are busy.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._tickets or self._closed)
            share = min(math.ceil(len(self._tickets) / self.samplers), self._max_batch)
            batch: list[Ticket] = []
            work, now = 0, time.perf_counter()
            while len(batch) < share and (not batch or work + self._tickets[0].work <= self._batch_work):
                ticket = self._tickets.popleft()
                ticket.started = now
                work += ticket.work
                batch.append(ticket)
            self._work -= work
            return batch

    def learn(self, work: int, seconds: float) -> None:
        # A batch counts in proportion to its work: in a tiny one, fixed costs would pass for a slow pace.
        weight = 0.25 * min(work / self._batch_work, 1)
        self.pace += weight * (seconds / work - self.pace)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
