"""How well items match a query, and which of them suit it at all."""

import math
from dataclasses import dataclass

import numpy as np

from dmsg.inference.prompt.vocabulary import DEPARTMENTS
from dmsg.inference.search.kinds import products_asked_for, with_details, works_asked_for
from dmsg.inference.search.matches import Matches
from dmsg.inference.search.topic import is_on_topic
from dmsg_catalog.space import Floats, Mask
from dmsg_catalog.words.terms import Mark

# Relevance is the cosine to the prompt, plus these weights times scores that run from 0 to 1.
WORDS, DETAILS, LABEL, KIND, CATEGORY, CHEAP, PICK = 0.2, 0.1, 0.35, 0.08, 0.15, 0.25, 1.0
AVERSION = 0.4  # less this times the cosine to what is not wanted
# How far below the best relevance an item suits: with the catalog's words to go by, without, and in a kit.
REACH_SURE, REACH, REACH_KIT = 0.35, 0.2, 0.3
# Without them, it must also have this share of the best's lead over what any item may get by chance.
LEAST_LEAD = 0.4
CHANCE_PER_TENFOLD, MOST_CHANCE = 0.09, 0.3
TIE = 0.05  # so near to the best, an item always suits
# The best is that of the item this far down the catalog. In a large one, a few match anything by chance.
BEST_SHARE, MOST_SKIPPED = 0.001, 7
NAMES_A_CATEGORY = 0.5  # a cosine
VOTE = 0.07  # an item this much less relevant has 1/e as much say in which category is meant
ONE_CATEGORY, SEVERAL = 0.6, 3  # with this share of the vote, and so many items, it is the kind asked for


@dataclass(frozen=True)
class Judged:
    relevance: Floats
    suitable: Mask
    focused: bool
    least: float  # the relevance at which items stop suiting


def judge(found: Matches, least: float | None = None) -> Judged:
    """A refill is held to the `least` of the first shortlist."""
    query, works = found.query, found.lexicon.holds_works
    relevance = found.cosines + WORDS * found.word_scores + LABEL * found.label_scores
    if found.aversion is not None and len(relevance):
        relevance -= AVERSION * (found.aversion - found.aversion.mean())
    if query.cheap and len(relevance):
        relevance += CHEAP * _cheapness(found)
    if query.open or not len(relevance):
        return Judged(relevance, ~found.nobody, False, -np.inf)

    if query.codes_only:
        picked = found.has_any(query.picks)
        return Judged(relevance + PICK * picked, picked, True, np.inf)

    passing = works_asked_for(found) if works else products_asked_for(found)
    if passing is not None and not works:
        relevance += KIND * found.has_any(Mark.TITLE_KIND + noun for names in query.nouns for noun in names)
        if query.details:
            relevance += DETAILS * found.with_all
    picked, theirs = _named(found)
    if theirs is not None:
        relevance += WORDS * theirs
        passing = theirs if passing is None or not (theirs & passing).any() else theirs & passing
    if passing is not None and not works:
        passing = with_details(found, passing)
    if least is None and theirs is None and not picked.any() and not is_on_topic(found, passing):
        # With none of the kind on offer nothing suits. With only odd ones, the words misled.
        if passing is None or not passing.any() or not is_on_topic(found, None):
            return Judged(relevance, found.nobody, passing is not None, np.inf)
        passing = None

    focused = passing is not None or bool(query.picks)
    if passing is not None:
        relevance = _levelled(found, relevance, passing)
    votes = None
    if not (query.kit or works or query.makers or len(query.nouns) > 1):
        # An item of another kind loses a whole unit of relevance, and so has next to no say.
        votes = _category_votes(found, relevance if passing is None else relevance - ~passing)
        weight = CATEGORY / 3 if query.details else CATEGORY  # a detail may pick out a minority
        relevance += weight * votes / votes.max(initial=ONE_CATEGORY / 2)
    if least is None:
        least = -np.inf if works and theirs is not None else _least(found, relevance, passing, picked)
    suitable = relevance >= least if passing is None else passing & (relevance >= least)
    if votes is not None and not focused:
        one_category = np.count_nonzero(suitable & (votes >= ONE_CATEGORY)) >= SEVERAL
        focused = bool(one_category) or _is_a_thing(found, suitable)
    return Judged(relevance + PICK * picked, suitable | picked, focused, least)


def _is_a_thing(found: Matches, suitable: Mask) -> bool:
    """Whether the prompt's noun is another word for something in the catalog, rather than an occasion."""
    nouns = [noun for names in found.query.nouns for noun in names]
    if nouns and (found.query.nearest_label >= NAMES_A_CATEGORY or not DEPARTMENTS.isdisjoint(nouns)):
        return True
    return any(np.count_nonzero(suitable & found.mentions(noun)) >= SEVERAL for noun in nouns)


def _named(found: Matches) -> tuple[Mask, Mask | None]:
    """The items that the prompt names, and those of the makers that it names, if any."""
    picked = found.has_any(found.query.picks)
    if not found.query.makers:
        return picked, None
    theirs = found.has_any(found.query.makers)
    return (picked & theirs if (picked & theirs).any() else picked), theirs  # many songs share a title


def _least(found: Matches, relevance: Floats, passing: Mask | None, picked: Mask) -> float:
    """The named items, and a kit's centrepiece, are far ahead of the others, and set them no standard."""
    query, count = found.query, found.lexicon.catalog.row_count
    others = ~(picked | found.has_any(terms[0] for terms in query.like if len(terms) == 1))
    ranked = np.sort(relevance[others if passing is None else passing & others])
    if not len(ranked) or (passing is not None and len(query.words) == 1):  # it is that thing, or it is not
        return -np.inf
    skipped = min(int(BEST_SHARE * count), MOST_SKIPPED)
    if query.kit:
        skipped = max(skipped, 1)
    best = float(ranked[-1 - min(skipped, len(ranked) - 1)])
    if passing is not None:
        return best - REACH_SURE
    reach = REACH_KIT if query.kit else REACH
    chance = min(CHANCE_PER_TENFOLD * math.log10(count), MOST_CHANCE)
    return max(best - reach, min(best - TIE, chance + LEAST_LEAD * (best - chance)))


def _category_votes(found: Matches, relevance: Floats) -> Floats:
    """Each row's category's share of the vote. One odd title then counts for less than ten that agree."""
    codes = found.lexicon.catalog.codes("category", found.rows)
    groups = np.sort(codes).searchsorted(codes)
    says = np.exp((relevance - relevance.max()) / VOTE)
    votes: Floats = (np.bincount(groups, says)[groups] * (codes != 0) / says.sum()).astype(np.float32)
    return votes


def _cheapness(found: Matches) -> Floats:
    """1 for the cheapest row, down to 0 for the dearest."""
    prices = found.lexicon.catalog.choose(found.rows).prices
    cheapness: Floats = (1 - np.sort(prices).searchsorted(prices) / len(prices)).astype(np.float32)
    return cheapness * ~np.isnan(prices)


def _levelled(found: Matches, relevance: Floats, passing: Mask) -> Floats:
    """Where the prompt lists names or things, the best of each is made as relevant as the best of all."""
    query = found.query
    listed = [[maker] for maker in query.makers] if len(query.makers) > 1 else query.nouns
    if len(listed) < 2 or not passing.any():
        return relevance
    best, levelled = relevance[passing].max(), relevance.copy()
    for terms in listed:
        if (own := passing & found.has_any(terms)).any():
            levelled[own] = np.maximum(levelled[own], relevance[own] + best - relevance[own].max())
    return levelled
