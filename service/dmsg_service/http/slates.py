"""POST /slate, answered on the connection itself.

A slate takes a millisecond or two, so ASGI's task, FastAPI's routing and their awaits would be a tenth of it,
and several times what a refusal may cost. Callbacks on uvicorn's request cycle do the same work.
"""

import asyncio
from time import perf_counter
from typing import Annotated, Literal
from urllib.parse import parse_qs

import orjson
from fastapi import APIRouter, Query
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from dmsg.errors import RequestError, StoreError
from dmsg.inference.request import Slate, SlateRequest
from dmsg_service.deployments.deployment import SEARCH, Arm
from dmsg_service.errors import ApiError, api_error, server_fault
from dmsg_service.http import schemas
from dmsg_service.http.gateway import Visit, new_id
from dmsg_service.http.guards import Reservation, as_json, check_secret, check_size
from dmsg_service.http.origins import Headers
from dmsg_service.metrics import STAGES
from dmsg_service.scheduling.queue import Ticket
from dmsg_service.settings import MAX_SLATE_BODY
from dmsg_service.state import Service

ROUTE = "/slate"
SLATE_ID_DIGITS = 24
COMPARISON = "(search)"  # in place of an arm's name, which cannot start with a bracket
SERVER_TIMING = ", ".join(f"{name};dur=%.2f" for name in (*STAGES, "total")).encode()
REPLY = b"%bcontent-type: application/json\r\ncontent-length: %d\r\n%b\r\n\r\n%b"

router = APIRouter(tags=["slates"])


@router.post(
    ROUTE,
    response_model=schemas.SlateReply,
    responses=schemas.errors(401, 413, 422, 429, 500, 503),
    openapi_extra={**schemas.API_KEY, **schemas.json_request(SlateRequest)},
)
def make_slate(
    model: Annotated[
        Literal["search"] | None, Query(description="Ask the built-in search instead. Never recorded.")
    ] = None,
) -> None:
    """Turn a prompt into a slate. The `Server-Timing` header says where the milliseconds went."""
    raise AssertionError("only the OpenAPI document reads this route: SlateCall answers it")


class SlateCall:
    """Read the body, queue the request, and reply. Every method runs on the event loop."""

    def __init__(
        self, service: Service, cycle: RequestResponseCycle, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._service, self._cycle, self._loop = service, cycle, loop
        self._visit = Visit(service, cycle.scope)  # type: ignore[arg-type]
        self._reservation = Reservation(service)
        self._deadline: asyncio.TimerHandle | None = None
        self._ticket: Ticket | None = None

    def advance(self) -> None:
        """Go as far as what has arrived allows."""
        cycle = self._cycle
        if self._ticket or cycle.response_complete:
            return
        try:
            if self._deadline is None:
                self._check_head()
            check_size(len(cycle.body), MAX_SLATE_BODY)
            self._reservation.grow_to(len(cycle.body))
            if cycle.more_body or cycle.flow.write_paused:  # or earlier replies lie unread
                self._wait_for_client()
            else:
                self._queue()
        except Exception as error:
            self._fail(error)

    def abandon(self) -> None:
        self._fail(ClientDisconnect())

    def _check_head(self) -> None:
        headers, key = self._visit.headers, self._service.settings.api_key
        self._visit.check_host()
        if key:
            check_secret(headers.get(b"authorization", b""), "API key", key)
        size = int(headers.get(b"content-length", 0))
        check_size(size, MAX_SLATE_BODY)
        self._service.samplers.screen(size)

    def _wait_for_client(self) -> None:
        cycle = self._cycle
        self._start_deadline()
        if cycle.waiting_for_100_continue:
            cycle.waiting_for_100_continue = False
            cycle.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if cycle.more_body:
            cycle.flow.resume_reading()

    def _queue(self) -> None:
        cycle, samplers = self._cycle, self._service.samplers
        body, cycle.body = bytes(cycle.body), bytearray()
        asked = SlateRequest.model_validate_json(as_json(body))
        self._deployment = serving = self._service.live.current
        if (query := cycle.scope["query_string"]) and _asks_for_search(query):
            arm = Arm(COMPARISON, 0, serving.model, serving.catalog, search=True)
        else:
            arm = serving.arm(asked.user)
        self._ticket = samplers.submit(arm, arm.request(asked), len(body), self._answer)
        self._start_deadline()

    def _start_deadline(self) -> None:
        if self._deadline is None:
            self._deadline = self._loop.call_later(self._service.settings.deadline, self._expire)

    def _expire(self) -> None:
        message = f"no slate within the deadline of {self._service.settings.deadline:g} s"
        self._fail(ApiError(503, "deadline_exceeded", message, headers={"Retry-After": "1"}))

    def _answer(self, ticket: Ticket, result: Slate | Exception) -> None:
        if self._cycle.response_complete:
            return
        if isinstance(result, RequestError | StoreError):
            self._fail(result)
        elif isinstance(result, Exception):  # a broken model or catalog is not this client's fault
            self._fail(server_fault(result, self._visit.id))
        else:
            try:
                self._serve(ticket, result)
            except Exception as error:
                self._fail(error)

    def _serve(self, ticket: Ticket, slate: Slate) -> None:
        arm, serving, asked, slate_id = ticket.arm, self._deployment, ticket.request, new_id(SLATE_ID_DIGITS)
        counts = arm.name != COMPARISON
        arm_name = arm.name if counts and serving.experiment else None
        ours = orjson.dumps({"slate_id": slate_id, "arm": arm_name})
        body = b"%b,%b" % (orjson.dumps(slate)[:-1], ours[1:])  # one object, with the fields of both
        stages = (ticket.started - ticket.queued, *[slate.timings[stage] for stage in STAGES[1:]])
        total = perf_counter() - self._visit.arrived
        timing = SERVER_TIMING % (*[seconds * 1000 for seconds in stages], total * 1000)
        self._reply(200, [(b"server-timing", timing)], body)

        self._service.metrics.answered(arm.name, slate, stages, total)
        if counts and self._service.events:
            self._service.events.slate(
                slate_id=slate_id,
                user=asked.user,
                experiment=serving.experiment,
                shares=serving.shares,
                arm=arm_name,
                model=arm.made_by,
                catalog=slate.catalog,
                prompt=asked.prompt,
                context=asked.context,
                include=asked.include,
                items=slate.items,
                seconds=total,
            )

    def _fail(self, cause: Exception) -> None:
        error = api_error(cause, self._visit.id)
        if self._cycle.response_complete:
            return
        if self._ticket:
            self._service.samplers.withdraw(self._ticket)
        self._service.metrics.failed(error.code)
        headers = [(name.lower().encode(), value.encode()) for name, value in (error.headers or {}).items()]
        self._reply(error.status, headers, orjson.dumps({"error": error.detail(self._visit.id)}))

    def _reply(self, status: int, headers: Headers, body: bytes) -> None:
        cycle = self._cycle
        # A client that was never told to continue may or may not send its body.
        last = not cycle.keep_alive or (cycle.waiting_for_100_continue and cycle.more_body)
        if last:
            headers.append((b"connection", b"close"))
        if not cycle.transport.is_closing():
            headers += cycle.default_headers + self._visit.reply_headers()
            lines = b"\r\n".join(map(b": ".join, headers))
            cycle.transport.write(REPLY % (STATUS_LINE[status], len(body), lines, body))
            if last:
                cycle.transport.close()
        cycle.response_started = cycle.response_complete = True
        cycle.body = bytearray()
        if self._deadline:
            self._deadline.cancel()
        self._ticket = None  # it refers back to this call, and holds a catalog
        self._reservation.close()
        self._visit.record(ROUTE, status)
        cycle.on_response()


def _asks_for_search(query: bytes) -> bool:
    models = parse_qs(query.decode("latin-1"), keep_blank_values=True).get("model", [])
    if models not in ([], [SEARCH]):
        raise RequestError("model", "in the query, it can only be `search`")
    return bool(models)
