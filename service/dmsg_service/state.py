"""The parts of a running service, which every route finds in its request."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from dmsg.inference.model import Model
from dmsg_service.deployments.live_catalog import LiveCatalog
from dmsg_service.deployments.source import Source
from dmsg_service.deployments.uploads import Builds
from dmsg_service.deployments.worker import Package
from dmsg_service.metrics import Metrics
from dmsg_service.scheduling.samplers import Samplers
from dmsg_service.settings import Settings


@dataclass
class Service:
    settings: Settings
    model: Model
    catalog: LiveCatalog
    samplers: Samplers
    builds: Builds
    metrics: Metrics
    draining: bool = False


def assemble(settings: Settings, model: Model, package: Package, source: Source) -> Service:
    metrics = Metrics()
    metrics.model.info({"version": model.version, "provider": model.provider, "precision": model.precision})
    catalog = LiveCatalog(model, source, metrics)
    samplers = Samplers(model, catalog, settings, metrics)
    return Service(settings, model, catalog, samplers, Builds(catalog, package), metrics)


async def _service(request: Request) -> Service:
    service: Service = request.scope["service"]
    return service


Running = Annotated[Service, Depends(_service)]
