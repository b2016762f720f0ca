"""POST /events."""

from contextlib import closing

from fastapi import APIRouter, Request

from dmsg_service.errors import ApiError
from dmsg_service.events.records import EventBatch, Received
from dmsg_service.http.guards import Reservation, as_json, limited, require_secret
from dmsg_service.http.schemas import API_KEY, errors, json_request
from dmsg_service.settings import MAX_EVENTS_BODY
from dmsg_service.state import Running

router = APIRouter(tags=["slates"])


@router.post(
    "/events",
    status_code=202,
    responses=errors(401, 404, 408, 413, 422, 429, 503),
    openapi_extra={**API_KEY, **json_request(EventBatch)},
)
async def record_events(request: Request, service: Running) -> Received:
    """Record what people did with slates' items. An event that is sent again counts once."""
    if service.settings.api_key:
        require_secret(request, "API key", service.settings.api_key)
    if service.events is None:
        raise ApiError(404, "events_off", "nothing is recorded: start the service with --events")
    body = bytearray()
    with closing(Reservation(service)) as reservation:
        async for chunk in limited(request, MAX_EVENTS_BODY).stream():
            body += chunk
            reservation.grow_to(len(body))
    batch = EventBatch.model_validate_json(as_json(bytes(body)))
    if not service.events.events(batch):
        message = "the event log cannot be written just now; none of these events was recorded"
        raise ApiError(503, "events_unavailable", message, headers={"Retry-After": "5"})
    return Received(accepted=len(batch.events))
