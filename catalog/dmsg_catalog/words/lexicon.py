"""A catalog's terms, over its built and its edited items together."""

import math
from collections import defaultdict
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.segment import Segment
from dmsg_catalog.space import Floats, Mask, is_in
from dmsg_catalog.words.english import SPELLINGS
from dmsg_catalog.words.index import NOT_HELD, WEIGHT_UNIT, Held, Postings, Words, odds_against
from dmsg_catalog.words.terms import Mark

MOST_COMPARED = 4_096  # rows of the rarest term that a conjunction looks at, unless it must be whole
TWO_SLIPS = 8  # letters; a word this long may have two slips in it
WORKS = ("artist", "author", "album", "genre")

_by_shape: WeakKeyDictionary[Words, dict[tuple[int, str], list[str]]] = WeakKeyDictionary()


class _Joined(dict[str, Held]):
    """A request's terms in a catalog that has been edited."""

    def __init__(self, built: Segment, edited: Segment) -> None:
        self._built, self._edited = built.words.terms, edited.words.terms
        self._first_edited = np.int32(len(built))

    def __missing__(self, term: str) -> Held:
        held = self._built[term]
        if (more := self._edited[term]) is not NOT_HELD:
            held = np.append(held[0], more[0] + self._first_edited), np.append(held[1], more[1])
        self[term] = held
        return held


class Lexicon:
    """Cheap to make. It counts removed items too: a request's mask takes them out."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.indexes = [segment.words for segment in catalog.segments]
        self._found = _Joined(*catalog.segments) if len(self.indexes) > 1 else self.indexes[0].terms
        roles = catalog.roles
        # Songs, films and books have titles that name them. A product's title says what it is.
        described_by = " ".join([*roles, roles.get("category", "")]).casefold()
        self.holds_works = any(sign in described_by for sign in WORKS)

    def rows(self, term: str) -> Postings:
        return self._found[term][0]

    def count(self, term: str) -> int:
        return len(self._found[term][0])

    def share(self, word: str) -> float:
        """Of the items, how many mention it anywhere."""
        return (self.count(word) + self.count(Mark.PROSE + word)) / max(self.catalog.row_count, 1)

    def is_kind(self, noun: str) -> bool:
        """Whether some items are one of these."""
        return bool(self.count(Mark.CATEGORY_KIND + noun) or self.count(Mark.TITLE_KIND + noun))

    def rarity(self, term: str) -> float:
        return math.log(odds_against(self.count(term), self.catalog.row_count))

    def holds(self, terms: Iterable[str], rows: Postings) -> Mask:
        """Which of `rows` hold any of the terms."""
        held = np.zeros(len(rows), np.bool_)
        for term in terms:
            if len(holders := self.rows(term)):
                held |= is_in(rows, holders)
        return held

    def weights(self, term: str, rows: Postings) -> Floats:
        """BM25's term-frequency part for each of `rows`: 0 without the term, and always below 1."""
        holders, stored = self._found[term]
        if not len(holders):
            return np.zeros(len(rows), np.float32)
        at = holders.searchsorted(rows)
        held = holders.take(at, mode="clip") == rows
        weights: Floats = stored.take(at, mode="clip") * held * np.float32(1 / WEIGHT_UNIT)
        return weights

    def with_all(self, terms: Iterable[str], most: int | None = MOST_COMPARED) -> Postings:
        """The rows that hold every term. There must be at least one term."""
        rarest, *others = sorted(map(self.rows, terms), key=len)
        rows = rarest[:most]
        for holders in others:
            rows = rows[is_in(rows, holders)] if len(rows) else rows
        return rows

    def nearest_spelling(self, word: str) -> str | None:
        """The other word that the fewest slips would turn into this one; of equals, the commonest."""
        slips = 2 if len(word) >= TWO_SLIPS else 1
        # A catalog may have a word only in the plural, as a category's name.
        return self._within(word, slips) or (None if word.endswith("s") else self._within(word + "s", slips))

    def _within(self, word: str, slips: int) -> str | None:
        lengths = sorted(range(len(word) - slips, len(word) + slips + 1), reverse=True)
        # People seldom get the first letter wrong, and then the ending is right.
        for end, allowed in ((word[0], slips), (word[-2:], 1)):
            words = [
                known
                for index in self.indexes
                for length in lengths
                for known in spellings_by_shape(index).get((length, end), ())
            ]
            for found, _, _ in process.extract(
                word, words, scorer=OSA.distance, score_cutoff=allowed, limit=3
            ):
                if found != word:
                    return found
        return None


def spellings_by_shape(index: Words) -> dict[tuple[int, str], list[str]]:
    """An index's words by their length, with their first letter or else their last two."""
    if index not in _by_shape:
        grouped = defaultdict(list)
        others = [other for other, usual in SPELLINGS.items() if len(index.terms[usual][0])]
        for word in [*index.spellings.to_pylist(), *others]:
            grouped[len(word), word[0]].append(word)
            grouped[len(word), word[-2:]].append(word)
        _by_shape[index] = dict(grouped)
    return _by_shape[index]
