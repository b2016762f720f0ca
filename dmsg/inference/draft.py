"""What passes between the generator and a model: a request with its shortlist, and scores for its slots."""

from dataclasses import dataclass

import numpy as np

from dmsg.inference.request import SlateRequest, Understood
from dmsg.inference.runtime.encoder import EncodedText
from dmsg.inference.search.shortlist import Shortlist
from dmsg_catalog.rounding.controls import Controls
from dmsg_catalog.rounding.slots import Spread
from dmsg_catalog.space import Floats, Mask, Rows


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
