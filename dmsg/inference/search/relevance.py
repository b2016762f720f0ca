"""How well items match a query, and which of them suit it at all.

Cosines alone cannot say where suitable items run out. The catalog's own words can: where it has things that
are helmets, those and no others meet a request for one. Only where they say nothing does a cosine decide.
"""

from dataclasses import dataclass

import numpy as np

from dmsg.inference.search.query import Query, is_kind
from dmsg_catalog.space import Floats, Mask
from dmsg_catalog.words.english import COLOURS
from dmsg_catalog.words.index import Postings
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

# Relevance is the cosine to the prompt, plus these weights times scores that run from 0 to 1.
WORDS, LABEL, KIND, PICK = 0.2, 0.35, 0.08, 1.0
IN_PROSE = 0.35  # what a word of the description is worth, beside one of the title
HELD = 0.6  # the part of a word's worth that BM25 does not scale

# How far below the best relevance an item suits: with the catalog's words to go by, without, and in a kit.
REACH_SURE, REACH, REACH_KIT = 0.35, 0.22, 0.3
LEAST_SHARE = 0.62  # without them, it must also have this share of the best
SAME_KIND = 0.1  # how far below the mean cosine of sure helmets a possible one may lie
# Below this cosine nothing suits a loose prompt, or one for a thing that the catalog never names.
FLOOR, FLOOR_UNKNOWN = 0.24, 0.42
SURE_LABEL = 0.42  # the cosine at which a prompt means a genre
SYNONYM_LABEL = 0.6  # and at which a product's category is another word for the noun
ENOUGH = 3  # items that must have a detail, such as "leather", for those without it to be left out


@dataclass(frozen=True)
class Judged:
    relevance: Floats
    suitable: Mask
    focused: bool  # the prompt names something of this catalog's: a maker, a title, a kind or a genre
    least: float  # the relevance at which items stop suiting


def judge(
    lexicon: Lexicon, query: Query, rows: Postings, texts: Floats, least: float | None = None
) -> Judged:
    """`texts` holds the rows' text vectors. A refill is held to the `least` of the first shortlist."""
    cosines = texts @ query.vector
    words, with_all = _word_scores(lexicon, query.terms, rows)
    relevance = cosines + WORDS * words + LABEL * _label_scores(lexicon, query, rows)
    if query.open:
        return Judged(relevance, np.ones(len(rows), np.bool_), False, -np.inf)

    if lexicon.holds_works:
        passing = _in_genre(lexicon, query, rows, with_all)
    else:
        relevance += KIND * lexicon.holds((Mark.TITLE_KIND + noun for noun in query.nouns), rows)
        passing = _of_kind(lexicon, query, rows, cosines)
    if query.makers:
        theirs = lexicon.holds(query.makers, rows)
        relevance += WORDS * theirs
        passing = theirs if passing is None or not (theirs & passing).any() else theirs & passing
    picked = lexicon.holds(query.picks, rows)
    focused = passing is not None or bool(query.picks)
    if passing is None:
        on_topic = picked.any() or least is not None or _is_on_topic(lexicon, query, cosines, with_all)
        passing = np.full(len(rows), on_topic)
    elif not lexicon.holds_works:
        passing = _with_details(lexicon, query, rows, passing)
    if least is None:
        reach = REACH_KIT if query.kit else REACH_SURE if focused else REACH
        relevance = _levelled(lexicon, query, rows, relevance, passing)
        others = passing & ~lexicon.holds(query.picks, rows) if len(query.likened) else passing
        best = float(relevance[others].max()) if others.any() else np.inf
        least = best - reach if focused else max(best - reach, LEAST_SHARE * best)
    return Judged(relevance + PICK * picked, (passing & (relevance >= least)) | picked, focused, least)


def _word_scores(lexicon: Lexicon, terms: list[str], rows: Postings) -> tuple[Floats, Mask]:
    """The share of the prompt's words that each row holds, the rare ones counting most; and who holds all."""
    scores, total = np.zeros(len(rows), np.float32), 1e-6
    with_all = np.full(len(rows), bool(terms))
    for term in terms:
        rarity = lexicon.rarity(term if lexicon.count(term) else Mark.PROSE + term)
        weights = lexicon.weights(term, rows)
        held = weights > 0
        scores += rarity * (HELD * held + weights)
        if lexicon.count(Mark.PROSE + term):
            scores += rarity * IN_PROSE * lexicon.holds([Mark.PROSE + term], rows)
        with_all &= held
        total += rarity
    return scores / total, with_all


def _label_scores(lexicon: Lexicon, query: Query, rows: Postings) -> Floats:
    """A film can be both comedy and romance. A product's categories are levels of one path."""
    scores = np.zeros(len(rows), np.float32)
    for term, cosine in query.labels.items():
        held = lexicon.holds([term], rows) * np.float32(cosine)
        scores = scores + held if lexicon.holds_works else np.maximum(scores, held)
    return scores


def _in_genre(lexicon: Lexicon, query: Query, rows: Postings, with_all: Mask) -> Mask | None:
    """Works in a genre that the prompt means, or whose titles hold its very words."""
    genres = [term for term, cosine in query.labels.items() if cosine >= SURE_LABEL]
    if not genres or query.picks or len(query.likened):
        return None
    passing = lexicon.holds(genres, rows)
    return passing | with_all if len(query.terms) > 1 else passing


def _of_kind(lexicon: Lexicon, query: Query, rows: Postings, cosines: Floats) -> Mask | None:
    """Products that are what the prompt's nouns say. A saddle bag is no saddle."""
    nouns = [noun for noun in query.nouns if is_kind(lexicon, noun)]
    if not nouns:
        return None
    passing = np.zeros(len(rows), np.bool_)
    synonyms = lexicon.holds((term for term, cosine in query.labels.items() if cosine >= SYNONYM_LABEL), rows)
    for noun in nouns:
        sure = lexicon.holds([Mark.CATEGORY_KIND + noun, Mark.TITLE_KIND + noun], rows)
        passing |= sure
        if sure.any() and not lexicon.count(Mark.CATEGORY_KIND + noun):  # titles alone are no sure guide
            possible = (synonyms | lexicon.holds([noun], rows)) & ~lexicon.holds([Mark.PURPOSE + noun], rows)
            passing |= possible & (cosines >= cosines[sure].mean() - SAME_KIND)
    return passing


def _with_details(lexicon: Lexicon, query: Query, rows: Postings, passing: Mask) -> Mask:
    """Narrowed to "red", "leather" or "for children", where the catalog files enough items so."""
    details = [term for term in query.terms if term.startswith((Mark.AUDIENCE, Mark.LACKS))]
    for word in query.details if len(query.nouns) == 1 else ():
        if word in COLOURS or any(
            lexicon.count(mark + word) for mark in (Mark.OPTION, Mark.TAG, Mark.CATEGORY)
        ):
            details.append(word)
    for term in details:
        narrower = passing & lexicon.holds([term], rows)
        if np.count_nonzero(narrower) >= (1 if term in COLOURS else ENOUGH):
            passing = narrower
    return passing


def _levelled(lexicon: Lexicon, query: Query, rows: Postings, relevance: Floats, passing: Mask) -> Floats:
    """Where the prompt lists names or things, the best of each is made as relevant as the best of all."""
    listed = query.makers if len(query.makers) > 1 else query.nouns
    if len(listed) < 2 or not passing.any():
        return relevance
    best, levelled = relevance[passing].max(), relevance.copy()
    for term in listed:
        if (own := passing & lexicon.holds([term], rows)).any():
            levelled[own] = np.maximum(levelled[own], relevance[own] + best - relevance[own].max())
    return levelled


def _is_on_topic(lexicon: Lexicon, query: Query, cosines: Floats, with_all: Mask) -> bool:
    if with_all.any() or len(query.likened):
        return True
    named = any(lexicon.count(noun) for noun in query.nouns)
    floor = FLOOR if named or not query.nouns else FLOOR_UNKNOWN
    return bool(max(cosines.max(initial=-1), *query.labels.values(), -1) >= floor)
