"""Slow changes, which go on whether or not the client waits, and what became of them."""

import asyncio
import secrets
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from dmsg_catalog.space import Progress
from dmsg_service.deployments.live import Live
from dmsg_service.errors import ApiError, api_error

MAX_PENDING = 4  # of each kind
REMEMBERED = 100

Kind = Literal["catalog", "model"]  # those of one kind run in order, and never hold up the other
State = Literal["queued", "building", "active", "previewed", "failed"]


@dataclass(eq=False)
class Build:
    request_id: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    state: State = "queued"
    stage: str | None = None
    done: int = 0
    total: int = 0
    result: dict[str, Any] = field(default_factory=dict)
    failure: ApiError | None = None
    task: asyncio.Task[None] = field(init=False)


Work = Callable[[Progress], Awaitable[dict[str, Any]]]


class Builds:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._builds: dict[str, Build] = {}
        self._pending: Counter[Kind] = Counter()
        self._turns: dict[Kind, asyncio.Lock] = defaultdict(asyncio.Lock)

    def get(self, build: str) -> Build:
        if build not in self._builds:
            message = "this replica knows no such build; see GET /catalog or GET /model for the result"
            raise ApiError(404, "not_found", message)
        return self._builds[build]

    @contextmanager
    def place(self, kind: Kind) -> Iterator[None]:
        """One of the places in the queue, to hold from before a body is read until its build ends."""
        if self._pending[kind] >= MAX_PENDING:
            message = f"{MAX_PENDING} {kind} changes are under way already"
            raise ApiError(429, "overloaded", message, headers={"Retry-After": "5"})
        self._pending[kind] += 1
        try:
            yield
        finally:
            self._pending[kind] -= 1

    def start(self, kind: Kind, work: Work, held: AsyncExitStack, request_id: str) -> Build:
        """Queue the work. What `held` holds is let go when it ends."""
        build = Build(request_id)
        build.task = asyncio.create_task(self._run(build, self._turns[kind], work, held.pop_all()))
        self._builds[build.id] = build
        if len(self._builds) > REMEMBERED:
            del self._builds[next(iter(self._builds))]
        return build

    async def stop(self) -> None:
        tasks = [build.task for build in self._builds.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, build: Build, turn: asyncio.Lock, work: Work, held: AsyncExitStack) -> None:
        def progress(stage: str, done: int, total: int) -> None:
            self._live.check_running()
            build.stage, build.done, build.total = stage, done, total

        try:
            async with held, turn:
                build.state, build.stage = "building", "starting"
                build.result = await work(progress)
        except Exception as error:
            failure = api_error(error, build.request_id)
            # A copy, without the frames that hold a model or a catalog.
            copy = ApiError(failure.status, failure.code, failure.message, failure.field, failure.headers)
            build.state, build.failure = "failed", copy
        else:
            build.state, build.stage = "previewed" if build.result.get("dry_run") else "active", None
