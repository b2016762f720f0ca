"""Bodies and replies, as the OpenAPI document shows them. The slate's own are in `dmsg.inference.request`."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from dmsg.inference.request import Slate

SECURITY_SCHEMES = {name: {"type": "http", "scheme": "bearer"} for name in ("apiKey", "adminToken")}
API_KEY: dict[str, Any] = {"security": [{}, {"apiKey": []}]}  # only where the operator has set one
ADMIN_TOKEN: dict[str, Any] = {"security": [{"adminToken": []}]}

SLATE_EXAMPLE = {
    "items": [
        {"id": "a-17", "title": "Compact travel tripod", "score": 1.32, "attributes": {"price": 39.0}},
        {"id": "a-52", "title": "Padded camera sling bag", "score": 1.27, "attributes": {"price": 45.5}},
    ],
    "seed": 7,
    "model": "3f9a61c07b2e",
    "catalog": "c41d08e5a977",
    "truncated": False,
    "understood": [{"kind": "price", "words": "under $50", "label": "at most 50", "value": {"max": 50}}],
    "short_because": None,
    "slate_id": "5f0c9a7e31d2b8460ac3e912",
    "arm": None,
}


@dataclass(frozen=True, kw_only=True)
class SlateReply(Slate):
    """A slate, the id that its events refer to, and the experiment's arm that made it, if one is running."""

    slate_id: str
    arm: str | None


class ErrorDetail(BaseModel):
    code: str = Field(examples=["invalid_request"])
    message: str = Field(examples=["size: Input should be less than or equal to 100"])
    field: str | None = Field(examples=["size"])
    request_id: str = Field(examples=["9c1f0b7a4e52d386"])


class ErrorReply(BaseModel):
    error: ErrorDetail


class Probe(BaseModel):
    status: Literal["ok"] = "ok"


class Stats(BaseModel):
    window_s: int
    requests: int = Field(description="Slates answered in the window.")
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    model: str
    provider: str
    size: int = Field(description="The model's default.")
    freshness: float = Field(description="The model's default.")
    catalog: str
    admin: bool = Field(description="Whether the admin routes are on.")
    events: bool = Field(description="Whether slates and events are recorded.")
    experiment: str | None = Field(description="The one that is running.")


def json_request(model: type[BaseModel]) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body, so as to check it before parsing."""
    content = {"application/json": {"schema": model.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """`responses` for a route that may fail with these statuses."""
    return {status: {"model": ErrorReply} for status in statuses}
