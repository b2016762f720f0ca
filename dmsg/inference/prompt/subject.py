"""What is left of a prompt once its limits are taken: the things that it asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from dmsg.inference.prompt.sentence import Sentence, Word, typed
from dmsg.inference.prompt.vocabulary import (
    ASKING,
    BUILDING,
    CHAT,
    CHEAP,
    CONTAINERS,
    DEPARTMENTS,
    KITS,
    MEDIA,
    OWNERS,
    PACKAGING,
    RELATIVES,
    VAGUE,
    WHOM,
)
from dmsg_catalog.words.english import ARTICLES, LINKS, RARE, fold, frequency, word_set

MOST_TERMS = 12
PLURAL_SEEN = 200  # the frequency at which a word is known to have a plural
_WANTS_SEVERAL = BUILDING | {"everything", "outfit"}
_DOING = re.compile(
    r"\b(?:(?:i|we)(?:['\u2019]?m|['\u2019]re| am| are) (?:going to |about to )?"
    r"(?:bak(?:e|ing)|cook(?:ing)?|mak(?:e|ing)|host(?:ing)?|throw(?:ing)?|grill(?:ing)?|going \w+ing)"
    r"|(?:setting|(?:want|need|like|going|how) to set) up|(?:kitting|fitting) out"
    r"|furnishing (?:an?|my|our)|stock(?:ing)? up for"
    r"|what (?:should|do|shall|will|would) (?:i|we) (?:need to )?(?:grab|pack|bring|take)"
    r"|(?:what|things|stuff|tech|gadgets|items) to (?:pack|bring|take))\b",
    re.IGNORECASE,
)
_LEAD_IN = word_set("looking look searching shopping mood how what")  # "looking for" names no purpose


@dataclass(frozen=True)
class Subject:
    text: str  # for the encoder; empty if the prompt was all limits and small talk
    purpose: str  # of a kit: "yoga" in "a yoga starter kit", which would otherwise find tool kits
    terms: list[str]  # the stems that say something
    phrases: list[list[str]]  # each thing asked for, its noun last: ["red", "hoody"]
    kit: bool  # it asks for several kinds of thing
    proper: bool  # its words look like a name: they have capitals, or one is rare in English
    mood: bool  # it says what the items are for: "songs for a road trip"
    medium: bool  # it asks a catalog of works for "songs" or "a film", and so is about that catalog
    cheap: bool


def find_subject(sentence: Sentence) -> Subject:
    _join_compounds(sentence)
    works = sentence.lexicon.holds_works
    clauses = list(_clauses(sentence.words))
    kept = [words for clause in clauses if (words := _trimmed(clause, works))]
    text = ", ".join(map(typed, kept))
    said = [word for words in kept for word in words if not word.empty]
    phrases = [phrase for clause in clauses for phrase in _noun_phrases(clause)]
    phrases = [phrase for phrase in phrases if not _is_activity(sentence, phrase[-1])]
    department = bool(phrases) and all(word.stem in DEPARTMENTS or word.stem in WHOM for word in said)
    kit = not (works or department) and (
        _wants_several(sentence.words, phrases) or _is_a_task(sentence, clauses)
    )
    purpose = ""
    if kit:
        rest = [word for word in said if word.stem not in PACKAGING or word.use == "name"]
        if len(rest) < len(said) and any(word.stem not in WHOM for word in rest):
            said, purpose = rest, " ".join(word.text for word in rest)
    if not works:  # a necklace for a wife need not say "wife", though a mug for a dad may
        said = [word for word in said if word.stem not in RELATIVES or sentence.lexicon.count(word.stem)]
    terms = list(dict.fromkeys(word.stem for word in said))
    proper = any(sentence.has_capital(word) or frequency(fold(word.text)) < RARE for word in said)
    mood = any(word.stem in ("for", "while", "when", "about") for word in sentence.words)
    medium = works and any(word.stem in MEDIA for word in sentence.words)
    cheap = not CHEAP.isdisjoint(terms)
    terms = [term for term in terms if term not in CHEAP][:MOST_TERMS]
    return Subject(
        text if terms else _symbols(sentence),
        purpose,
        terms,
        phrases[:MOST_TERMS],
        kit,
        proper,
        mood,
        medium,
        cheap,
    )


def _wants_several(words: list[Word], phrases: list[list[str]]) -> bool:
    stems = {word.stem for word in words}
    if not stems.isdisjoint(_WANTS_SEVERAL) or any(phrase[-1] in KITS for phrase in phrases):
        return True
    a_look = any(word.stem == "look" and not before.empty for before, word in pairwise(words))
    return a_look or ("wear" in stems and any(word.stem in VAGUE for word in words))


def _is_a_task(sentence: Sentence, clauses: list[list[Word]]) -> bool:
    """ "I'm making pasta" needs several things, unless it goes on "and need a colander"."""
    if not (doing := _DOING.search(sentence.prompt)):
        return False
    for clause in clauses:
        others = [word for word in clause if word.end <= doing.start()]
        if clause[0].start >= doing.end():
            others = clause
        for phrase in _noun_phrases(others):
            if clause[0].stem in ASKING or sentence.lexicon.is_kind(phrase[-1]):
                return False
    return True


def _is_activity(sentence: Sentence, word: str) -> bool:
    """ "Camping" is no thing to buy, as an earring is."""
    return word.endswith("ing") and frequency(word + "s") < PLURAL_SEEN and not sentence.lexicon.is_kind(word)


def _symbols(sentence: Sentence) -> str:
    """A prompt with no word at all still asks for something."""
    return "" if sentence.words else sentence.prompt.strip()


def _join_compounds(sentence: Sentence) -> None:
    """ "Handle bars" are handlebars, where the catalog spells them so."""
    lexicon = sentence.lexicon
    for first, second in pairwise(sentence.words[: 2 * MOST_TERMS]):
        if first.use == second.use == "plain" and not (first.empty or second.empty or second.pause):
            joined = first.stem + second.stem
            as_one = lexicon.count(joined)
            if as_one and as_one > len(lexicon.with_all([first.stem, second.stem])):
                first.empty, first.stem, second.stem = True, "", joined


def _clauses(words: list[Word]) -> Iterator[list[Word]]:
    clause: list[Word] = []
    for word in words:
        restarts = word.use == "plain" and (word.pause or (word.empty and word.stem in ASKING))
        if clause and (word.use == "limit" or restarts):
            yield clause
            clause = []
        if word.use != "limit":
            clause.append(word)
    if clause:
        yield clause


def _trimmed(clause: list[Word], works: bool) -> list[Word]:
    """Without the small talk at either end."""

    def is_talk(word: Word) -> bool:
        return word.empty and (word.stem in CHAT or word.stem in LINKS or (works and word.stem in MEDIA))

    said = [at for at, word in enumerate(clause) if not is_talk(word)]
    if all(word.empty for word in clause):
        return []
    last = max(at for at in said if not clause[at].empty or clause[at].stem in WHOM)
    return clause[said[0] : last + 1]


def _noun_phrases(clause: list[Word]) -> Iterator[list[str]]:
    """ "A red hat and gloves for skiing" gives two. "Something for my bike" gives none."""
    phrase: list[str] = []
    previous, closed = "", False
    for word in clause:
        plain = word.use == "plain" and not word.quoted
        if plain and word.stem in ("and", "or", "plus"):
            if phrase:
                yield phrase
            phrase = []
        elif plain and word.stem == "of" and (not phrase or previous in CONTAINERS):
            phrase = []
        elif plain and word.stem in LINKS | {"like"}:
            leads_in = not phrase and previous in _LEAD_IN
            closed = closed or bool(phrase) or not (leads_in or word.stem in ("to", "like"))
        elif plain and len(phrase) == 1 and not closed and word.stem in OWNERS | ARTICLES:
            phrase, closed = [], True  # that word was a verb: "protect my head"
        elif plain and not phrase and (word.stem in OWNERS or (word.stem in VAGUE and word.stem != "what")):
            closed = True
        elif not closed and not word.empty and word.use == "plain" and word.stem not in WHOM:
            phrase.append(word.stem)
        if previous in ("how", "what") and word.stem == "about":
            closed = False
        previous = word.stem
    if phrase:
        yield phrase
