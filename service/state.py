"""The parts of a running service, which every route finds in its request."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from inference.model import Model
from service.builder import Package
from service.builds import Builds
from service.live_catalog import LiveCatalog
from service.metrics import Metrics
from service.samplers import Samplers
from service.settings import Settings
from service.source import Source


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
