"""What a caller asks for and gets back: the same fields over HTTP, on the command line and in Python."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from dmsg.errors import RequestError

MAX_PROMPT = 2_000
MAX_SIZE = 100
MAX_STEPS = 1_000
MAX_EXCLUDE = 10_000
MAX_SEED = 2**63 - 1
DEFAULT_STEPS = 50

Order = Literal["centroid", "model", "shuffle"]


class SlateRequest(BaseModel):
    """A prompt, and how to turn it into a slate."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"prompt": "camera kit for travel", "size": 5}]},
    )

    prompt: str = Field(min_length=1, max_length=MAX_PROMPT, description="What the slate is for.")
    size: int | None = Field(
        default=None, ge=1, le=MAX_SIZE, description="Default: the model's slate length."
    )
    seed: int | None = Field(default=None, ge=0, le=MAX_SEED, description="Repeats a slate. Default: random.")
    steps: int = Field(default=DEFAULT_STEPS, ge=1, le=MAX_STEPS, description="DDIM steps.")
    freshness: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="0 is the safest slate, 1 the most varied. Default: the model's.",
    )
    order: Order = Field(default="centroid", description="Most typical item first, as sampled, or shuffled.")
    exclude: list[str] = Field(
        default=[],
        max_length=MAX_EXCLUDE,
        strict=False,
        fail_fast=True,
        description="Ids that must not appear.",
    )
    include: list[str] = Field(
        default=[], max_length=MAX_SIZE, strict=False, description="Ids that the slate is built around."
    )
    filter: dict[str, Any] = Field(
        default={},
        description="For each attribute a value, a list of values, or a range with `min` and `max`.",
        examples=[{"category": ["Cameras", "Audio"], "price": {"min": 5, "max": 50}}],
    )
    max_per: dict[str, Annotated[int, Field(ge=1)]] = Field(
        default={},
        description="At most that many items with one value of an attribute.",
        examples=[{"brand": 1}],
    )

    @field_validator("prompt")
    @classmethod
    def _has_text(cls, prompt: str) -> str:
        if prompt.isspace():
            raise ValueError("must not be blank")
        return prompt


def request_error(error: ValidationError) -> RequestError:
    """The first fault that validation found, by field."""
    first = error.errors(include_input=False)[0]
    name = ".".join(str(part) for part in first["loc"]) or "body"
    return RequestError(name, first["msg"].removeprefix("Value error, "))


@dataclass(frozen=True)
class SlateItem:
    id: str
    title: str
    score: float
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Slate:
    items: list[SlateItem]
    seed: int
    model: str  # the model's version
    catalog: str  # the catalog's version
    truncated: bool  # the encoder had to cut the prompt
    # Seconds in encode, sample and round. orjson leaves out fields that start with an underscore.
    _timings: dict[str, float] = field(default_factory=dict, compare=False, repr=False)

    @property
    def timings(self) -> dict[str, float]:
        return self._timings
