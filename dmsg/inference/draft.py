"""What passes between the generator and a model: a request with its shortlist, and scores for its slots."""

import secrets
from dataclasses import dataclass, replace

import numpy as np

from dmsg.inference.model import Model
from dmsg.inference.prompt.reading import Reading, read_prompt
from dmsg.inference.request import DEFAULT_FRESHNESS, SlateRequest, Understood
from dmsg.inference.runtime.encoder import EncodedText
from dmsg.inference.search.limits import apply_limits
from dmsg.inference.search.query import make_query
from dmsg.inference.search.shortlist import Shortlist, make_shortlist
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.filters import field_names
from dmsg_catalog.rounding.controls import Controls, resolve
from dmsg_catalog.rounding.slots import Spread
from dmsg_catalog.space import Floats, Mask, Rows
from dmsg_catalog.words.lexicon import Lexicon

SEED_BITS = 32  # few enough for JavaScript to send a seed back exactly


@dataclass(frozen=True)
class Brief:
    """A request that is checked and read, and waits to be encoded."""

    request: SlateRequest
    controls: Controls
    lexicon: Lexicon
    reading: Reading
    fields: tuple[str, ...] | None


@dataclass(frozen=True)
class Draft:
    """A request that is checked, read, encoded and shortlisted, and waits to be sampled."""

    request: SlateRequest
    seed: int
    rng: np.random.Generator
    controls: Controls  # with the prompt's limits
    text: str  # the prompt without its limits and small talk; empty if there is nothing else
    encoded: EncodedText
    shortlist: Shortlist
    understood: list[Understood]
    fields: tuple[str, ...] | None

    @property
    def freshness(self) -> float:
        return DEFAULT_FRESHNESS if self.request.freshness is None else self.request.freshness


@dataclass(frozen=True)
class Candidates:
    """The shortlist's items and any eligible ones that the model adds, with a score for each in each slot."""

    rows: Rows  # distinct
    keys: Floats
    scores: Floats  # (free slots, rows)
    suitable: Mask  # the others are taken only to fill the slate, and only when these have run out
    typical: Floats  # (key width,): the reply scores and orders an item by its key times this,
    bonus: Floats  # (rows,): plus this
    spread: Spread | None = None


def read_request(model: Model, catalog: Catalog, request: SlateRequest) -> Brief:
    fields = field_names(catalog, request.fields)
    controls = resolve(
        catalog,
        slate_size(model, request),
        exclude=request.exclude,
        include=request.include,
        context=request.context,
        filter=request.filter,
        max_per=request.max_per,
        budget=request.budget,
    )
    lexicon = Lexicon(catalog)
    reading = read_prompt(request.prompt, lexicon, literal=request.literal)
    codes = [name.text for name in reading.names if name.role == "code"]
    return Brief(request, replace(controls, words=reading.subject.text, ids=codes), lexicon, reading, fields)


def encode_brief(model: Model, brief: Brief) -> EncodedText:
    subject = brief.reading.subject
    only_small_talk = not subject.text and not brief.reading.limits
    return model.encode(brief.request.prompt if only_small_talk else subject.text)


def shortlisted(model: Model, encoded: EncodedText, brief: Brief) -> Draft:
    request, lexicon, reading = brief.request, brief.lexicon, brief.reading
    limited = apply_limits(model, lexicon, reading.limits, brief.controls)
    query = make_query(model, lexicon, reading, limited, encoded.vector)
    controls = limited.controls
    shortlist = make_shortlist(
        lexicon, model.space.layout, query, limited.unwanted, controls.eligible, controls.free
    )
    seed = secrets.randbits(SEED_BITS) if request.seed is None else request.seed
    understood = [*reading.corrections, *limited.understood]
    rng = np.random.default_rng(seed)
    return Draft(
        request, seed, rng, controls, reading.subject.text, encoded, shortlist, understood, brief.fields
    )


def make_draft(model: Model, catalog: Catalog, request: SlateRequest) -> Draft:
    brief = read_request(model, catalog, request)
    return shortlisted(model, encode_brief(model, brief), brief)


def slate_size(model: Model, request: SlateRequest) -> int:
    return model.length if request.size is None else request.size
