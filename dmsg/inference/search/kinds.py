"""The items that are what a prompt asks for, where the catalog's own words can say.

Cosines alone cannot say where suitable items run out. But where a catalog has things that are helmets, those
and no others meet a request for one. Each function gives None where the words say nothing.
"""

import numpy as np

from dmsg.inference.prompt.vocabulary import ADJECTIVES, DIETS, OPPOSITES
from dmsg.inference.search.matches import Matches
from dmsg.inference.search.query import SERIES
from dmsg_catalog.space import Mask, Rows
from dmsg_catalog.words.english import COLOURS, RARE, frequency
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import KIND_MARKS, Mark

SAME_KIND = 0.1  # how far below the mean cosine of sure helmets a possible one may lie
SAME_DETAIL = 0.07  # and below that of the green teas, one that does not say "green"
POSSIBLE_GENRE, PLAIN_GENRE = 0.42, 0.6  # the cosines at which a prompt may mean a genre, and surely does
SYNONYM_LABEL = 0.6  # and at which a product's category is another word for the noun
PLENTY = 10  # items with a word of the prompt's, beside which none without it is needed
FILED = 3  # items that say they are for children, beside which the others are not
SELDOM = 0.2  # of the items that have a word, the share that are one
COMMON = 0.1  # a word in this share of the items tells none apart: "bike" in a bicycle shop


def works_asked_for(found: Matches) -> Mask | None:
    """A series, by its words, or else the works in a genre that the prompt means."""
    query = found.query
    if len(query.likened) or (query.picks and query.makers):
        return None
    said = [term for term in query.labels if set(term[1:].split()) <= set(query.words)]
    if _is_series(found, said):
        return found.with_all
    if query.nearest_label < PLAIN_GENRE:  # a long sentence may hold a rare tag's word in passing
        said = [
            term for term in said if term.startswith(Mark.CATEGORY) or found.lexicon.count(term) >= SERIES
        ]
    if said:  # "romantic comedy" must be a comedy, and is the more relevant for being a romance
        return found.has_any(said)
    meant = [term for term, cosine in query.labels.items() if cosine >= POSSIBLE_GENRE]
    if not meant or query.makers:
        return None
    passing = found.has_any(meant)
    if all(term.startswith(Mark.TAG) for term in meant):
        tagged = np.unique(np.concatenate([found.lexicon.rows(term)[:PLENTY] for term in meant]))
        if query.nearest_label < PLAIN_GENRE and len(tagged) < SERIES:
            return None  # among many rare tags, one is somewhat near to anything
        if not passing.any():  # the limits leave no "police detective", but other mysteries
            return _of_their_genre(found, tagged.astype(np.int64))
    return passing


def _of_their_genre(found: Matches, rows: Rows) -> Mask:
    """Which works are of the one genre that all of `rows` have, if there is one."""
    codes = found.lexicon.catalog.codes("category", np.concatenate([rows, found.rows]))
    theirs, genres = codes[: len(rows)], codes[len(rows) :]
    if not len(rows) or not theirs[0] or (theirs != theirs[0]).any():
        return found.nobody
    same: Mask = genres == theirs[0]
    return same


def _is_series(found: Matches, said: list[str]) -> bool:
    """Whether the prompt's words are those of some titles, as in "Star Wars", and no genre or mood."""
    query, count = found.query, np.count_nonzero(found.with_all)
    if not count or not set(query.words).difference(ADJECTIVES, *(term[1:].split() for term in said)):
        return False
    if query.nearest_label >= found.cosines[found.with_all].max(initial=PLAIN_GENRE) and not query.picks:
        return False
    if query.proper or query.picks:
        return True
    if query.mood or "artist" in found.lexicon.catalog.roles:  # a song's title says little of it
        return False
    if len(query.words) > 1:
        return bool(count >= SERIES)
    return bool(count >= 2 * PLENTY and query.nearest_label < PLAIN_GENRE)


def products_asked_for(found: Matches) -> Mask | None:
    """Products that are what the prompt's nouns say. A saddle bag is no saddle."""
    lexicon, query = found.lexicon, found.query
    passing = None
    for names in query.nouns:
        if not any(map(lexicon.is_kind, names)) or _is_a_brand(found, names[0]):
            continue
        sure = found.has_any(mark + noun for mark in KIND_MARKS for noun in names)
        if sure.any() and not any(lexicon.count(Mark.CATEGORY_KIND + noun) for noun in names):
            shelved, named = found.in_labels(SYNONYM_LABEL), found.has_any(names)  # titles are no sure guide
            # Where few are sure, an item with both signs gets twice the margin.
            doubled = shelved & named & (np.count_nonzero(sure) < PLENTY)
            margin = SAME_KIND * (1 + doubled)
            possible = (shelved | named) & ~found.has_any(Mark.PURPOSE + noun for noun in names)
            sure = sure | possible & found.near(sure, margin)
        passing = sure if passing is None else passing | sure
    if passing is not None and _is_another_thing(found, passing):
        return None
    if (
        passing is None
        and (query.nouns or query.proper)
        and not query.kit
        and not query.makers
        and found.with_all.any()
    ):
        # A brand that only the titles name, or a thing that they never end in.
        passing = found.with_all
        if not query.proper:
            passing = passing | found.near(passing, SAME_DETAIL) | found.in_labels(SYNONYM_LABEL)
    return passing


def _is_a_brand(found: Matches, noun: str) -> bool:
    """A rare word that many titles have, and few end in."""
    of_kind = max(found.lexicon.count(mark + noun) for mark in KIND_MARKS)
    return of_kind < SELDOM * found.lexicon.count(noun) and frequency(noun) < RARE


def _is_another_thing(found: Matches, passing: Mask) -> bool:
    """Bottle holders are no answer to "phone holder", where something else is much nearer to it."""
    query = found.query
    if not query.details or not passing.any() or found.word_scores[passing].max() >= found.word_scores.max():
        return False
    if any(found.lexicon.count(Mark.CATEGORY + noun) for names in query.nouns for noun in names):
        return False
    return bool(found.cosines.max() - found.cosines[passing].max() > SAME_DETAIL)


def with_details(found: Matches, passing: Mask) -> Mask:
    """Narrowed to "red", "olive" or "for children", as far as the items say so."""
    query = found.query
    for term in query.terms:
        stated = term.startswith((Mark.AUDIENCE, Mark.LACKS))
        if not stated and (len(query.nouns) > 1 or term in ADJECTIVES or any(term in n for n in query.nouns)):
            continue
        holders = passing & found.has(term)
        count = np.count_nonzero(holders)
        if count >= (1 if term in COLOURS else FILED if term.startswith(Mark.AUDIENCE) else PLENTY):
            passing = holders
        elif count and term in query.details and _tells_apart(found.lexicon, term):
            passing = passing & (found.mentions(term) | found.near(holders, SAME_DETAIL))
        if count and term in OPPOSITES:
            passing = passing & (holders | ~found.has(OPPOSITES[term]))
    return passing


def _tells_apart(lexicon: Lexicon, word: str) -> bool:
    return word not in DIETS and (lexicon.share(word) < COMMON or lexicon.count(Mark.OPTION + word) > 0)
