"""Kits and complements in a catalog that the model never saw.

The model names the kinds of thing that it expects, and the catalog gives a few items of each. For the
denoiser, those items take their kind's latent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dmsg.inference.draft import Draft
from dmsg.inference.fast.proposal import SHARPNESS, Expectation, Proposal, fixed_part
from dmsg.inference.fast.sampler import FIXED_DIM
from dmsg.inference.fast.stock import Stock, audience_of
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.search.limits import for_audience
from dmsg.inference.search.shortlist import Shortlist
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats, KeyLayout, Mask, Rows, unit
from dmsg_catalog.words.english import AUDIENCES, Audience
from dmsg_catalog.words.lexicon import Lexicon

ONE_OF_EACH = Tuning(temperature=0.4, pull=0.8, apart=0.7, spread=16)
SEVERAL_OF_ONE = Tuning(temperature=0.6, pull=0.3, apart=0.3)
MOST_TRIED, MOST_KINDS, PER_KIND = 40, 16, 6
MOST_SORTED = 8  # given items whose kinds are worked out; a longer basket goes by its keys
CATEGORY_MARK = 0.7  # what sharing a category adds to the inner product of two marks
LEAST_COSINE = 0.15  # to the prompt; a product that belongs has more, although it shares no word
SAME_COMPANY = 0.7
NEAR_ENOUGH = 0.45  # and one that has this much gains nothing by more
# In logits, where a kind that the model is sure of has about 0:
SURE = 2.0  # minus the log of such a kind's chance
TRADE_WORTH, OTHER_AUDIENCE = 5.0, -4.0
PER_DOUBT = -15.0
PER_PROMPT_COSINE, PER_GIVEN_COSINE = 7.0, 1.5
PER_RELEVANCE, SURE_RELEVANCE = 10.0, 1.0  # for the search's own items, whatever the model makes of them
AGREED = -0.5
AGAIN = 2.0  # the lead that a kind must keep, once one of it is given, for the prompt to want several
LEAST_KIND, LEAST_SUITABLE = -6.0, -3.8  # below the likeliest kind; and for an item, given a prompt

_MARKS = CATEGORY_MARK**0.5 * unit(np.random.default_rng(1).standard_normal((1_021, FIXED_DIM), np.float32))

Expect = Callable[[Floats], Expectation]  # from the given items' keys


@dataclass(frozen=True)
class Offer:
    rows: Rows
    keys: Floats
    kinds: Rows  # -1 for an item that only the search found
    logits: Floats

    def part(self, mask: Mask) -> "Offer":
        return Offer(self.rows[mask], self.keys[mask], self.kinds[mask], self.logits[mask])


def propose_abroad(
    stock: Stock, layout: KeyLayout, catalog: Catalog, draft: Draft, expect: Expect
) -> tuple[Expectation, Proposal, Tuning] | None:
    """None if the model has nothing to add to the search."""
    found, given, lexicon = draft.shortlist, draft.controls.given, Lexicon(catalog)
    off_topic = bool(draft.text) and not found.suitable.any()
    if off_topic and not lexicon.holds_works:
        return None
    if lexicon.holds_works and not draft.text:  # works go with their like, which the search finds
        return None
    given_keys, given_marks = catalog.keys(given), _category_marks(stock, given)
    for place, row in enumerate(given.tolist() if len(given) <= MOST_SORTED else ()):
        given_keys[place, layout.latent], mark = stock.kind_of(row)
        given_marks[place] += mark
    expected = expect(given_keys)
    if off_topic and stock.in_trade[(stock.kinds.latents @ expected.query[layout.latent]).argmax()] < 1:
        return None  # a mood may share nothing with any title, but this is no mood
    eligible, audience = draft.controls.eligible, _audience_asked(draft)
    if audience is None and (audience := audience_of(lexicon, given)):  # a man's shirt goes with no skirt
        eligible = for_audience(lexicon, eligible, audience)
    logits = _kind_logits(stock, layout, expected, audience)
    several = (
        bool(draft.text) and not (found.kit or len(given)) and _wants_it_again(stock, layout, logits, expect)
    )
    per_kind = max(PER_KIND, 2 * draft.controls.free if several else draft.controls.free // 4)
    offer = _by_kind(stock, layout, catalog, logits, eligible, given, per_kind)
    if not len(offer.rows):
        return None

    if draft.text:
        offer = _nearer(offer, layout, draft.encoded.vector, PER_PROMPT_COSINE)
        offer = _with_search(offer.part(_belong(offer, layout, draft, lexicon)), found, eligible)
    else:
        offer = _nearer(offer, layout, unit(given_keys[:, layout.text].sum(0)), PER_GIVEN_COSINE)
    marks = _category_marks(stock, offer.rows) + stock.kinds.marks[offer.kinds] * (offer.kinds >= 0)[:, None]
    proposal = Proposal(offer.rows, offer.keys, offer.logits, (marks, given_marks))
    return expected, proposal, SEVERAL_OF_ONE if several else ONE_OF_EACH


def _audience_asked(draft: Draft) -> Audience | None:
    asked = [each.value for each in draft.understood if each.kind == "audience"]
    return next((name for name in AUDIENCES if name in asked), None)


def _kind_logits(stock: Stock, layout: KeyLayout, expected: Expectation, audience: Audience | None) -> Floats:
    logits = SHARPNESS * (stock.kinds.latents @ expected.query[layout.latent] + stock.kinds.popularity)
    logits += TRADE_WORTH * stock.in_trade + OTHER_AUDIENCE * stock.kinds.for_others(audience)
    logits -= logits.max()
    logits -= max(0, float(np.log(np.exp(logits).sum())) - SURE)
    return logits


def _wants_it_again(stock: Stock, layout: KeyLayout, logits: Floats, expect: Expect) -> bool:
    """Given one of the likeliest kind, a kit turns to other things. A request for that kind does not."""
    likeliest = _highest(logits)
    latents = stock.kinds.latents[likeliest]
    query = expect(layout.query(latent=latents[0])[None]).query
    again = SHARPNESS * (latents @ query[layout.latent] + stock.kinds.popularity[likeliest])
    return bool(again[0] - again[1:].max(initial=-np.inf) > AGAIN)


def _highest(logits: Floats) -> Rows:
    kinds = np.argpartition(logits, -min(MOST_TRIED, len(logits)))[-MOST_TRIED:]
    return kinds[np.argsort(-logits[kinds], kind="stable")]


def _by_kind(
    stock: Stock,
    layout: KeyLayout,
    catalog: Catalog,
    logits: Floats,
    eligible: Eligible,
    given: Rows,
    per_kind: int,
) -> Offer:
    """An item that is on several shelves counts as the likeliest. The given items' own kinds are left out."""
    offered: dict[int, tuple[float, int]] = {}
    stocked, had = 0, set(given.tolist())
    for kind in _highest(logits).tolist():
        if stocked == MOST_KINDS or logits[kind] < logits.max() + LEAST_KIND:
            break
        if not len((shelf := stock.shelf(kind)).rows) or not had.isdisjoint(shelf.named):
            continue
        places = np.flatnonzero(eligible[shelf.rows])[:per_kind]
        each = logits[kind] + PER_DOUBT * shelf.doubts[places]
        for row, logit in zip(shelf.rows[places].tolist(), each.tolist(), strict=True):
            offered[row] = max(offered.get(row, (-np.inf, 0)), (logit, kind))
        stocked += bool(len(places))
    rows, pairs = (
        np.array(list(offered), np.int64),
        np.array(list(offered.values()), np.float32).reshape(-1, 2),
    )
    keys, kinds = catalog.keys(rows), pairs[:, 1].astype(np.int64)
    keys[:, layout.latent] = stock.kinds.latents[kinds]
    return Offer(rows, keys, kinds, pairs[:, 0])


def _nearer(offer: Offer, layout: KeyLayout, towards: Floats, worth: float) -> Offer:
    gains = worth * np.minimum(offer.keys[:, layout.text] @ towards, NEAR_ENOUGH)
    return replace(offer, logits=offer.logits + gains - gains.max())


def _belong(offer: Offer, layout: KeyLayout, draft: Draft, lexicon: Lexicon) -> Mask:
    """A prompt that plainly asks for a kit takes less likely things, if they keep the likeliest's company."""
    belong = offer.logits > LEAST_SUITABLE
    if draft.shortlist.kit:
        company = fixed_part(layout, offer.keys)
        belong |= company @ company[offer.logits.argmax()] > SAME_COMPANY
    if not lexicon.holds_works:  # a title says little of a mood
        belong &= offer.keys[:, layout.text] @ draft.encoded.vector >= LEAST_COSINE
    return belong


def _with_search(offer: Offer, found: Shortlist, eligible: Eligible) -> Offer:
    """Each item's chance is the sum of the two. So the search leads where the kinds are not stocked."""
    hits = np.flatnonzero(found.suitable & eligible[found.rows])
    relevance = found.relevance[hits]
    same, best = found.rows[hits, None] == offer.rows, relevance.max(initial=0)
    level = PER_RELEVANCE * min(0, best - SURE_RELEVANCE)
    if len(hits):  # where the model likes the search's best item, the search has understood
        level = offer.logits[same[relevance.argmax()]].max(initial=level - AGREED) + AGREED
    logits = level + PER_RELEVANCE * (relevance - best)
    both = np.logaddexp(offer.logits, np.where(same, logits[:, None], -np.inf).max(0, initial=-np.inf))
    new = ~same.any(1)
    return Offer(
        np.append(offer.rows, found.rows[hits[new]]),
        np.concatenate([offer.keys, found.keys[hits[new]]]),
        np.append(offer.kinds, np.full(np.count_nonzero(new), -1)),
        np.append(both, logits[new]),
    )


def _category_marks(stock: Stock, rows: Rows) -> Floats:
    """Items of one kind, or of rival kinds, meet one need. So, less surely, do a narrow category's."""
    categories = stock.narrow_categories(rows)
    marks: Floats = _MARKS[categories % len(_MARKS)] * (categories != 0)[:, None]
    return marks
