"""What a search looks for in this catalog: a meaning, some words, and what an item must be to suit."""

from dataclasses import dataclass

import numpy as np

from dmsg.inference.model import Model
from dmsg.inference.prompt.reading import Reading
from dmsg.inference.prompt.vocabulary import KITS
from dmsg.inference.search.labels import nearest_labels
from dmsg.inference.search.limits import Limited
from dmsg_catalog.catalog import NO_ROWS
from dmsg_catalog.space import Floats, Rows, unit
from dmsg_catalog.words.english import COLOURS
from dmsg_catalog.words.index import Postings
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

GENRE_FLOOR, CATEGORY_FLOOR = 0.35, 0.45  # the cosines above which a label counts
LABEL_MARGIN = 0.12  # it must also be this near to the best
LABEL_PULL = 0.7  # how far the best label draws the search, times its cosine
LIKE_PULL = 3.0
GIVEN_PULL = 0.3  # of the included and context items, beside a prompt
MOST_LIKENED = 16  # items that stand for "X" in "like X"


@dataclass(frozen=True)
class Query:
    vector: Floats  # the meaning that items are compared with
    probe: Floats  # the same, drawn towards the categories that it means; the nearest items are fetched by it
    terms: list[str]
    makers: list[str]  # an item must be by one of these
    picks: list[str]  # titles and codes: these items come first
    nouns: list[str]  # what kind of thing is asked for
    details: list[str]  # the words before those nouns
    labels: dict[str, float]  # categories, with their cosines to the prompt
    like: list[list[str]]  # the terms of each thing whose neighbours are wanted
    likened: Rows  # some of their items
    open: bool  # the prompt asks for nothing in particular, so anything eligible suits
    kit: bool


def make_query(model: Model, lexicon: Lexicon, reading: Reading, limited: Limited, vector: Floats) -> Query:
    catalog, text, subject = lexicon.catalog, model.space.layout.text, reading.subject
    makers = [name.term for name in reading.names if name.role == "maker"]
    picks = [name.term for name in reading.names if name.role in ("title", "code")]
    phrases = [phrase for words in subject.phrases if (phrase := _noun_last(lexicon, words))]
    terms = [*subject.terms, *filter(lexicon.count, limited.lacking)]
    if limited.for_children:
        terms.append(Mark.AUDIENCE + "children")

    if subject.purpose:
        vector = unit(vector + model.encode(subject.purpose).vector)

    likened = NO_ROWS
    if like := reading.like or [[term] for term in picks if term[0] == Mark.CODE]:
        likened = np.concatenate([_spread_out(lexicon.with_all(terms)) for terms in like])
    if len(likened):
        vector = unit(vector + LIKE_PULL * unit(catalog.keys(likened)[:, text].mean(0)))
        theirs = {word for terms in like for term in terms for word in term.lstrip("".join(Mark)).split()}
        terms = [term for term in terms if term not in theirs]
        phrases = [phrase for phrase in phrases if phrase[-1] not in theirs]
    if len(given := np.concatenate([limited.controls.included, limited.controls.context])):
        theirs_mean = unit(catalog.keys(given)[:, text].mean(0))
        probe = unit(vector + GIVEN_PULL * theirs_mean) if subject.text else (vector := theirs_mean)
    else:
        probe = vector

    labels = {}
    if subject.text and (nearest := nearest_labels(model, lexicon, vector)):
        _, best, best_vector = nearest[0]
        least = max(GENRE_FLOOR if lexicon.holds_works else CATEGORY_FLOOR, best - LABEL_MARGIN)
        labels = {term: cosine for term, cosine, _ in nearest if cosine >= least}
        if labels:
            probe = unit(probe + LABEL_PULL * best * best_vector)
    nouns = [] if subject.kit else [phrase[-1] for phrase in phrases]
    details = [word for phrase in phrases for word in phrase[:-1]]
    is_open = not (subject.text or len(likened))
    return Query(
        vector,
        probe,
        terms,
        makers,
        picks,
        nouns,
        details,
        labels,
        reading.like,
        likened,
        is_open,
        subject.kit,
    )


def is_kind(lexicon: Lexicon, noun: str) -> bool:
    """Whether the catalog has items that are one of these."""
    return lexicon.count(Mark.CATEGORY_KIND + noun) + lexicon.count(Mark.TITLE_KIND + noun) > 0


def _noun_last(lexicon: Lexicon, words: list[str]) -> list[str]:
    """People also type "jeans blue 32"."""
    trailing = 0
    for word in reversed(words[1:]):
        is_option = lexicon.count(Mark.OPTION + word) and not is_kind(lexicon, word)
        if word in KITS or (word.isalpha() and word not in COLOURS and word != "size" and not is_option):
            break
        trailing += 1
    return words[len(words) - trailing :] + words[: len(words) - trailing]


def _spread_out(rows: Postings) -> Rows:
    return rows[:: 1 + len(rows) // MOST_LIKENED].astype(np.int64)
