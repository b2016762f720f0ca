"""A catalog's categories as vectors, so that "something scary" finds Horror."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from dmsg.inference.model import Model
from dmsg_catalog.space import Floats
from dmsg_catalog.words.english import phrase, stems
from dmsg_catalog.words.index import Words
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

MOST_MATCHED = 4


@dataclass(frozen=True)
class Labels:
    terms: list[str]
    vectors: Floats


_embedded: WeakKeyDictionary[Words, dict[str, Labels]] = WeakKeyDictionary()  # then by item space


def nearest_labels(model: Model, lexicon: Lexicon, vector: Floats) -> list[tuple[str, float, Floats]]:
    """The term, cosine and vector of each of the few nearest, best first."""
    found: list[tuple[str, float, Floats]] = []
    known: list[str] = []
    for words in lexicon.indexes:
        labels = _labels(model, words, known, lexicon.holds_works)
        cosines, known = labels.vectors @ vector, labels.terms
        best = np.argsort(-cosines)[:MOST_MATCHED].tolist()
        found += [(labels.terms[at], float(cosines[at]), labels.vectors[at]) for at in best]
    return sorted(found, key=lambda label: -label[1])[:MOST_MATCHED]


def _labels(model: Model, words: Words, known: list[str], works: bool) -> Labels:
    """A work's tags are its moods and styles. A product's are too loose to count, unless there is no more."""
    by_space = _embedded.setdefault(words, {})
    if model.space.id not in by_space:
        names = {Mark.CATEGORY + phrase(stems(name)): name for name in words.categories.to_pylist()}
        if works or not (names or known):
            names |= {Mark.TAG + phrase(stems(name)): name for name in words.tags.to_pylist()}
        for term in known:
            names.pop(term, None)
        by_space[model.space.id] = Labels(list(names), model.embed_texts(list(names.values())))
    return by_space[model.space.id]
