"""The words of a prompt that are a name, a title or a code in this catalog."""

import re
from dataclasses import dataclass
from typing import Literal

from dmsg.inference.prompt.sentence import Sentence, Word, typed
from dmsg.inference.prompt.vocabulary import ASKING, MEDIA
from dmsg_catalog.words.english import ARTICLES, LINKS, RARE, UNSAID, fold, frequency, phrase, word_set
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark, code_of

MOST_WORDS = 64  # names are looked for this far into a prompt
MOST_NAMES = 12
LONGEST = 10  # words in a name
SHORTEST_PART = 3  # letters in a word that may stand for a longer name
# Of the items that hold a name's words, the share that must hold them as that name.
SHARE, SHARE_IF_MARKED = 0.4, 0.1

_CODE = re.compile(r"[^\W_]+(?:[-_./][^\W_]+)*")
_LIKE = re.compile(
    r"(?:similar to|the (?:style|vein|spirit) of|along the lines of|reminds? me of|reminiscent of|fans? of"
    r"|alternatives? to|inspired by|comparable to|if (?:i|you|we) (?:liked?|loved?|enjoy(?:ed)?)"
    r"|(?P<wish>\b(?:i|we|you|they|he|she|i['\u2019]?d|we['\u2019]d"
    r"|feel|feeling|looks|seems|kids|friends|people"
    r"|would|do|also|really|don['\u2019]?t|not) )?like)"
    r"\W+(?:the |an? )?$",
    re.IGNORECASE,
)
_FITS = re.compile(r"\b(?:for|with|fits?|my|our)\s+(?:the |an? )?$", re.IGNORECASE)
_AMOUNT_BEFORE = re.compile(r"[$€£¥₹]")
_INTRODUCING = word_set("some more from add play love like hear")
_BEFORE_LIKENED = word_set("like to of by the liked loved enjoyed")

Role = Literal["maker", "title", "code", "like", "aside"]


@dataclass(frozen=True)
class Name:
    words: list[Word]
    term: str
    # maker: a brand, artist or author. like: wanted for its neighbours. aside: "a case for my Canon".
    role: Role

    @property
    def text(self) -> str:
        return typed(self.words)


def find_names(sentence: Sentence) -> list[Name]:
    """The longest at each place, from left to right. Their words are marked, so that no limit takes them."""
    words, found, at = sentence.words[:MOST_WORDS], _codes(sentence), 0
    while at < len(words) and len(found) < MOST_NAMES:
        name = _name_at(sentence, words, at)
        at += len(name.words) if name else 1
        if name:
            found.append(name)
            for word in name.words:
                word.use, word.empty = "name", False
    return _with_likeness(sentence, found)


def _codes(sentence: Sentence) -> list[Name]:
    found = []
    for match in _CODE.finditer(sentence.prompt):
        code = None if match[0].isalpha() else code_of(match[0].upper())
        if code and sentence.lexicon.count(Mark.CODE + code):
            words = sentence.within(*match.span())
            if not _AMOUNT_BEFORE.search(words[0].gap):
                found.append(Name(words, Mark.CODE + code, "code"))
                for word in words:
                    word.use = "name"
    return found[:MOST_NAMES]


def _name_at(sentence: Sentence, words: list[Word], first: int) -> Name | None:
    lexicon, longest, title, maker = sentence.lexicon, None, "", ""
    # Small talk alone is no name, unless "by" or a capital marks it as one.
    said = first > 0 and words[first - 1].stem == "by"
    for last in range(first, min(first + LONGEST, len(words))):
        word = words[last]
        if word.use != "plain" or (word.gap != " " and _AMOUNT_BEFORE.search(word.gap)):
            break
        if word.stem in ARTICLES:
            continue
        said = said or not word.empty or word.text[0].isupper()
        terms = [Mark.NAME_PART + word.stem] if not title and len(word.stem) >= SHORTEST_PART else []
        title = f"{title} {word.stem}" if title else word.stem
        if word.stem not in UNSAID and (maker or title == word.stem):
            maker += word.stem
            terms.insert(0, Mark.NAME + maker)
        terms += [Mark.TITLE + title, Mark.ALBUM + title] if lexicon.holds_works else [Mark.TITLE + title]
        for term in terms if said else ():
            if lexicon.count(term) and _is_meant(sentence, term, words, first, last):
                role: Role = "maker" if term[0] in (Mark.NAME, Mark.NAME_PART) else "title"
                longest = Name(words[first : last + 1], term, role)
                break
    return longest


def _is_meant(sentence: Sentence, term: str, words: list[Word], first: int, last: int) -> bool:
    """In a large catalog nearly every word is somebody's name, so the prompt has to give a sign."""
    lexicon, is_title = sentence.lexicon, term[0] in (Mark.TITLE, Mark.ALBUM)
    span = [word for word in words[first : last + 1] if word.stem not in ARTICLES]
    before = words[first - 1] if first and not words[first].pause else None
    after = words[last + 1] if last + 1 < len(words) and not words[last + 1].pause else None
    capitals = any(map(sentence.has_capital, span))
    if span[0].quoted or (before is not None and before.stem == "by" and not is_title):
        return True
    key = phrase([word.stem for word in span])
    if lexicon.count(Mark.CATEGORY + key) or (lexicon.holds_works and lexicon.count(Mark.TAG + key)):
        return False
    if all(word.empty for word in span) and not capitals:
        return False
    alone = (before is None or before.empty) and (after is None or after.empty)
    if is_title and lexicon.holds_works and last - first + 1 == len(words) and span[0].stem.isdigit():
        return True  # "1984"
    if is_title:
        return _is_title(lexicon, span, before, after, alone=alone, capitals=capitals)
    telling = [word.stem for word in span if word.stem not in UNSAID]
    if not telling:  # the first word of "& Other Stories"
        return False
    holders = len(lexicon.with_all(telling))
    share = lexicon.count(term) / max(holders, 1)
    if len(span) > 1:
        # Names are held without spaces, so neighbouring words may spell one by chance: "me gan".
        by_chance = not holders and (span[1].pause or (span[0].empty and span[0].stem != "no"))
        return share >= (SHARE_IF_MARKED if capitals else SHARE) and not by_chance
    rare = frequency(fold(span[0].text)) < RARE
    if term[0] == Mark.NAME_PART:
        return share >= SHARE and (rare or (capitals and alone))
    if rare or (capitals and alone):
        return share >= SHARE_IF_MARKED
    a_band = words[first].stem == "the" and (before is None or before.stem not in LINKS)
    introduced = lexicon.holds_works and (a_band or (before is not None and before.stem in _INTRODUCING))
    return (capitals or alone) and share >= (SHARE_IF_MARKED if introduced else SHARE)


def _is_title(
    lexicon: Lexicon,
    span: list[Word],
    before: Word | None,
    after: Word | None,
    *,
    alone: bool,
    capitals: bool,
) -> bool:
    """ "Red hoodie" describes many products even where it is one's title, and "love songs" many songs."""
    if not lexicon.holds_works:
        return len(span) > 2 and alone and (capitals or span[0].stem in ("no", "not", "under", "without"))
    lead, tail = before and before.stem, after and after.stem
    if tail == "by" or lead in ("like", "song", "track", "album", "called"):
        return alone
    if span[-1].stem in MEDIA or tail in MEDIA or lead in ("for", "my", "a", "an"):
        return False
    said = sum(not word.empty for word in span)
    return alone and (capitals or said > 2 or len(span) > 3 or (said > 1 and lead in ASKING))


def _with_likeness(sentence: Sentence, names: list[Name]) -> list[Name]:
    """Tell "like X and Y" and "for my X" from a plain X."""
    marked: list[Name] = []
    for name in sorted(names, key=lambda name: name.words[0].start):
        start = name.words[0].start
        before = sentence.before(start)
        like = _LIKE.search(before)
        between = sentence.prompt[marked[-1].words[-1].end : start].strip(" ,") if marked else None
        if (like and not like["wish"]) or (between in ("", "and", "or", "by") and marked[-1].role == "like"):
            name = Name(name.words, name.term, "like")
        elif not sentence.lexicon.holds_works and _FITS.search(before) and _has_subject(sentence, start):
            name = Name(name.words, name.term, "aside")
        marked.append(name)
    return marked


def _has_subject(sentence: Sentence, end: int) -> bool:
    return any(not word.empty for word in sentence.within(0, end))


def likened(sentence: Sentence) -> list[Word]:
    """The words after "like" or "similar to", where they are no whole name: "films like Star Trek"."""
    words = sentence.words[:MOST_WORDS]
    for at, word in enumerate(words):
        if at and not word.empty and word.use == "plain" and words[at - 1].stem in _BEFORE_LIKENED:
            like = _LIKE.search(sentence.before(word.start))
            if like and not like["wish"]:
                run = [word]
                for later in words[at + 1 :]:
                    if later.pause or later.empty or later.use != "plain":
                        break
                    run.append(later)
                return run
    return []
