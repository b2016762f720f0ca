"""What a caller asks for and gets back: the same fields over HTTP, on the command line and in Python."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dmsg.errors import RequestError

MAX_PROMPT = 2_000
MAX_SIZE = 100
MAX_STEPS = 1_000
MAX_EXCLUDE = 10_000
MAX_CONTEXT = 100
MAX_FIELDS = 200
MAX_USER = 256
MAX_SEED = 2**63 - 1
DEFAULT_STEPS = 50
DEFAULT_FRESHNESS = 0.5  # stands for whatever setting training chose

Order = Literal["centroid", "model", "shuffle"]
ShortBecause = Literal["nothing_suits", "few_suit", "few_eligible", "max_per", "budget"]


class SlateRequest(BaseModel):
    """A prompt, and how to turn it into a slate."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"prompt": "camera kit for travel", "size": 5}]},
    )

    prompt: str = Field(
        default="",
        max_length=MAX_PROMPT,
        description="What the slate is for. Optional when `context` or `include` is given.",
    )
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
        default_factory=list,
        max_length=MAX_EXCLUDE,
        strict=False,
        fail_fast=True,
        description="Ids that must not appear.",
    )
    include: list[str] = Field(
        default_factory=list,
        max_length=MAX_SIZE,
        strict=False,
        description="Ids that the slate is built around.",
    )
    context: list[str] = Field(
        default_factory=list,
        max_length=MAX_CONTEXT,
        strict=False,
        fail_fast=True,
        description="Ids that the user already has. They steer the slate, and never appear in it.",
    )
    filter: dict[str, Any] = Field(
        default_factory=dict,
        description="For each attribute a value, a list of values, `not`, or a range with `min` and `max`.",
        examples=[{"category": ["Cameras", "Audio"], "price": {"min": 5, "max": 50}}],
    )
    max_per: dict[str, Annotated[int, Field(ge=1)]] = Field(
        default_factory=dict,
        description="At most that many items with one value of an attribute.",
        examples=[{"brand": 1}],
    )
    budget: float | None = Field(
        default=None, ge=0, description="The most that the slate's prices may add up to."
    )
    fill: bool = Field(default=False, description="Fill the slate even with items that do not suit.")
    literal: bool = Field(
        default=False, description="Take no limits and no spelling corrections from the prompt."
    )
    fields: list[str] | None = Field(
        default=None,
        max_length=MAX_FIELDS,
        strict=False,
        description="The attributes to return. Default: all the public ones.",
    )
    user: str | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_USER,
        description="An opaque id that keeps one person in one arm of an experiment.",
    )

    @model_validator(mode="after")
    def _asks_for_something(self) -> SlateRequest:
        if not (self.prompt.strip() or self.context or self.include):
            raise ValueError("must not be blank, unless context or include is given")
        return self


def request_error(error: ValidationError) -> RequestError:
    """The first fault that validation found, by field."""
    first = error.errors(include_input=False)[0]
    whole = "prompt" if first["type"] == "value_error" else "body"  # the one check that spans fields
    name = ".".join(str(part) for part in first["loc"]) or whole
    return RequestError(name, first["msg"].removeprefix("Value error, "))


@dataclass(frozen=True)
class SlateItem:
    id: str
    title: str
    score: float
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Understood:
    """A limit or a correction that was taken from the prompt."""

    kind: Literal["price", "budget", "year", "audience", "not", "spelling"]
    words: str  # exactly as they stand in the prompt
    label: str  # for people, such as "at most 30"
    # price and year: a range with min, max or both; budget: a number; the other kinds: text
    value: dict[str, float] | float | str


@dataclass(frozen=True)
class Slate:
    items: list[SlateItem]
    seed: int
    model: str  # the model's version
    catalog: str  # the catalog's version
    truncated: bool  # the encoder had to cut the prompt
    understood: list[Understood] = field(default_factory=list)
    short_because: ShortBecause | None = None  # None on a full slate
    # Seconds in encode, sample and round. orjson leaves out fields that start with an underscore.
    _timings: dict[str, float] = field(default_factory=dict, compare=False, repr=False)

    @property
    def timings(self) -> dict[str, float]:
        return self._timings
