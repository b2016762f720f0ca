"""Kits and complements in a catalog that the model never saw.

The model names the kinds of thing that it expects, and the catalog gives a few items of each. For the
denoiser, those items take their kind's latent.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dmsg.inference.draft import Draft
from dmsg.inference.fast.memory import Memory
from dmsg.inference.fast.proposal import SHARPNESS, Expectation, Proposal
from dmsg.inference.fast.sampler import FIXED_DIM
from dmsg.inference.fast.stock import Stock, stock_of
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.model import Model
from dmsg.inference.search.limits import for_audience
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats, Mask, Rows, unit
from dmsg_catalog.words.english import AUDIENCES
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

ABROAD = Tuning(temperature=0.4, pull=0.3, apart=1, spread=20)
MOST_TRIED, MOST_KINDS, PER_KIND = 40, 16, 6
MOST_RETITLED = 4  # given items whose titles are read again, without their tags
TRADE_COSINE = 0.15  # what an anchor in the catalog's trade adds to its cosine with such a title
SAME_KIND = 0.9  # the cosine between the latents of two names for one thing
CATEGORY_SHARE = 0.75  # of a mark; the rest is the kind's
# In logits:
TRADE_WORTH = 4.0
UNNAMED = 2.0  # comes off a kind that was found by meaning alone
PER_SHORTFALL = 4.0
TEXT_WORTH = 4.0  # a cosine of 1 to the prompt, or to the given items
BEST_FOUND, PER_RELEVANCE = -3.0, 15.0  # what the search's own items get, whatever the model makes of them
LEAST_KIND = -7.0  # below the likeliest kind, stocked or not

_MARKS = unit(np.random.default_rng(0).standard_normal((1_021, FIXED_DIM), np.float32))  # nearly orthogonal


@dataclass(frozen=True)
class Offer:
    rows: Rows
    kinds: Rows  # -1 for an item that only the search found
    logits: Floats


def propose_abroad(
    model: Model, memory: Memory, catalog: Catalog, draft: Draft, expect: Callable[[Floats], Expectation]
) -> tuple[Expectation, Proposal, Mask] | None:
    """With the mask of the items that suit. None if the model has nothing to add to the search."""
    found, given, layout, lexicon = (
        draft.shortlist,
        draft.controls.given,
        model.space.layout,
        Lexicon(catalog),
    )
    if not len(memory.kind_keys) or (not found.suitable.any() if draft.text else lexicon.holds_works):
        return None
    stock = stock_of(model, memory, catalog.segments[0])
    expected = expect(_given_keys(model, stock, catalog, given))
    eligible = _for_the_same_people(lexicon, given, draft.controls.eligible)
    offer = _by_kind(model, stock, catalog, draft, expected, eligible)
    if not len(offer.rows):
        return None
    keys = catalog.keys(offer.rows)
    closeness = keys[:, layout.text] @ (
        draft.encoded.vector if draft.text else unit(expected.given[:, layout.text].sum(0))
    )
    logits, rows, kinds = offer.logits + TEXT_WORTH * (closeness - closeness.max()), offer.rows, offer.kinds
    keys[:, layout.latent] = stock.kind_keys[kinds, :-1]

    if draft.text:
        hits = np.flatnonzero(found.suitable & eligible[found.rows])
        searched = BEST_FOUND + PER_RELEVANCE * (
            found.relevance[hits] - found.relevance[hits].max(initial=-1)
        )
        same = found.rows[hits, None] == rows
        logits = np.logaddexp(logits, np.where(same, searched[:, None], -np.inf).max(0, initial=-np.inf))
        new = ~same.any(1)
        rows, keys = np.append(rows, found.rows[hits[new]]), np.concatenate([keys, found.keys[hits[new]]])
        logits, kinds = np.append(logits, searched[new]), np.append(kinds, np.full(np.count_nonzero(new), -1))
    marks = _marks(catalog, np.append(rows, given), np.append(kinds, np.full(len(given), -1)))
    proposal = Proposal(rows, keys, logits, (marks[: len(rows)], marks[len(rows) :]))
    return expected, proposal, np.ones(len(rows), np.bool_)


def _given_keys(model: Model, stock: Stock, catalog: Catalog, given: Rows) -> Floats:
    """A key's text holds brands and tags, which blur what kind of thing the item is."""
    keys = catalog.keys(given)
    if 0 < len(given) <= MOST_RETITLED:
        category = catalog.roles.get("category", "")
        titles = [
            f"{title}. {attributes.get(category) or ''}" for _, title, attributes in catalog.records(given)
        ]
        texts = np.array([model.encode(title).vector for title in titles])
        latents, _ = model.items.borrowed(texts, TRADE_COSINE * stock.anchors_in_trade)
        keys[:, model.space.layout.latent] = unit(latents)
    return keys


def _by_kind(
    model: Model, stock: Stock, catalog: Catalog, draft: Draft, expected: Expectation, eligible: Eligible
) -> Offer:
    layout, given = model.space.layout, draft.controls.given
    logits = SHARPNESS * (stock.kind_keys @ np.append(expected.query[layout.latent], np.float32(1)))
    logits += TRADE_WORTH * stock.kinds_in_trade
    likeliest = np.argpartition(logits, -min(MOST_TRIED, len(logits)))[-MOST_TRIED:]
    likeliest = likeliest[np.argsort(-logits[likeliest], kind="stable")]
    logits -= logits[likeliest[0]]
    had = (stock.kind_keys[likeliest, :-1] @ expected.given[:, layout.latent].T > SAME_KIND).any(1)
    offered: dict[int, tuple[float, int]] = {}
    stocked, taken = 0, set(given.tolist())
    for kind in likeliest[~had & (logits[likeliest] > LEAST_KIND)].tolist():
        shelf = stock.shelf(model, catalog.segments[0], kind)
        if not len(shelf.rows) or (taken and not taken.isdisjoint(shelf.rows.tolist())):
            continue
        places = np.flatnonzero(eligible[shelf.rows])[:PER_KIND]
        each = logits[kind] - UNNAMED * (not shelf.named) - PER_SHORTFALL * shelf.shortfalls[places]
        for row, logit in zip(shelf.rows[places].tolist(), each.tolist(), strict=True):
            offered[row] = max(offered.get(row, (-np.inf, 0)), (logit, kind))
        if (stocked := stocked + bool(len(each))) == MOST_KINDS:
            break
    pairs = np.array(list(offered.values())).reshape(-1, 2)
    return Offer(
        np.array(list(offered), np.int64), pairs[:, 1].astype(np.int64), pairs[:, 0].astype(np.float32)
    )


def _marks(catalog: Catalog, rows: Rows, kinds: Rows) -> Floats:
    """Items of one kind meet one need. So, less surely, do those of one category."""
    categories = catalog.codes("category", rows)
    kinds = np.where(kinds < 0, np.where(categories == 0, rows, categories + 1), kinds)
    by_kind = _MARKS[kinds % len(_MARKS)]
    by_category = np.where(categories[:, None] == 0, by_kind, _MARKS[categories % len(_MARKS)])
    return unit(CATEGORY_SHARE**0.5 * by_category + (1 - CATEGORY_SHARE) ** 0.5 * by_kind)


def _for_the_same_people(lexicon: Lexicon, given: Rows, eligible: Eligible) -> Eligible:
    """A man's shirt goes with no skirt."""
    rows = given.astype(np.int32)
    audiences = [
        name for name in AUDIENCES if len(rows) and lexicon.holds([Mark.AUDIENCE + name], rows).any()
    ]
    return for_audience(lexicon, eligible, audiences[0]) if len(audiences) == 1 else eligible
