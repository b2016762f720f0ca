"""Which of a model's kinds of thing a catalog stocks. Each is searched for once, when first wanted."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from dmsg.inference.draft import make_draft
from dmsg.inference.fast.memory import Memory
from dmsg.inference.fast.proposal import fixed_part
from dmsg.inference.model import Model
from dmsg.inference.request import SlateRequest
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.segment import Segment
from dmsg_catalog.space import Floats, Rows

SEARCHED = 64  # the size of slate that a kind's search is for; it finds about three times as many items
NEAR_BEST = (
    0.05  # where the catalog's words do not name a kind, only items this near to the best stand for it
)
TRADE_SAMPLE = 512  # items


@dataclass(frozen=True)
class Shelf:
    """The built items of one kind."""

    rows: Rows  # the best first
    shortfalls: Floats  # of each one's relevance, from the best
    named: bool  # the catalog's own words say that they are of the kind
    vector: Floats  # of the kind's name
    least_cosine: float  # to that, among these items


class Stock:
    """Of a catalog's built items, which outlast its edits."""

    def __init__(self, model: Model, memory: Memory, built: Segment) -> None:
        layout = model.space.layout
        self._names = [
            line.rpartition(">")[2].strip() for line in memory.kind_names.tobytes().decode().split("\n")
        ]
        self.kind_keys = memory.kind_keys.astype(np.float32)
        # The fixed part of a latent says what company an item keeps, so its mean says what trade this is.
        trade = fixed_part(layout, built.keys[np.arange(0, len(built), 1 + len(built) // TRADE_SAMPLE)]).mean(
            0
        )
        trade /= max(float(np.linalg.norm(trade)), LEAST_TRADE)
        self.kinds_in_trade = fixed_part(layout, self.kind_keys) @ trade
        anchors = model.items.known_latents[model.items.anchors].astype(np.float32)
        self.anchors_in_trade = fixed_part(layout, anchors) @ trade
        self._shelves: dict[str, Shelf] = {}

    def shelf(self, model: Model, built: Segment, kind: int) -> Shelf:
        name = self._names[kind]
        if name not in self._shelves:
            self._shelves[name] = _search(model, Catalog("built", [built]), name)
        return self._shelves[name]


LEAST_TRADE = 0.4  # a shorter mean is a general store's, and is not stretched

_stocks: WeakKeyDictionary[Segment, WeakKeyDictionary[Model, Stock]] = WeakKeyDictionary()


def stock_of(model: Model, memory: Memory, built: Segment) -> Stock:
    by_model = _stocks.setdefault(built, WeakKeyDictionary())
    if model not in by_model:
        by_model[model] = Stock(model, memory, built)
    return by_model[model]


def _search(model: Model, catalog: Catalog, name: str) -> Shelf:
    draft = make_draft(model, catalog, SlateRequest(prompt=name, size=SEARCHED, literal=True))
    found, vector = draft.shortlist, draft.encoded.vector
    places = np.flatnonzero(found.suitable)
    places = places[np.argsort(-found.relevance[places], kind="stable")]
    shortfalls = found.relevance[places[:1]] - found.relevance[places]
    if not found.focused:
        places, shortfalls = places[shortfalls < NEAR_BEST], shortfalls[shortfalls < NEAR_BEST]
    cosines = found.keys[places, model.space.layout.text] @ vector
    return Shelf(found.rows[places], shortfalls, found.focused, vector, float(cosines.min(initial=1)))
