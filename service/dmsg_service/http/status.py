"""Probes and figures. They run on the event loop and wait for nothing, so they answer under overload."""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import PlainTextResponse, Response

from dmsg_service.errors import ApiError
from dmsg_service.http.schemas import Probe, Stats, errors
from dmsg_service.metrics import WINDOW
from dmsg_service.state import Running

router = APIRouter(tags=["status"])


@router.get("/livez", responses=errors(503))
async def check_liveness(service: Running) -> Probe:
    """503 when a sampler is dead or stuck, which only a restart mends."""
    if faults := service.samplers.faults():
        raise ApiError(503, "sampler_failed", ", ".join(faults))
    return Probe()


@router.get("/readyz", responses=errors(503))
async def check_readiness(service: Running) -> Probe:
    """503 when not live, draining or damaged. Overload and an unreachable store leave the service ready."""
    if service.draining:
        raise ApiError(503, "shutting_down", "the service is draining")
    if faults := service.live.faults():
        raise ApiError(503, "catalog_damaged", ", ".join(faults))
    return await check_liveness(service)


@router.get("/stats")
async def get_stats(service: Running) -> Stats:
    """Latency over the last minute, null when idle, and what is being served."""
    serving = service.live.current
    model = serving.model
    requests, percentiles = service.metrics.recent.summary()
    p50, p95, p99 = (round(seconds * 1000, 2) if requests else None for seconds in percentiles)
    return Stats(
        window_s=WINDOW,
        requests=requests,
        p50_ms=p50,
        p95_ms=p95,
        p99_ms=p99,
        model=model.version,
        provider=model.provider,
        size=model.length,
        freshness=model.freshness,
        catalog=serving.catalog.version,
        admin=service.settings.admin_token is not None,
        events=service.events is not None,
        experiment=serving.experiment,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(service: Running) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
