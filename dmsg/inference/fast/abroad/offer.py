"""The items that are offered to the denoiser: a few of each likely kind, and the search's own.

Logits are on a scale where a kind that the model is sure of has about 0.
"""

from dataclasses import dataclass, replace

import numpy as np

from dmsg.inference.draft import Draft
from dmsg.inference.fast.abroad.stock import Stock
from dmsg.inference.fast.proposal import fixed_part
from dmsg.inference.search.shortlist import Shortlist
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats, KeyLayout, Mask, Rows
from dmsg_catalog.words.lexicon import Lexicon

MOST_TRIED, MOST_STOCKED = 40, 16  # kinds
LEAST_KIND = -6.0  # logits below the likeliest kind, stocked or not
LEAST_SUITABLE = -3.8  # the logit of an item that suits a prompt
PER_DOUBT = -15.0  # logits
LEAST_COSINE = 0.15  # to the prompt; a product that belongs has more, although it shares no word
NEAR_ENOUGH = 0.45  # a cosine to the prompt past which an item gains nothing
SAME_COMPANY = 0.7  # the cosine between the fixed parts of two kinds from one sort of shop
SURE_RELEVANCE = 1.0  # at which the search's item gets 0 logits
PER_RELEVANCE = 10.0  # logits
AGREED = -0.5  # logits; the search's best item gets at least the model's for it, plus this


@dataclass(frozen=True)
class Offer:
    rows: Rows
    keys: Floats
    kinds: Rows  # -1 for an item that only the search found
    logits: Floats

    def part(self, mask: Mask) -> Offer:
        return Offer(self.rows[mask], self.keys[mask], self.kinds[mask], self.logits[mask])


def likeliest_kinds(logits: Floats) -> Rows:
    kinds = np.argpartition(logits, -min(MOST_TRIED, len(logits)))[-MOST_TRIED:]
    return kinds[np.argsort(-logits[kinds], kind="stable")]


def by_kind(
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
    stocked, had, least = 0, set(given.tolist()), logits.max() + LEAST_KIND
    for kind in likeliest_kinds(logits).tolist():
        if stocked == MOST_STOCKED or logits[kind] < least:
            break
        if not len((shelf := stock.shelf(kind)).rows) or not had.isdisjoint(shelf.named):
            continue
        places = np.flatnonzero(eligible[shelf.rows])[:per_kind]
        each = logits[kind] + PER_DOUBT * shelf.doubts[places]
        for row, logit in zip(shelf.rows[places].tolist(), each.tolist(), strict=True):
            offered[row] = max(offered.get(row, (-np.inf, 0)), (logit, kind))
        stocked += bool(len(places))
    rows = np.array(list(offered), np.int64)
    pairs = np.array(list(offered.values()), np.float32).reshape(-1, 2)  # a logit and a kind
    keys, kinds = catalog.keys(rows), pairs[:, 1].astype(np.int64)
    keys[:, layout.latent] = stock.kinds.latents[kinds]
    return Offer(rows, keys, kinds, pairs[:, 0])


def nearer(offer: Offer, layout: KeyLayout, towards: Floats, worth: float) -> Offer:
    gains = worth * np.minimum(offer.keys[:, layout.text] @ towards, NEAR_ENOUGH)
    return replace(offer, logits=offer.logits + gains - gains.max())


def belong(offer: Offer, layout: KeyLayout, draft: Draft, lexicon: Lexicon) -> Mask:
    """A prompt that plainly asks for a kit takes less likely things, if they keep the likeliest's company."""
    kept = offer.logits > LEAST_SUITABLE
    if draft.shortlist.kit:
        company = fixed_part(layout, offer.keys)
        kept |= company @ company[offer.logits.argmax()] > SAME_COMPANY
    if not lexicon.holds_works:  # a title says little of a mood
        kept &= offer.keys[:, layout.text] @ draft.encoded.vector >= LEAST_COSINE
    return kept


def with_search(offer: Offer, found: Shortlist, eligible: Eligible) -> Offer:
    """Each item's chance is the sum of the two. So the search leads where the kinds are not stocked."""
    hits = np.flatnonzero(found.suitable & eligible[found.rows])
    relevance = found.relevance[hits]
    same, best = found.rows[hits, None] == offer.rows, relevance.max(initial=0)
    level = PER_RELEVANCE * np.minimum(0, best - SURE_RELEVANCE)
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
