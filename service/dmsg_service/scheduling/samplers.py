"""The threads that run the model, and the two queues that feed them.

A batch cannot be interrupted, and the largest request costs 400 ordinary ones. So large requests have a queue
and threads of their own, at a lower priority: the operating system preempts them for the small ones.
"""

import asyncio
import math
import threading
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from dmsg.errors import RequestError
from dmsg.inference.generator import generate, warm_up, work
from dmsg.inference.request import Slate, SlateRequest
from dmsg_service.deployments.live import Live
from dmsg_service.errors import ApiError
from dmsg_service.metrics import Metrics
from dmsg_service.process import priority
from dmsg_service.scheduling.queue import RequestQueue, Ticket
from dmsg_service.settings import Settings

LARGE = 4  # a request is large above this many times the default's work


class Samplers:
    def __init__(self, live: Live, settings: Settings, metrics: Metrics) -> None:
        self._live, self._settings, self._metrics = live, settings, metrics
        model = live.current.model
        default_work = work(model, SlateRequest(prompt="default"))
        self._large_above = LARGE * default_work
        self.small, self.large = (
            RequestQueue(
                samplers=model.samplers,
                max_batch=model.max_batch,
                batch_work=model.max_batch * default_work,
                max_tickets=model.samplers * settings.max_queue,
                max_wait=settings.deadline / 2,
            )
            for _ in range(2)
        )
        self._stuck_at: dict[threading.Thread, float] = {}  # when each thread's batch will be long overdue
        metrics.queue_depth.set_function(lambda: len(self.small) + len(self.large))
        metrics.samplers.set_function(lambda: len(self._stuck_at))
        metrics.samplers_healthy.set_function(lambda: len(self._stuck_at) - len(self.faults()))

    def start(self) -> None:
        """Start the threads, and return once they are warm."""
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

    def stop(self) -> None:
        self.small.close()
        self.large.close()
        for thread in self._stuck_at:
            thread.join(0.25)

    def faults(self) -> list[str]:
        now = time.perf_counter()
        return [
            f"{thread.name} is {'stuck' if thread.is_alive() else 'dead'}"
            for thread, stuck_at in self._stuck_at.items()
            if not thread.is_alive() or now > stuck_at
        ]

    def admit(self, queue: RequestQueue) -> None:
        if queue.full():
            self._metrics.refusals.labels("overloaded").inc()
            retry = {"Retry-After": str(int(queue.wait()) + 1)}
            raise ApiError(429, "overloaded", "the queue is full; try again shortly", headers=retry)

    async def slate(self, request: SlateRequest, receive: Receive) -> tuple[Slate, float]:
        """The slate, and the seconds that it queued for. A request given up while it waits is never run."""
        ticket = Ticket(
            request, work(self._live.current.model, request), asyncio.get_running_loop().create_future()
        )
        queue = self.large if ticket.work > self._large_above else self.small
        self.admit(queue)
        queue.put(ticket)
        client_left = asyncio.ensure_future(receive())  # after the body, the only message is a disconnect
        try:
            await asyncio.wait((ticket.reply, client_left), return_when=asyncio.FIRST_COMPLETED)
        finally:
            client_left.cancel()
            if ticket.reply.cancel():
                queue.withdraw(ticket)
        if ticket.reply.cancelled():
            self._metrics.refusals.labels("client_left").inc()
            raise ClientDisconnect
        if isinstance(result := ticket.reply.result(), Exception):
            raise result
        return result, ticket.started - ticket.queued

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
        while batch := queue.take():
            self._run(queue, batch)

    def _run(self, queue: RequestQueue, batch: list[Ticket]) -> None:
        thread, started = threading.current_thread(), time.perf_counter()
        batch_work = sum(ticket.work for ticket in batch)
        self._stuck_at[thread] = started + self._settings.stuck_after + 20 * batch_work * queue.pace
        self._metrics.batch_size.observe(len(batch))
        results: Sequence[Slate | Exception]
        try:
            # Reading `current` once pins one version for the whole batch, and frees it when the batch ends.
            arm = self._live.current.arm(None)
            results = generate(arm.model, arm.catalog, [arm.request(ticket.request) for ticket in batch])
            queue.learn(batch_work, time.perf_counter() - started)
        except Exception as error:
            self._metrics.batch_failures.inc()
            results = [error] * len(batch)
        self._stuck_at[thread] = math.inf
        with suppress(RuntimeError):  # the loop has closed: the batch outlived the drain
            batch[0].reply.get_loop().call_soon_threadsafe(_deliver, batch, results)


def _deliver(batch: list[Ticket], results: Sequence[Slate | Exception]) -> None:
    for ticket, result in zip(batch, results, strict=True):
        # An error's frames would keep the batch's catalog alive until the next full collection.
        if isinstance(result, RequestError):
            result.__traceback__ = result.__context__ = result.__cause__ = None
        elif isinstance(result, Exception):
            traceback.clear_frames(result.__traceback__)
        if not ticket.reply.cancelled():
            ticket.reply.set_result(result)
