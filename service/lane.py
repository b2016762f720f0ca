"""A bounded queue of slate requests, and the policy that cuts it into batches."""

import asyncio
import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from inference.request import Slate, SlateRequest


@dataclass(eq=False, slots=True)
class Job:
    request: SlateRequest
    work: int  # slots x steps
    reply: asyncio.Future[Slate | Exception]
    queued: float = field(default_factory=time.perf_counter)
    started: float = 0.0  # until a sampler takes it


class Lane:
    """First come, first served. The event loop puts and withdraws; `samplers` threads take."""

    def __init__(
        self, *, samplers: int, max_batch: int, batch_work: int, max_jobs: int, max_wait: float
    ) -> None:
        self.samplers = samplers
        self._max_batch, self._batch_work = max_batch, batch_work
        self._max_jobs, self._max_wait = max_jobs, max_wait
        self._jobs: deque[Job] = deque()
        self._work = 0
        self._changed = threading.Condition()
        self._closed = False
        self.pace = 20e-6  # seconds for a unit of work: a first guess, then a moving average

    def __len__(self) -> int:
        return len(self._jobs)

    def wait(self) -> float:
        """Seconds that a new job should expect to wait."""
        return self._work * self.pace / self.samplers

    def full(self) -> bool:
        # Bounding the wait too keeps samplers from spending themselves on jobs about to miss their deadline.
        return len(self._jobs) >= self._max_jobs or self.wait() > self._max_wait

    def put(self, job: Job) -> None:
        with self._changed:
            self._jobs.append(job)
            self._work += job.work
            self._changed.notify()

    def withdraw(self, job: Job) -> None:
        """Drop a job that nobody waits for, unless a sampler has it already."""
        with self._changed:
            if not job.started:
                self._jobs.remove(job)
                self._work -= job.work

    def take(self) -> list[Job]:
        """Block until there is a job, then take this sampler's share of those waiting. Empty once closed.

        It never waits for a batch to fill: batches grow only because jobs arrive while samplers are busy.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed)
            share = min(math.ceil(len(self._jobs) / self.samplers), self._max_batch)
            batch: list[Job] = []
            work, now = 0, time.perf_counter()
            while len(batch) < share and (not batch or work + self._jobs[0].work <= self._batch_work):
                job = self._jobs.popleft()
                job.started = now
                work += job.work
                batch.append(job)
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
