"""The parts of a running service, which every route finds in its request."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from dmsg_catalog.space import Progress, silent
from dmsg_service.deployments.builds import Builds
from dmsg_service.deployments.live import Live
from dmsg_service.deployments.source import Origin
from dmsg_service.events.log import EventLog
from dmsg_service.metrics import Metrics
from dmsg_service.scheduling.samplers import Samplers
from dmsg_service.settings import Settings


@dataclass
class Service:
    settings: Settings
    live: Live
    samplers: Samplers
    builds: Builds
    metrics: Metrics
    events: EventLog | None
    draining: bool = False
    reserved_bytes: int = 0  # by large request bodies


def assemble(settings: Settings, origin: Origin, progress: Progress = silent) -> Service:
    metrics = Metrics()
    events = EventLog(settings.events) if settings.events else None  # first: a wrong place fails at once
    live = Live(origin, metrics, progress)
    metrics.watch(lambda: live.current, events)
    return Service(settings, live, Samplers(live, settings, metrics), Builds(live), metrics, events)


async def _service(request: Request) -> Service:
    service: Service = request.scope["service"]
    return service


Running = Annotated[Service, Depends(_service)]
