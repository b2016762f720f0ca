"""Which of a model's kinds of thing a catalog stocks. Each is searched for once, when first wanted."""

from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from dmsg.inference.draft import make_draft
from dmsg.inference.fast.abroad.kinds import Kinds
from dmsg.inference.fast.proposal import fixed_part
from dmsg.inference.model import Model
from dmsg.inference.request import MAX_PROMPT, SlateRequest
from dmsg_catalog.catalog import NO_ROWS, Catalog
from dmsg_catalog.index.exact import EXACT_LIMIT
from dmsg_catalog.nearest import nearest
from dmsg_catalog.segment import Segment
from dmsg_catalog.space import Floats, Rows, unit
from dmsg_catalog.words.english import AUDIENCES, Audience, stems
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import KIND_MARKS, Mark

SHELF = 64  # items; the search for a kind's name finds three times as many
BY_MEANING = 8  # items that are tried although the catalog's words do not name them so
LEAST_COSINE = 0.35  # between a kind's texts and some item's, for it to be searched for at all
# An item's doubt is how much nearer its text is to some other kind's than to this kind's. A desk mat is a
# mat, but no sleeping mat.
MOST_DOUBT = 0.13
IN_FULL_MOST_DOUBT = 0.25  # where it has every word of a longer name
MENTIONED_MOST_DOUBT = 0.05  # where the name is not what the item is, as in "Butter Chicken Sauce"
SAME_COMPANY, OTHER_COMPANY_DOUBT = 0.5, 0.2  # it grows as the cosine of their latents falls below this
UNNAMED_MOST_DOUBT, UNNAMED_LEAST_COSINE, UNNAMED_DOUBT = 0.02, 0.45, 0.05
FEW_TRIED = 8  # items; so few may be unlike each other
TRADE_SAMPLE = 512  # items
LEAST_TRADE = 0.4  # a shorter mean of their latents is a general store's, and is not stretched
IN_TRADE = 0.4  # the cosine to that mean at which a kind is wholly in the trade
TRADE_COSINE, NAMED_COSINE = 0.1, 0.15  # what these two signs add to a cosine, in telling an item's kind
WARMED, ITEMS_PER_WARMED = 1_000, 8  # kinds; a small catalog stocks fewer
ITEMS_PER_FURTHER = 1_000  # a large one stocks more, and each costs more to search for
KINDS_TRIED, KIND_SHARPNESS, REMEMBERED = 12, 15, 4_096


@dataclass(frozen=True)
class Shelf:
    """The items of one kind, the surest first."""

    rows: Rows
    doubts: Floats
    named: frozenset[int]  # the rows that the catalog's own words give this name, doubtful or not


EMPTY = Shelf(NO_ROWS, np.empty(0, np.float32), frozenset())


@dataclass
class _Found:
    """About one segment, so that what is known of the built items outlasts every edit."""

    part: Catalog  # of that segment alone
    shelves: dict[int, Shelf] = field(default_factory=dict)
    sorted: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)  # by row
    best_cosines: dict[int, float] = field(default_factory=dict)  # by row: shelves share many items
    narrow: dict[int, bool] = field(default_factory=dict)  # by a category's code
    in_trade: Floats | None = None
    warmed: bool = False
    warming: Lock = field(default_factory=Lock)  # every sampler thread warms up, and one does the work


_found: WeakKeyDictionary[Segment, WeakKeyDictionary[Kinds, _Found]] = WeakKeyDictionary()


def _found_in(segment: Segment, kinds: Kinds) -> _Found:
    by_kinds = _found.setdefault(segment, WeakKeyDictionary())
    # A shelf needs some sure items of its kind, and a large catalog has many. And the copy lets the key die.
    return by_kinds.get(kinds) or by_kinds.setdefault(kinds, _Found(Catalog("", [segment.rough()])))


def audience_of(lexicon: Lexicon, rows: Rows) -> Audience | None:
    """Whom some items are for, if they agree."""
    postings = rows.astype(np.int32)
    found = [
        name for name in AUDIENCES if len(rows) and lexicon.holds([Mark.AUDIENCE + name], postings).any()
    ]
    return found[0] if len(found) == 1 else None


class Stock:
    """Cheap to make. Its shelves hold removed items too: a request's mask takes them out."""

    def __init__(self, model: Model, kinds: Kinds, catalog: Catalog) -> None:
        self.kinds, self._model, self._catalog, self._layout = kinds, model, catalog, model.space.layout
        self._found = [_found_in(segment, kinds) for segment in catalog.segments]

    @cached_property
    def in_trade(self) -> Floats:
        """From 0 to 1, for each kind. The fixed part of a latent says what company an item keeps."""
        found = self._found[0]
        if found.in_trade is None:
            trade = fixed_part(self._layout, _sample(self._catalog.segments[0])).mean(0)
            trade /= IN_TRADE * max(float(np.linalg.norm(trade)), LEAST_TRADE)
            found.in_trade = np.clip(fixed_part(self._layout, self.kinds.latents) @ trade, 0, 1) ** 3
        return found.in_trade

    def shelf(self, kind: int) -> Shelf:
        for found in self._found:
            if kind not in found.shelves:
                found.shelves[kind] = self._search(found.part, kind, found.best_cosines)
        built, edited = self._found[0].shelves[kind], self._found[-1].shelves[kind]
        if edited is built or edited is EMPTY:
            return built
        start, doubts = len(self._catalog.segments[0]), np.append(built.doubts, edited.doubts)
        order, named = (
            np.argsort(doubts, kind="stable"),
            built.named.union(start + row for row in edited.named),
        )
        return Shelf(np.append(built.rows, start + edited.rows)[order], doubts[order], named)

    def warm(self) -> None:
        """Search now for the kinds that are likeliest to be stocked, so that no caller waits for them."""
        found = self._found[0]
        with found.warming:
            if found.warmed:  # every edit warms up again, on the same built items
                return
            latents = _sample(self._catalog.segments[0])[:, self._layout.latent]
            likeliest = np.argsort(-(latents @ self.kinds.latents.T).max(0) - self.in_trade, kind="stable")
            items = len(self._catalog)
            for kind in likeliest[
                : min(items // ITEMS_PER_WARMED, WARMED + items // ITEMS_PER_FURTHER)
            ].tolist():
                if kind not in found.shelves:
                    self.shelf(kind)
            found.warmed = True

    def narrow_categories(self, rows: Rows) -> Rows:
        """Each row's category code, or 0 unless that names a kind, as "Shoes" does and "Italian" does not."""
        codes, narrow = self._catalog.codes("category", rows), self._found[0].narrow
        for code, row in zip(codes.tolist(), rows.tolist(), strict=True):
            if code not in narrow:
                [(_, _, attributes)] = self._catalog.records([row])
                words = stems(str(attributes.get(self._catalog.roles.get("category", ""), "")))
                narrow[code] = not self.kinds.nouns.isdisjoint(words[-1:])
        return codes * np.array([narrow[code] for code in codes.tolist()], np.bool_)

    def kind_of(self, row: int) -> tuple[Floats, Floats]:
        """The latent and the mark of an item's kind. Its key's latent is blurred by brands and tags."""
        catalog = self._catalog
        remembered = self._found[row >= len(catalog.segments[0])].sorted
        if known := remembered.get(row):
            return known
        [(_, title, attributes)] = catalog.records([row])
        plain = self._model.encode(
            f"{title}. {attributes.get(catalog.roles.get('category', '')) or ''}"
        ).vector
        text = unit(plain + catalog.keys(np.array([row]))[0, self._layout.text])
        cosines = self.kinds.cosines(text) + TRADE_COSINE * self.in_trade
        cosines[self.kinds.for_others(audience_of(Lexicon(catalog), np.array([row])))] = 0
        tried = np.argsort(-cosines, kind="stable")[:KINDS_TRIED]
        cosines = cosines[tried] + [NAMED_COSINE * (row in self.shelf(kind).named) for kind in tried.tolist()]
        weights = np.exp(KIND_SHARPNESS * (cosines - cosines.max()), dtype=np.float32)
        if len(remembered) >= REMEMBERED:
            remembered.clear()
        known = unit(weights @ self.kinds.latents[tried]), unit(weights @ self.kinds.marks[tried])
        remembered[row] = known
        return known

    def _search(self, part: Catalog, kind: int, best_cosines: dict[int, float]) -> Shelf:
        text, texts = self._layout.text, self.kinds.texts(kind)
        near, keys = nearest(part, self._layout.query(text=texts.sum(0))[None], BY_MEANING, part.for_sale)
        if (keys[:, text] @ texts.T).max(initial=0) < LEAST_COSINE:
            return EMPTY
        request = SlateRequest(prompt=self.kinds.names[kind][:MAX_PROMPT], size=SHELF, literal=True)
        found = make_draft(self._model, part, request).shortlist
        places = np.flatnonzero(found.suitable & found.focused)
        places = places[np.argsort(-found.relevance[places], kind="stable")]
        named, shelved = found.rows[places], places[:SHELF]
        others = (near[:, None] != found.rows[shelved]).all(1)
        rows, keys = (
            np.append(found.rows[shelved], near[others]),
            np.vstack([found.keys[shelved], keys[others]]),
        )
        vectors, agreement = keys[:, text], keys[:, self._layout.latent] @ self.kinds.latents[kind]
        own, unnamed = (vectors @ texts.T).max(1), (rows[:, None] != named).all(1)
        most = np.where(unnamed, UNNAMED_MOST_DOUBT, _most_doubts(part, self.kinds.names[kind], rows))
        doubts = OTHER_COMPANY_DOUBT * np.maximum(SAME_COMPANY - agreement, 0)
        # Finding an item's nearest kind is slow, so that is left out for those that fail without it.
        tried = np.flatnonzero((doubts <= most) & (~unnamed | (own >= UNNAMED_LEAST_COSINE)))
        if len(part) > EXACT_LIMIT and len(tried) > FEW_TRIED:  # there, shelves seldom share items
            best = self.kinds.best_cosines_of_alike(vectors[tried])
        else:
            best = self._best_cosines(rows[tried], vectors[tried], best_cosines)
        doubts[tried] += (best - own[tried]).round(4)  # so that the sums' last bits decide no ties
        sure = tried[doubts[tried] <= most[tried]]
        doubts[unnamed] += UNNAMED_DOUBT
        order = sure[np.argsort(doubts[sure], kind="stable")]
        return Shelf(rows[order], doubts[order], frozenset(named.tolist()))

    def _best_cosines(self, rows: Rows, texts: Floats, known: dict[int, float]) -> Floats:
        new = [at for at, row in enumerate(rows.tolist()) if row not in known]
        known.update(zip(rows[new].tolist(), self.kinds.best_cosines(texts[new]).tolist(), strict=True))
        return np.array([known[row] for row in rows.tolist()], np.float32)


def _sample(segment: Segment) -> Floats:
    return segment.keys[np.arange(0, len(segment), 1 + len(segment) // TRADE_SAMPLE)]


def _most_doubts(catalog: Catalog, name: str, rows: Rows) -> Floats:
    """The more plainly an item's words say that it is one of these, the more doubt it is allowed."""
    lexicon, words, postings = Lexicon(catalog), stems(name), rows.astype(np.int32)
    is_one = lexicon.holds([mark + noun for noun in words[-1:] for mark in KIND_MARKS], postings)
    in_full = np.all([lexicon.holds([word], postings) for word in words], 0) & (len(words) > 1)
    return np.select([is_one & in_full, is_one], [IN_FULL_MOST_DOUBT, MOST_DOUBT], MENTIONED_MOST_DOUBT)
