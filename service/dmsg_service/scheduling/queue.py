"""A bounded queue of slate requests, and the policy that cuts it into batches."""

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter

from dmsg.inference.request import Slate, SlateRequest
from dmsg_service.deployments.deployment import Arm

FIRST_PACE = 0.003  # a guess
BATCH_WEIGHT = 0.25  # of a full batch, in the average


@dataclass(eq=False, slots=True)
class Ticket:
    arm: Arm
    request: SlateRequest
    cost: float  # in default requests
    answer: Callable[[Ticket, Slate | Exception], None]  # called on the event loop
    queued: float = field(default_factory=perf_counter)
    started: float = 0.0  # until a sampler takes it


class RequestQueue:
    """First come, first served. The event loop puts and withdraws; `samplers` threads take."""

    def __init__(self, *, samplers: int, max_batch: int, max_tickets: int, max_wait: float) -> None:
        self.samplers = samplers
        self._max_batch, self._max_tickets, self._max_wait = max_batch, max_tickets, max_wait
        self._tickets: deque[Ticket] = deque()
        self._cost = 0.0
        self._changing = threading.Lock()
        # A held lock for each idle sampler to sleep on. The last to rest wakes first, its caches still warm.
        self._idle: list[threading.Lock] = []
        self._closed = False
        self.pace = FIRST_PACE  # seconds for a default request, as a moving average

    def __len__(self) -> int:
        return len(self._tickets)

    def wait(self) -> float:
        """Seconds that a new ticket should expect to wait."""
        return self._cost * self.pace / self.samplers

    def full(self) -> bool:
        # Bounding the wait too keeps samplers from working on tickets about to miss their deadline.
        return len(self._tickets) >= self._max_tickets or self.wait() > self._max_wait

    def put(self, ticket: Ticket) -> None:
        with self._changing:
            self._tickets.append(ticket)
            self._cost += ticket.cost
            if self._idle:
                self._idle.pop().release()

    def withdraw(self, ticket: Ticket) -> None:
        """Drop a ticket that nobody waits for, unless a sampler has it already."""
        with self._changing:
            if not ticket.started:
                self._tickets.remove(ticket)
                self._forget(ticket.cost)

    def take(self) -> list[Ticket]:
        """Block until there is a ticket, then take this sampler's share of those waiting. Empty once closed.

        It never waits for a batch to fill: batches grow only because tickets arrive while samplers are busy.
        """
        while True:
            with self._changing:
                if self._tickets or self._closed:
                    return self._cut()
                self._idle.append(asleep := threading.Lock())
                asleep.acquire()
            asleep.acquire()

    def learn(self, cost: float, seconds: float) -> None:
        # A batch counts in proportion to its cost: in a tiny one, fixed costs would pass for a slow pace.
        weight = BATCH_WEIGHT * min(cost / self._max_batch, 1)
        self.pace += weight * (seconds / cost - self.pace)

    def close(self) -> None:
        with self._changing:
            self._closed = True
            while self._idle:
                self._idle.pop().release()

    def _cut(self) -> list[Ticket]:
        share = min(math.ceil(len(self._tickets) / self.samplers), self._max_batch)
        batch: list[Ticket] = []
        cost, now = 0.0, perf_counter()
        while len(batch) < share and (not batch or cost + self._tickets[0].cost <= self._max_batch):
            ticket = self._tickets.popleft()
            ticket.started = now
            cost += ticket.cost
            batch.append(ticket)
        self._forget(cost)
        return batch

    def _forget(self, cost: float) -> None:
        self._cost = self._cost - cost if self._tickets else 0.0  # rounding errors end with each backlog
