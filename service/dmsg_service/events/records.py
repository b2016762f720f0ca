"""What is recorded, and the log's stored format. docs/events.md describes each column."""

from typing import Literal, get_args

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
FORMAT_FOLDER = f"format-{FORMAT}"
MAX_EVENTS = 1_000  # in one request
MAX_SLATE_ID = 128
MAX_ITEM_ID = 2_000

EventType = Literal["click", "add", "purchase", "skip"]
EVENT_TYPES: tuple[str, ...] = get_args(EventType)

_TIME = pa.timestamp("us", tz="UTC")
_TEXTS = pa.list_(pa.string())
SCHEMAS = {
    "slates": pa.schema(
        {
            "time": _TIME,
            "slate_id": pa.string(),
            "user": pa.string(),  # hashed
            "experiment": pa.string(),
            "shares": pa.string(),  # JSON: each arm's share of the users, the control arm first
            "arm": pa.string(),
            "model": pa.string(),
            "catalog": pa.string(),
            "prompt": pa.string(),
            "context": _TEXTS,
            "include": _TEXTS,
            "items": _TEXTS,
            "titles": _TEXTS,
            "seconds": pa.float32(),
        },
        metadata={"dmsg.format": str(FORMAT)},
    ),
    "events": pa.schema(
        {"time": _TIME, "slate_id": pa.string(), "item": pa.string(), "type": pa.string()},
        metadata={"dmsg.format": str(FORMAT)},
    ),
}


class Event(BaseModel):
    """What someone did with one item of a slate."""

    model_config = ConfigDict(extra="forbid", strict=True)

    slate_id: str = Field(min_length=1, max_length=MAX_SLATE_ID, description="From the slate's reply.")
    item: str = Field(min_length=1, max_length=MAX_ITEM_ID, description="The item's id in that reply.")
    type: EventType


class EventBatch(BaseModel):
    """Events to record. One that is sent again counts once."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        json_schema_extra={
            "examples": [{"events": [{"slate_id": "5f0c9a7e31d2b846", "item": "a-17", "type": "click"}]}]
        },
    )

    events: list[Event] = Field(min_length=1, max_length=MAX_EVENTS, fail_fast=True)


class Received(BaseModel):
    accepted: int
