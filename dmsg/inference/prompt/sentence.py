"""A prompt as a row of words, which each stage of reading marks as it accounts for them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from operator import attrgetter
from typing import Literal

from dmsg.inference.prompt.vocabulary import (
    BEFORE_A_NOUN,
    BEFORE_A_VERB,
    EMPTY,
    FOLLOWS_A_VERB,
    MEDIA,
    NOUNS_TOO,
    OF_LOVE,
    SYNONYMS,
    THINGS_TOO,
)
from dmsg_catalog.words.english import WORD, fold, frequency, stem
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

MOST_CORRECTIONS = 8
MOST_MATCHES = 24  # of one pattern, so that no prompt is slow to read
LOOK_BACK = 40  # characters before a word in which a cue may stand
LEAST_LETTERS = 4  # a shorter word is a slip away from too many others
STRAY = 2  # a word that so few items have may still be a slip
LONG, OBSCURE = 7, 100  # and so may a word of that many letters whose frequency in English is below that
FAR_COMMONER = 10  # such a word's correction must be in this many times as many items

_NAME_MARKS = (Mark.NAME, Mark.NAME_PART, Mark.TITLE)
_START, _END = attrgetter("start"), attrgetter("end")
_QUOTED = re.compile(r'["\u201c][^"\u201c\u201d]+["\u201d]')
_STOPS = frozenset(".!?\n")
_PAUSE = re.compile(r"[,;!?()\n]|[.:]\s|\s[-\u2013\u2014]+\s")


@dataclass(slots=True)
class Word:
    text: str  # as typed, or as corrected
    stem: str
    start: int
    end: int
    gap: str  # what stands between it and the word before
    pause: bool  # the gap ends a clause
    quoted: bool
    empty: bool  # it says nothing of an item
    use: Literal["plain", "name", "limit"] = "plain"


def typed(words: list[Word]) -> str:
    """Neighbouring words as the prompt has them, with any corrections."""
    return "".join(word.gap + word.text for word in words)[len(words[0].gap) :]


def _frequency(word: Word) -> int:
    return frequency(word.text.casefold()) or frequency(word.stem)


class Sentence:
    def __init__(self, prompt: str, lexicon: Lexicon) -> None:
        self.prompt, self.lexicon = prompt, lexicon
        self.words: list[Word] = []
        quotes, last = [match.span() for match in self.find(_QUOTED)], 0
        for match in WORD.finditer(prompt):
            start, end = match.span()
            stemmed = stem(match[0]) or match[0]  # a word of accents alone folds to nothing
            gap, last = prompt[last:start], end
            quoted = bool(quotes) and any(opens < start < closes for opens, closes in quotes)
            pause = gap != " " and _PAUSE.search(gap) is not None
            empty = not quoted and self._is_empty(stemmed)
            self.words.append(Word(match[0], stemmed, start, end, gap, pause, quoted, empty))
        for word, following in zip_longest(self.words, self.words[1:]):
            if word.stem in THINGS_TOO and not lexicon.holds_works:
                word.empty = bool(following and following.stem in FOLLOWS_A_VERB and not following.pause)
        for at, word in enumerate(self.words):
            if word.stem in NOUNS_TOO and self._is_a_noun(at):
                word.empty = False

    def _is_a_noun(self, at: int) -> bool:
        word = self.words[at]
        before = self.words[at - 1].stem if at and not word.pause else ""
        after = next((later.stem for later in self.words[at + 1 : at + 2] if not later.pause), "")
        if before in BEFORE_A_NOUN:
            return True
        if before in BEFORE_A_VERB or not after:
            return False
        if not self.lexicon.holds_works:  # "play mat"
            return after not in EMPTY and len(self.lexicon.with_all([word.stem, after])) > 0
        return word.text.casefold() == "love" and after in OF_LOVE

    def _is_empty(self, stemmed: str) -> bool:
        return stemmed in EMPTY or (self.lexicon.holds_works and stemmed in MEDIA)

    def has_capital(self, word: Word) -> bool:
        """One that does not merely start a sentence."""
        starts = word is self.words[0] or not _STOPS.isdisjoint(word.gap)
        return word.text[0].isupper() and word.stem != "i" and not (starts or self.shouts)

    def within(self, start: int, end: int) -> list[Word]:
        first = bisect_right(self.words, start, key=_END)
        return self.words[first : bisect_left(self.words, end, first, key=_START)]

    def before(self, start: int) -> str:
        return self.prompt[max(start - LOOK_BACK, 0) : start]

    def find(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        return islice(pattern.finditer(self.prompt), MOST_MATCHES)

    def is_free(self, start: int, end: int) -> bool:
        """Whether no name, quotation or earlier limit holds any of these characters."""
        return all(word.use == "plain" and not word.quoted for word in self.within(start, end))

    def take(self, start: int, end: int) -> str:
        """Mark these characters as a limit, and give them as typed."""
        for word in self.within(start, end):
            word.use = "limit"
        return self.prompt[start:end].strip()

    def correct_spelling(self) -> list[Word]:
        """A word in neither the catalog nor English becomes the catalog's nearest. Gives those changed."""
        doubtful = [word for word in self.words if self._is_doubtful(word)]
        changed = []
        for word in doubtful[:MOST_CORRECTIONS]:
            right = self.lexicon.nearest_spelling(fold(word.text))
            if right is not None and self._is_far_commoner(stem(right), word):
                word.text, word.stem, word.empty = right, stem(right), self._is_empty(stem(right))
                changed.append(word)
        return changed

    def _is_doubtful(self, word: Word) -> bool:
        if word.empty or word.quoted or len(word.text) < LEAST_LETTERS or not word.stem.isalpha():
            return False
        if not fold(word.text) or word.stem in SYNONYMS:
            return False
        if self._holders(word.stem) > STRAY or (word.text.isupper() and not self.shouts):
            return False
        if self._holders(word.stem) and any(self.lexicon.count(mark + word.stem) for mark in _NAME_MARKS):
            return False
        return _frequency(word) < (OBSCURE if len(word.text) >= LONG else 1)

    def _is_far_commoner(self, right: str, word: Word) -> bool:
        """Shops and dictionaries hold a few slips of their own."""
        seen = self._holders(word.stem) or bool(_frequency(word))
        return self._holders(right) >= FAR_COMMONER * seen

    def _holders(self, stemmed: str) -> int:
        count = self.lexicon.count
        return count(stemmed) + count(Mark.PROSE + stemmed) + count(Mark.LACKS + stemmed)

    @property
    def shouts(self) -> bool:
        """In a prompt of capitals, they mark no abbreviation."""
        return self.prompt.isupper()
