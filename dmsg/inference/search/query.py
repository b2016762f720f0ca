"""What a search looks for in this catalog: a meaning, some words, and what an item must be to suit."""

from dataclasses import dataclass

import numpy as np

from dmsg.inference.model import Model
from dmsg.inference.prompt.reading import Reading
from dmsg.inference.prompt.vocabulary import KITS, SYNONYMS
from dmsg.inference.search.labels import nearest_labels
from dmsg.inference.search.limits import Limited
from dmsg_catalog.catalog import NO_ROWS, Catalog
from dmsg_catalog.items.terms import parts
from dmsg_catalog.rounding.controls import has_numbers
from dmsg_catalog.space import Floats, Rows, unit
from dmsg_catalog.words.english import COLOURS, name_key, stems
from dmsg_catalog.words.index import Postings
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

GENRE_FLOOR, CATEGORY_FLOOR = 0.35, 0.45  # the cosines above which a label counts
LABEL_MARGIN = 0.12  # it must also be this near to the best
LABEL_PULL = 0.7  # how far the best label draws the search, times its cosine
LIKE_PULL = 3.0  # of X's items, in "like X"
GIVEN_PULL = 0.3  # of the included and context items, beside a prompt
SERIES = 3  # titles with the same words
MOST_LIKENED = 16  # items that stand for "X" in "like X"


@dataclass(frozen=True)
class Query:
    vector: Floats  # the meaning that items are compared with
    probe: Floats  # the same, drawn towards the categories that it means; the nearest items are fetched by it
    words: list[str]  # the prompt's stems that say something
    terms: list[str]  # those, and the marks of items that say they meet its limits
    makers: list[str]  # an item must be by one of these
    picks: list[str]  # titles, albums and codes: these items come first
    nouns: list[list[str]]  # each kind of thing that is asked for, by all its names
    details: list[str]  # the words before those nouns
    nearest_label: float  # the cosine to the nearest category
    labels: dict[str, float]  # categories, with their cosines to the prompt
    like: list[list[str]]  # the terms of each thing whose neighbours are wanted
    likened: Rows  # some of their items
    open: bool  # the prompt asks for nothing in particular, so anything eligible suits
    codes_only: bool  # it asks for some items by their ids, and for no more
    # The rest are as in `Subject`.
    kit: bool
    proper: bool
    mood: bool
    medium: bool
    cheap: bool


def make_query(model: Model, lexicon: Lexicon, reading: Reading, limited: Limited, vector: Floats) -> Query:
    catalog, subject = lexicon.catalog, reading.subject
    makers = [name.term for name in reading.names if name.role == "maker"]
    picks = [name.term for name in reading.names if name.role in ("title", "code")]
    phrases = [phrase for words in subject.phrases if (phrase := _noun_last(lexicon, words))]
    words = [_catalogs_word(lexicon, word) for word in subject.terms]

    if subject.purpose:
        vector = unit(vector + model.encode(subject.purpose).vector)

    if picks and not makers and "artist" in catalog.roles:  # a song is best followed by its artist's others
        makers = _artists_of(lexicon, picks)

    likened = NO_ROWS
    # A title that is in no series is followed by its neighbours.
    alone = picks and not makers and (not words or len(lexicon.with_all(words)) < SERIES)
    if like := reading.like or [[term] for term in picks if alone]:
        likened = np.concatenate([_spread_out(lexicon.with_all(terms)) for terms in like])
    if len(likened):
        vector = unit(vector + LIKE_PULL * _mean_text(model, catalog, likened))
        theirs = {word.stem for name in reading.names for word in name.words}.union(*like)
        words = [word for word in words if word not in theirs]
        phrases = [phrase for phrase in phrases if phrase[-1] not in theirs]
    given = limited.controls.given
    if not len(given):
        probe = vector
    elif subject.text:
        probe = unit(vector + GIVEN_PULL * _mean_text(model, catalog, given))
    else:
        probe = vector = _mean_text(model, catalog, given)

    labels, best = {}, 0.0
    if subject.text and (nearest := nearest_labels(model, lexicon, vector)):
        _, best, best_vector = nearest[0]
        least = max(GENRE_FLOOR if lexicon.holds_works else CATEGORY_FLOOR, best - LABEL_MARGIN)
        labels = {term: cosine for term, cosine, _ in nearest if cosine >= least}
        if labels:
            probe = unit(probe + LABEL_PULL * best * best_vector)
    terms = [*words, *filter(lexicon.count, limited.lacking)]
    if limited.for_children:
        terms.append(Mark.AUDIENCE + "children")
    coded = {word.stem for name in reading.names if name.role == "code" for word in name.words}
    return Query(
        vector=vector,
        probe=probe,
        words=words,
        terms=terms,
        makers=makers,
        picks=picks,
        nouns=[] if subject.kit else [SYNONYMS.get(phrase[-1], phrase[-1:]) for phrase in phrases],
        details=[word for phrase in phrases for word in phrase[:-1]],
        nearest_label=best,
        labels=labels,
        like=reading.like,
        likened=likened,
        open=not (subject.text or len(likened)),
        codes_only=bool(coded) and coded.issuperset(subject.terms),
        kit=subject.kit,
        proper=subject.proper,
        mood=subject.mood,
        medium=subject.medium,
        cheap=subject.cheap and has_numbers(catalog, "price"),
    )


def _mean_text(model: Model, catalog: Catalog, rows: Rows) -> Floats:
    return unit(catalog.keys(rows)[:, model.space.layout.text].mean(0))


def _catalogs_word(lexicon: Lexicon, word: str) -> str:
    """ "Sneaker" for "trainer", where only that is in the catalog."""
    return word if lexicon.count(word) else max([word, *SYNONYMS.get(word, ())], key=lexicon.count)


def _artists_of(lexicon: Lexicon, picks: list[str]) -> list[str]:
    """The terms of their artists, unless the titles are too common to say whose are meant."""
    catalog, column = lexicon.catalog, lexicon.catalog.roles["artist"]
    rows = np.concatenate([lexicon.rows(term)[:MOST_LIKENED] for term in picks])
    credits = {str(attributes.get(column, "")) for _, _, attributes in catalog.records(rows.tolist())}
    if len(credits) > len(picks):
        return []
    terms = (
        Mark.NAME + name_key(stems(name)) for credit in sorted(credits) for name in parts("artist", credit)
    )
    return list(filter(lexicon.count, terms))


def _noun_last(lexicon: Lexicon, words: list[str]) -> list[str]:
    """People also type "jeans blue 32"."""
    trailing = 0
    for word in reversed(words[1:]):
        is_option = lexicon.count(Mark.OPTION + word) and not lexicon.is_kind(word)
        if word in KITS or (word.isalpha() and word not in COLOURS and word != "size" and not is_option):
            break
        trailing += 1
    return words[len(words) - trailing :] + words[: len(words) - trailing]


def _spread_out(rows: Postings) -> Rows:
    return rows[:: 1 + len(rows) // MOST_LIKENED].astype(np.int64)
