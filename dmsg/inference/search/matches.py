"""Some rows of a catalog, and how each matches a query."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from dmsg.inference.search.query import Query
from dmsg_catalog.space import Floats, Mask, Rows, is_in
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

IN_PROSE = 0.35  # what a word of the description is worth, beside one of the title
HELD = 0.6  # the part of a word's worth that BM25 does not scale


class Matches:
    def __init__(
        self, lexicon: Lexicon, query: Query, rows: Rows, texts: Floats, unwanted: list[Floats]
    ) -> None:
        """`texts` holds the rows' text vectors, and `unwanted` those of what the prompt rules out."""
        self.lexicon, self.query, self.rows = lexicon, query, rows
        self.cosines: Floats = texts @ query.vector
        self.aversion = (texts @ np.transpose(unwanted)).max(axis=1) if unwanted else None
        self.nobody = np.zeros(len(rows), np.bool_)
        self._postings = rows.astype(np.int32)
        self._held: dict[str, Mask] = {}

    def has(self, term: str) -> Mask:
        """Which rows hold the term. The mask is shared, so never change it."""
        if term not in self._held:
            holders = self.lexicon.rows(term)
            self._held[term] = is_in(self._postings, holders) if len(holders) else self.nobody
        return self._held[term]

    def has_any(self, terms: Iterable[str]) -> Mask:
        held = self.nobody
        for term in terms:
            if (more := self.has(term)) is not self.nobody:
                held = more if held is self.nobody else held | more
        return held

    def mentions(self, word: str) -> Mask:
        return self.has_any([word, Mark.PROSE + word])

    @cached_property
    def with_all(self) -> Mask:
        """Which rows have all the prompt's words in their titles, names, categories and tags."""
        held = [self.has(term) for term in self.query.words] or [self.nobody]
        return np.logical_and.reduce(held) if len(held) > 1 else held[0]

    @cached_property
    def filed(self) -> Mask:
        """Which rows are in a category of a kind that the prompt asks for."""
        return self.has_any(Mark.CATEGORY_KIND + noun for names in self.query.nouns for noun in names)

    @cached_property
    def word_scores(self) -> Floats:
        """The share of the query's terms that each row holds, the rare ones counting most."""
        lexicon, scores, total = self.lexicon, np.zeros(len(self.rows), np.float32), 1e-6
        for term in self.query.terms:
            is_held, in_prose = lexicon.count(term), lexicon.count(Mark.PROSE + term)
            rarity = lexicon.rarity(term if is_held else Mark.PROSE + term)
            total += rarity
            if is_held:
                weights = lexicon.weights(term, self._postings)
                held = self._held[term] = weights > 0
                scores += rarity * (weights + HELD) * held
            if in_prose:
                scores[self.has(Mark.PROSE + term)] += rarity * IN_PROSE
        return scores / total

    @cached_property
    def label_scores(self) -> Floats:
        """A film can be both comedy and romance. A product's categories are levels of one path."""
        scores = np.zeros(len(self.rows), np.float32)
        for term, cosine in self.query.labels.items():
            held = self.has(term) * np.float32(cosine)
            scores = scores + held if self.lexicon.holds_works else np.maximum(scores, held)
        if not (self.query.details or self.lexicon.holds_works):  # "Maxi Dresses" are as good as "Dresses"
            scores[self.filed] = self.query.nearest_label
        return scores

    def in_labels(self, least: float) -> Mask:
        return self.has_any(term for term, cosine in self.query.labels.items() if cosine >= least)

    def near(self, sure: Mask, margin: float | Floats) -> Mask:
        """Which rows are about as near to the prompt as the sure ones, of which there is at least one."""
        near: Mask = self.cosines >= self.cosines[sure].sum() / np.count_nonzero(sure) - margin
        return near
