"""The threads that run the models, and the two queues that feed them.

A batch cannot be interrupted, and the largest request costs hundreds of ordinary ones. So large requests have
a queue and threads of their own, at a lower priority: the operating system preempts them for the small ones.
"""

import asyncio
import math
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from time import perf_counter

from dmsg.errors import RequestError
from dmsg.inference.generator import generate, warm_up
from dmsg.inference.request import Slate, SlateRequest
from dmsg_service.deployments.deployment import Arm
from dmsg_service.deployments.live import Live
from dmsg_service.errors import ApiError
from dmsg_service.helpers.messages import Errand
from dmsg_service.helpers.pool import Helpers
from dmsg_service.metrics import Metrics
from dmsg_service.process import priority
from dmsg_service.scheduling.cost import LARGE, body_cost, cost
from dmsg_service.scheduling.queue import RequestQueue, Ticket
from dmsg_service.settings import Settings

STOP_WAIT = 0.25  # seconds for each thread, since a stuck one must not hold up the exit
STUCK_AFTER_PACES = 20  # times a batch's expected time, on top of `Settings.stuck_after`


class Samplers:
    """They hold no model: each ticket brings its arm's."""

    def __init__(self, live: Live, settings: Settings, metrics: Metrics) -> None:
        self._live, self._settings, self._metrics = live, settings, metrics
        model = live.current.model
        self.small, self.large = (
            RequestQueue(
                samplers=model.samplers,
                max_batch=model.max_batch,
                max_tickets=model.samplers * settings.max_queue,
                max_wait=settings.deadline / 2,
            )
            for _ in range(2)
        )
        self._helpers = Helpers(live, settings.max_processes)
        self._sampling_here = threading.Lock()
        self._stuck_at: dict[threading.Thread, float] = {}  # when each thread's batch will be long overdue
        metrics.queue_depth.set_function(lambda: len(self.small) + len(self.large))
        metrics.helpers.set_function(self._helpers.wanted)
        metrics.helpers_ready.set_function(self._helpers.ready)
        metrics.samplers.set_function(lambda: len(self._stuck_at))
        metrics.samplers_healthy.set_function(lambda: len(self._stuck_at) - len(self.faults()))

    def start(self) -> None:
        """Start the threads, and return once they are warm. They answer on the running event loop."""
        self._loop = asyncio.get_running_loop()
        warmed: list[Future[None]] = []
        for name, queue in (("small", self.small), ("large", self.large)):
            for number in range(queue.samplers):
                warmed.append(Future())
                thread = threading.Thread(
                    target=self._serve, args=(queue, warmed[-1]), name=f"sampler-{name}-{number}", daemon=True
                )
                self._stuck_at[thread] = math.inf
                thread.start()
        for each in warmed:
            each.result()
        self._helpers.start()

    def stop(self) -> None:
        self.small.close()
        self.large.close()
        self._helpers.stop()
        for thread in self._stuck_at:
            thread.join(STOP_WAIT)

    def faults(self) -> list[str]:
        now = perf_counter()
        return [
            f"{thread.name} is {'stuck' if thread.is_alive() else 'dead'}"
            for thread, stuck_at in self._stuck_at.items()
            if not thread.is_alive() or now > stuck_at
        ]

    def screen(self, body_size: int) -> None:
        """Refuse, before it is read, a body whose size alone sends it to a full queue."""
        if body_cost(body_size) >= LARGE:
            _admit(self.large)

    def submit(
        self,
        arm: Arm,
        request: SlateRequest,
        body_size: int,
        answer: Callable[[Ticket, Slate | Exception], None],
    ) -> Ticket:
        expected = cost(arm.model, request, body_size)
        queue = self._queue_for(expected)
        _admit(queue)
        ticket = Ticket(arm, request, expected, answer)
        queue.put(ticket)
        return ticket

    def withdraw(self, ticket: Ticket) -> None:
        """A request given up while it waits is never run."""
        self._queue_for(ticket.cost).withdraw(ticket)

    def _queue_for(self, expected: float) -> RequestQueue:
        return self.large if expected > LARGE else self.small

    def _serve(self, queue: RequestQueue, warmed: Future[None]) -> None:
        try:
            if queue is self.large:
                priority.step_back(priority.BACKGROUND)
            else:
                warm_up(self._live.current.model, self._live.current.catalog)
        except Exception as error:
            warmed.set_exception(error)
            return
        warmed.set_result(None)
        while self._run(queue, queue.take()):  # in no variable, so that an idle thread holds no catalog
            pass

    def _run(self, queue: RequestQueue, batch: list[Ticket]) -> bool:
        """False once the queue has closed."""
        if not batch:
            return False
        thread, started = threading.current_thread(), perf_counter()
        expected = sum(ticket.cost for ticket in batch)
        allowed = self._settings.stuck_after + STUCK_AFTER_PACES * expected * queue.pace
        self._stuck_at[thread] = started + allowed
        by_arm: dict[Arm, list[Ticket]] = {}
        for ticket in batch:
            by_arm.setdefault(ticket.arm, []).append(ticket)
        generate_for = self._generate_anywhere if queue is self.small else self._generate
        for arm, tickets in by_arm.items():
            results = generate_for(arm, [ticket.request for ticket in tickets])
            with suppress(RuntimeError):  # the loop has closed: the batch outlived the drain
                self._loop.call_soon_threadsafe(self._deliver, tickets, results)
        queue.learn(expected, perf_counter() - started)
        self._stuck_at[thread] = math.inf
        return True

    def _generate_anywhere(self, arm: Arm, requests: list[SlateRequest]) -> Sequence[Slate | Exception]:
        """Here if no other small batch is, which saves the messages; otherwise in a free helper."""
        if self._sampling_here.acquire(blocking=False):
            try:
                return self._generate(arm, requests)
            finally:
                self._sampling_here.release()
        errand = Errand((arm.model.version, arm.catalog.version), arm.search, requests)
        slates = self._helpers.run(errand)
        left = [request for request, slate in zip(requests, slates, strict=True) if slate is None]
        made_here = iter(self._generate(arm, left) if left else ())
        return [slate or next(made_here) for slate in slates]

    def _generate(self, arm: Arm, requests: list[SlateRequest]) -> Sequence[Slate | Exception]:
        try:
            return generate(arm.model, arm.catalog, requests, search_only=arm.search)
        except Exception as error:
            self._metrics.batch_failures.inc()
            return [error] * len(requests)

    def _deliver(self, tickets: list[Ticket], results: Sequence[Slate | Exception]) -> None:
        for ticket, result in zip(tickets, results, strict=True):
            if isinstance(result, Exception) and result.__traceback__:
                _drop_frames(result)
            ticket.answer(ticket, result)
        self._metrics.batch_size.observe(len(tickets))


def _drop_frames(error: Exception) -> None:
    """They would keep the batch's catalog alive until the next full collection. The log gets their text."""
    if not isinstance(error, RequestError):
        error.add_note("".join(traceback.format_exception(error)))
    error.__traceback__ = error.__context__ = error.__cause__ = None


def _admit(queue: RequestQueue) -> None:
    if queue.full():
        retry = {"Retry-After": str(int(queue.wait()) + 1)}
        raise ApiError(429, "overloaded", "the queue is full; try again shortly", headers=retry)
