"""What passes between the generator and a model: a request with its shortlist, and scores for its slots."""

import secrets
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from dmsg.inference.model import Model
from dmsg.inference.prompt.reading import read_prompt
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
    seconds: float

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


def make_draft(model: Model, catalog: Catalog, request: SlateRequest) -> Draft:
    started = perf_counter()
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
    text = reading.subject.text
    only_small_talk = not text and not reading.limits
    encoded = model.encode(request.prompt if only_small_talk else text)
    codes = [name.text for name in reading.names if name.role == "code"]
    limited = apply_limits(model, lexicon, reading.limits, replace(controls, words=text, ids=codes))
    query = make_query(model, lexicon, reading, limited, encoded.vector)
    controls = limited.controls
    shortlist = make_shortlist(
        lexicon, model.space.layout, query, limited.unwanted, controls.eligible, controls.free
    )
    seed = secrets.randbits(SEED_BITS) if request.seed is None else request.seed
    understood = [*reading.corrections, *limited.understood]
    rng = np.random.default_rng(seed)
    return Draft(
        request, seed, rng, controls, text, encoded, shortlist, understood, fields, perf_counter() - started
    )


def slate_size(model: Model, request: SlateRequest) -> int:
    return model.length if request.size is None else request.size
