"""From a prompt to what it asks for. Names come before limits, so that "No Doubt" rules nothing out."""

import math
import re
from dataclasses import dataclass, field

from dmsg.inference.prompt.amounts import Amount, find_amounts
from dmsg.inference.prompt.names import Name, find_names, likened
from dmsg.inference.prompt.negation import find_negations
from dmsg.inference.prompt.sentence import Sentence, Word, typed
from dmsg.inference.prompt.subject import Subject, find_subject
from dmsg.inference.prompt.vocabulary import AFTER_FOR, DIETS, FAMILIES, PLANT_MILKS, WHOM
from dmsg.inference.request import Understood
from dmsg_catalog.rounding.controls import has_numbers
from dmsg_catalog.words.english import Audience
from dmsg_catalog.words.lexicon import Lexicon
from dmsg_catalog.words.terms import Mark

MOST_UNWANTED = 16
OLDEST_CHILD = 12
FOR_REACH, AGE_WORDS = 3, 3  # "for" may stand so many words before an audience, besides "5 year old"

_AGE = re.compile(r"\bfor (?:an?|my|our) (\d\d?)[- ](?:years?|yrs?)[- ]old\b", re.IGNORECASE)
_IN_COMPANY = re.compile(r"\bwith (?:the|my|our) $", re.IGNORECASE)  # "baking with the kids"
_OF_AGE = re.compile(r"\d+|year|old")


@dataclass(frozen=True)
class Unwanted:
    text: str
    terms: list[str]  # an item that holds them all is ruled out
    named: bool = False  # a name rules out its own items, and nothing that is merely like them
    cleared_by: frozenset[str] = frozenset()  # words that show an item to be free of it


@dataclass(frozen=True)
class Limit:
    """Something that the prompt rules out, and how the reply reports it."""

    understood: Understood
    rule: Amount | Audience | list[Unwanted]


@dataclass(frozen=True)
class Reading:
    subject: Subject
    names: list[Name]
    like: list[list[str]]  # the terms of each thing whose neighbours are wanted
    limits: list[Limit] = field(default_factory=list)
    corrections: list[Understood] = field(default_factory=list)


def read_prompt(prompt: str, lexicon: Lexicon, *, literal: bool = False) -> Reading:
    sentence = Sentence(prompt, lexicon)
    corrected = [] if literal else sentence.correct_spelling()
    names = find_names(sentence)
    limits = [] if literal else [*_amounts(sentence), *_negations(sentence, names), *_audience(sentence)]
    names = [name for name in names if name.words[0].use == "name"]
    like = [[name.term] for name in names if name.role == "like"]
    if not like and (words := likened(sentence)):
        like = [[word.stem for word in words]]
    corrections = [_correction(prompt, word) for word in corrected]
    return Reading(find_subject(sentence), names, like, limits, corrections)


def _correction(prompt: str, word: Word) -> Understood:
    wrong = prompt[word.start : word.end]
    return Understood("spelling", wrong, f"{wrong} \u2192 {word.text}", word.text)


def _amounts(sentence: Sentence) -> list[Limit]:
    """A price in a catalog that has none limits nothing, and is still no part of the subject."""
    limits = []
    for amount in find_amounts(sentence, years=has_numbers(sentence.lexicon.catalog, "year")):
        words = sentence.take(amount.start, amount.end)
        ends = {name: end for name, end in (("min", amount.low), ("max", amount.high)) if math.isfinite(end)}
        if amount.kind == "year" or has_numbers(sentence.lexicon.catalog, "price"):
            value = amount.high if amount.kind == "budget" else ends
            kind = "not" if amount.negated else amount.kind
            limits.append(Limit(Understood(kind, words, _label(amount), value), amount))
    return limits


def _label(amount: Amount) -> str:
    low, high = f"{amount.low:.10g}", f"{amount.high:.10g}"
    if amount.kind == "budget":
        return f"at most {high} in total"
    if math.isinf(amount.low):
        span = f"under {high}" if amount.strict else f"up to {high}"
    elif math.isinf(amount.high):
        span = f"over {low}" if amount.strict else f"from {low}"
    else:
        span = low if low == high else f"{low} to {high}"
    return f"{amount.kind} not {span}" if amount.negated else f"{amount.kind} {span}"


def _negations(sentence: Sentence, names: list[Name]) -> list[Limit]:
    limits, room = [], MOST_UNWANTED
    for negation in find_negations(sentence):
        things = [_unwanted(sentence, thing, names) for thing in negation.things[:room]]
        words, value = sentence.take(negation.start, negation.end), ", ".join(thing.text for thing in things)
        limits.append(Limit(Understood("not", words, f"not {value}", value), things))
        room -= len(things)
        if not room:
            break
    for word in sentence.words:  # a diet stays in the subject too: items say "vegan"
        if (
            word.stem in DIETS
            and word.use == "plain"
            and not word.quoted
            and not sentence.lexicon.holds_works
        ):
            things = [Unwanted(food, [food], named=True) for food in DIETS[word.stem]]
            said = sentence.prompt[word.start : word.end]
            limits.append(Limit(Understood("not", said, word.stem, ", ".join(DIETS[word.stem])), things))
            break
    return limits


def _unwanted(sentence: Sentence, words: list[Word], names: list[Name]) -> Unwanted:
    text = typed(words)
    named = [name for name in names if any(name.words[0] is word for word in words)]
    terms = [word.stem for word in words if word.use == "plain" and not word.empty]
    for name in named:  # a title rules out its sequels too
        terms += [word.stem for word in name.words] if name.role == "title" else [name.term]
    # Only one who asks for "dairy-free milk" means almond milk by it. Chocolate may have both.
    asks_for_dairy = any(word.stem in FAMILIES["dairy"] and word not in words for word in sentence.words)
    instead = PLANT_MILKS if terms in (["dairy"], ["lactose"]) and asks_for_dairy else frozenset[str]()
    return Unwanted(text, terms, bool(named), instead)


def _audience(sentence: Sentence) -> list[Limit]:
    """Whom it is for, if the prompt names one audience and the catalog tells some items apart by it."""
    lexicon, found = sentence.lexicon, {}
    for at, word in enumerate(sentence.words):
        if word.stem not in WHOM or word.use != "plain" or word.quoted:
            continue
        if _IN_COMPANY.search(sentence.before(word.start)):
            continue
        before = sentence.words[max(at - FOR_REACH - AGE_WORDS, 0) : at]
        before = [each for each in before if each.use == "plain" and not _OF_AGE.fullmatch(each.stem)]
        lead = next((earlier for earlier in before[-FOR_REACH:] if earlier.stem == "for"), None)
        possessive = word.stem == "her" and any(not later.empty for later in sentence.words[at + 1 : at + 2])
        if (lead or word.stem not in AFTER_FOR or word.stem == "she") and not possessive:
            found[WHOM[word.stem]] = sentence.prompt[(lead or word).start : word.end]
    if (age := _AGE.search(sentence.prompt)) and int(age[1]) <= OLDEST_CHILD:
        found["children"] = age[0]
    if "children" in found:
        found = {"children": found["children"]}
    if len(found) != 1:
        return []
    [(audience, words)] = found.items()
    # "Iron Man" is not for men, as a men's shirt is.
    if lexicon.holds_works and (
        audience != "children" or not words.casefold().startswith(("for", "kid", "child"))
    ):
        return []
    if not any(lexicon.count(Mark.AUDIENCE + name) for name in set(WHOM.values())):
        return []
    return [Limit(Understood("audience", words, f"for {audience}", audience), audience)]
