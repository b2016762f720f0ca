"""Kits and complements.

The model names the kinds of thing that it expects, and the catalog gives a few items of each. For the
denoiser, those items take their kind's latent.
"""

from collections.abc import Callable

import numpy as np

from dmsg.inference.draft import Draft
from dmsg.inference.fast.abroad.offer import belong, by_kind, likeliest_kinds, nearer, with_search
from dmsg.inference.fast.abroad.stock import Stock, audience_of
from dmsg.inference.fast.proposal import SHARPNESS, Expectation, Proposal
from dmsg.inference.fast.sampler import FIXED_DIM
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.search.limits import for_audience
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.space import Floats, KeyLayout, Rows, unit
from dmsg_catalog.words.english import AUDIENCES, Audience, stems
from dmsg_catalog.words.lexicon import Lexicon

ONE_OF_EACH = Tuning(temperature=0.4, pull=0.8, apart=0.7, spread=16)
SEVERAL_OF_ONE = Tuning(temperature=0.6, pull=0.3, apart=0.3)
PER_KIND = 6  # items, or more for a long slate
MOST_SORTED = 8  # given items whose kinds are worked out; a longer basket goes by its keys
CATEGORY_MARK = 0.7  # what sharing a category adds to the inner product of two marks
FAINT_RELEVANCE = 0.33  # of the search's best item
THING_WORDS = 3  # a prompt so short that ends in a kind's noun asks for that thing
VOUCHING_KINDS, STOCKED_SHARE = 8, 0.33  # of the likeliest kinds' chance, this share must be stocked
# In logits:
LEAST_ALIKE = -3.0  # below the best item, where several of one kind are wanted
TRADE_WORTH, OTHER_AUDIENCE = 5.0, -4.0
PER_PROMPT_COSINE, PER_GIVEN_COSINE = 7.0, 1.5
SURE = 2.0  # minus the log of the chance at which the model is sure of a kind
AGAIN = 2.0  # the lead that a kind must keep, once one of it is given, for the prompt to want several

_MARKS = CATEGORY_MARK**0.5 * unit(np.random.default_rng(1).standard_normal((1_021, FIXED_DIM), np.float32))

Expect = Callable[[Floats], Expectation]  # from the given items' keys


def propose_abroad(
    stock: Stock, layout: KeyLayout, catalog: Catalog, draft: Draft, expect: Expect
) -> tuple[Expectation, Proposal, Tuning] | None:
    """None if the model has nothing to add to the search."""
    found, given, lexicon = draft.shortlist, draft.controls.given, Lexicon(catalog)
    if lexicon.holds_works and not draft.text:  # works go with their like, which the search finds
        return None
    given_keys, given_marks = catalog.keys(given), _category_marks(stock, given)
    for place, row in enumerate(given.tolist() if len(given) <= MOST_SORTED else ()):
        given_keys[place, layout.latent], mark = stock.kind_of(row)
        given_marks[place] += mark
    expected = expect(given_keys)
    plain = _plain_logits(stock, layout, expected)
    if draft.text and not found.suitable.any() and not _vouches(stock, draft.text, plain):
        return None
    eligible, audience = draft.controls.eligible, _audience_asked(draft)
    if audience is None and (audience := audience_of(lexicon, given)):  # a man's shirt goes with no skirt
        eligible = for_audience(lexicon, eligible, audience)
    logits = _kind_logits(stock, plain, audience)
    may_want_several = bool(draft.text) and not (found.kit or len(given))
    several = may_want_several and (
        _names_a_kind(stock, logits, draft.text) or _wants_it_again(stock, layout, logits, expect)
    )
    per_kind = max(PER_KIND, 2 * draft.controls.free if several else draft.controls.free // 4)
    offer = by_kind(stock, layout, catalog, logits, eligible, given, per_kind)
    if not len(offer.rows):  # if the search is faint too, the catalog has nothing to do with the kit
        faint = found.kit and not draft.request.fill and found.relevance.max(initial=0) < FAINT_RELEVANCE
        return (expected, Proposal(offer.rows, offer.keys, offer.logits), ONE_OF_EACH) if faint else None

    if draft.text:
        offer = nearer(offer, layout, draft.encoded.vector, PER_PROMPT_COSINE)
        offer = with_search(offer.part(belong(offer, layout, draft, lexicon)), found, eligible)
    else:
        offer = nearer(offer, layout, unit(given_keys[:, layout.text].sum(0)), PER_GIVEN_COSINE)
    if several:
        offer = offer.part(offer.logits > offer.logits.max(initial=-np.inf) + LEAST_ALIKE)
    marks = _category_marks(stock, offer.rows) + stock.kinds.marks[offer.kinds] * (offer.kinds >= 0)[:, None]
    proposal = Proposal(offer.rows, offer.keys, offer.logits, (marks, given_marks))
    return expected, proposal, SEVERAL_OF_ONE if several else ONE_OF_EACH


def _vouches(stock: Stock, prompt: str, logits: Floats) -> bool:
    """Whether a prompt that the search finds off topic is a need that the catalog meets in other words.

    "The wifi barely reaches upstairs" is one, where there are routers. "Yoga mat" is none, despite leggings.
    """
    words = stems(prompt)
    if len(words) <= THING_WORDS and not stock.kinds.nouns.isdisjoint(words[-1:]):
        return False
    kinds = likeliest_kinds(logits)[:VOUCHING_KINDS]
    chances = np.exp(logits[kinds] - logits[kinds[0]])
    stocked = [bool(len(stock.shelf(kind).rows)) for kind in kinds.tolist()]
    return bool(chances @ stocked >= STOCKED_SHARE * chances.sum())


def _plain_logits(stock: Stock, layout: KeyLayout, expected: Expectation) -> Floats:
    """Of each kind, whatever the catalog."""
    logits: Floats = SHARPNESS * (
        stock.kinds.latents @ expected.query[layout.latent] + stock.kinds.popularity
    )
    return logits


def _audience_asked(draft: Draft) -> Audience | None:
    asked = [each.value for each in draft.understood if each.kind == "audience"]
    return next((name for name in AUDIENCES if name in asked), None)


def _kind_logits(stock: Stock, plain: Floats, audience: Audience | None) -> Floats:
    logits = plain.copy()
    logits += TRADE_WORTH * stock.in_trade + OTHER_AUDIENCE * stock.kinds.for_others(audience)
    logits -= logits.max()
    logits -= max(0, float(np.log(np.exp(logits).sum())) - SURE)
    return logits


def _names_a_kind(stock: Stock, logits: Floats, prompt: str) -> bool:
    """ "Hat" names the beanies, in a shop that never uses the word."""
    words = stems(prompt)
    kinds = likeliest_kinds(logits).tolist() if len(words) == 1 else []
    return any(stems(stock.kinds.names[kind])[-1:] == words and len(stock.shelf(kind).rows) for kind in kinds)


def _wants_it_again(stock: Stock, layout: KeyLayout, logits: Floats, expect: Expect) -> bool:
    """Given one of the likeliest kind, a kit turns to other things. A request for that kind does not."""
    likeliest = likeliest_kinds(logits)
    if not len(stock.shelf(int(likeliest[0])).rows):
        return False
    latents = stock.kinds.latents[likeliest]
    query = expect(layout.query(latent=latents[0])[None]).query
    again = SHARPNESS * (latents @ query[layout.latent] + stock.kinds.popularity[likeliest])
    return bool(again[0] - again[1:].max(initial=-np.inf) > AGAIN)


def _category_marks(stock: Stock, rows: Rows) -> Floats:
    """Items of one kind, or of rival kinds, meet one need. So, less surely, do a narrow category's."""
    categories = stock.narrow_categories(rows)
    marks: Floats = _MARKS[categories % len(_MARKS)] * (categories != 0)[:, None]
    return marks
