"""The candidates for a slate: the nearest items by meaning, and those that hold the prompt's rarer words."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dmsg.inference.search.matches import Matches
from dmsg.inference.search.query import Query
from dmsg.inference.search.relevance import Judged, judge
from dmsg_catalog.nearest import distinct, nearest
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats, KeyLayout, Mask, Rows, is_in
from dmsg_catalog.words.index import Postings
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import KIND_MARKS, Mark

BY_MEANING, BY_WORDS = 96, 48  # candidates, or more for a long slate
PER_SLOT = 2
MOST_SCANNED = 2_048  # rows of a term that are ranked; a commoner word is left to the search by meaning
LIKENED_SHARE = 0.3  # of a slate for "like X", what may be by X
MOST_SEEDS = 4  # terms whose rows are ranked
# An item is ruled out if it is this near to something unwanted, and nearer to that than to the prompt.
UNWANTED_COSINE, UNWANTED_LEAD = 0.42, 0.03


@dataclass(frozen=True)
class Shortlist:
    rows: Rows  # distinct, and all eligible
    keys: Floats
    relevance: Floats  # a cosine to the prompt, up to 0.7 more for words and categories, and 1 if named
    suitable: Mask
    focused: bool  # the prompt asks for one maker, title, series, genre or kind of thing
    named: bool  # it names a maker, a title or a code, so nothing beyond the suitable items will do
    kit: bool  # its words ask for several kinds of thing
    likened: Rows  # catalog rows of X in "like X"
    rules_out: Callable[[Floats], Mask]  # which of some keys are too near to something that is not wanted
    more: Callable[[Eligible, int, bool], Rows]  # further rows, the best first: any, or only suitable


def make_shortlist(
    lexicon: Lexicon,
    layout: KeyLayout,
    query: Query,
    unwanted: list[Floats],
    eligible: Eligible,
    slots: int,
) -> Shortlist:
    def rules_out(keys: Floats) -> Mask:
        if not unwanted:
            return np.zeros(len(keys), np.bool_)
        texts = keys[:, layout.text]
        wanted = -1 if query.open else texts @ query.vector + UNWANTED_LEAD
        ruled_out: Mask = (texts @ np.transpose(unwanted)).max(axis=1) > np.maximum(wanted, UNWANTED_COSINE)
        return ruled_out

    def search(allowed: Eligible, count: int, least: float | None) -> tuple[Rows, Floats, Judged]:
        rows, keys = _candidates(lexicon, layout, query, allowed, count)
        if unwanted:
            kept = ~rules_out(keys)
            rows, keys = rows[kept], keys[kept]
        return rows, keys, judge(Matches(lexicon, query, rows, keys[:, layout.text], unwanted), least)

    def more(allowed: Eligible, count: int, any_item: bool) -> Rows:
        rows, _, judged = search(allowed, count, first.least)
        order = np.lexsort((-judged.relevance, ~judged.suitable))
        return rows[order if any_item else order[: np.count_nonzero(judged.suitable)]]

    if len(query.likened):
        eligible = _mostly_others(lexicon, query, eligible, slots)
    rows, keys, first = search(eligible, max(BY_MEANING, PER_SLOT * slots), None)
    named = bool(query.makers or query.picks)
    return Shortlist(
        rows,
        keys,
        first.relevance,
        first.suitable,
        first.focused,
        named,
        query.kit,
        query.likened,
        rules_out,
        more,
    )


def _candidates(
    lexicon: Lexicon, layout: KeyLayout, query: Query, eligible: Eligible, count: int
) -> tuple[Rows, Floats]:
    catalog = lexicon.catalog
    near = eligible
    if sum(map(lexicon.count, query.makers)) > BY_WORDS:  # too many to take them all, so take their nearest
        near = eligible.only(_union(list(map(lexicon.rows, query.makers))))
    rows, keys = nearest(catalog, layout.query(text=query.probe)[None], count, near)
    by_words = _by_words(lexicon, query, eligible, count * BY_WORDS // BY_MEANING)
    if len(rows) and len(by_words):
        by_words = by_words[~is_in(by_words, rows)]
    if not len(by_words):
        return rows, keys
    extra = by_words.astype(np.int64)
    return np.concatenate([rows, extra]), np.concatenate([keys, catalog.keys(extra)])


def _by_words(lexicon: Lexicon, query: Query, eligible: Eligible, count: int) -> Postings:
    """The eligible rows that hold the most of the query's rarer terms."""
    named = [*query.picks, *query.makers]
    kinds = [mark + noun for mark in KIND_MARKS for names in query.nouns for noun in names]
    terms = sorted(filter(lexicon.count, [*query.terms, *kinds]), key=lexicon.count)
    seeds = [*named, *(term for term in terms[:MOST_SEEDS] if lexicon.count(term) <= MOST_SCANNED)]
    if not seeds:
        return np.empty(0, np.int32)
    rows = _union([lexicon.rows(term)[:MOST_SCANNED] for term in seeds])
    rows = rows[eligible[rows]]
    if len(rows) <= count:
        return rows
    scores = np.zeros(len(rows), np.float32)
    for term in terms:
        scores += lexicon.rarity(term) * lexicon.weights(term, rows)
    lead = float(scores.max()) + 1  # the named items come first, then their makers' others
    scores += lead * (lexicon.holds(query.makers, rows) + 2 * lexicon.holds(query.picks, rows))
    return rows[np.argpartition(-scores, count)[:count]]


def _union(lists: list[Postings]) -> Postings:
    return lists[0] if len(lists) == 1 else distinct(np.concatenate(lists)).astype(np.int32, copy=False)


def _mostly_others(lexicon: Lexicon, query: Query, eligible: Eligible, slots: int) -> Eligible:
    """ "Like X" would find little but X's own items, so most of those are passed over."""
    for terms in query.like:
        rows = lexicon.with_all(terms, most=None)
        kept = 0 if terms[0][0] == Mark.TITLE else math.ceil(LIKENED_SHARE * slots / len(query.like))
        eligible = eligible.without(rows[eligible[rows]][kept:])
    return eligible
