"""What a prompt says that it does not want."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dmsg.inference.prompt.sentence import Sentence, Word
from dmsg.inference.prompt.vocabulary import ASKING, FAMILIES
from dmsg_catalog.words.english import ARTICLES, LINKS, phrase, word_set
from dmsg_catalog.words.terms import Mark

MOST_WORDS = 4  # in one thing that is not wanted, unless it is a name

_N_T = r"(?:n['\u2019]?t| not)"
_CUE = re.compile(
    r"\b(?:(?:but|and|that|which|who)\s+)?(?:(?:i|we|he|she|they)(?:['\u2019](?:m|re|s)| am| are| is)?\s+)?"
    r"(?:(?:really|just)\s+)?(?:"
    rf"(?:do|does|did){_N_T}(?: really)? (?:like|want|need"
    r"|eat|drink|wear|enjoy|care for|have|contain|include|use"
    r"|add|play|show|give|put)(?: to (?:hear|see|watch))?"
    rf"|(?:can['\u2019]?t|cannot) (?:stand|eat|have|drink|wear)|(?:is|are){_N_T}"
    r"|not (?:a (?:big |huge )?fan of|(?:really )?into|keen on|interested in|looking for)"
    r"|(?:anything|everything|all|any\w*) (?:but|except)"
    r"|other than|apart from|aside from|instead of|rather than"
    r"|(?:allergic|intolerant|allergy|allergies|sensitive) to|(?:tired|sick|enough) of|free (?:of|from)"
    r"|with no|without|w/o|except|excluding|exclude|besides"
    r"|minus|avoid(?:ing)?|skip|remove|leave out|take out"
    r"|(?:have|had) enough(?: of)?|(?:switch|move|away) from"
    r"|get rid of|hates?|dislikes?|neither|nothing|none|no more|too (?:much"
    r"|many)|(?:less|fewer)(?! than)|(?P<bare>no|not)|(?P<prefix>non)"
    r")(?=[ -])",
    re.IGNORECASE,
)
_TRAILING_CUE = re.compile(
    r"\b(?:(?:i have|i['\u2019]m|i am|with|has) (?:an? )?)?"
    r"(?P<thing>[^\W\d_]+)[- ](?:free|allerg(?:y|ies)|intoleran(?:t|ce))\b",
    re.IGNORECASE,
)
# These follow "no" or "not" in turns of phrase that rule nothing out.
_IDIOMS = word_set(
    """sure only just bad idea problem worries thanks thank matter preference rush hurry picky fussy fussed
    wait longer need i im we that thats this it you please sorry quite exactly yet necessarily what lets
    can could"""
)
# After these a cue asks for the thing: "can't get enough of", "no party is complete without".
_NOT_AFTER = re.compile(
    r"\b(?:why|why (?:is|are) there|or|if|live|do|go|leave home|get|complete|the same)\s+$", re.IGNORECASE
)
# And these complain of its lack.
_LACK = re.compile(
    rf"(?:i|we) do{_N_T} have|.*(?:n['\u2019]?t|not) (?:enough|complete|the same)\b", re.IGNORECASE
)
# So does "no", where it is a person who has none.
_PERSON_HAS = re.compile(
    r"(?:\b(?:i|we|he|she|who|(?:my|our) \w+)|(?:^|[.!?] )(?:he|she|my|our) [^.!?,]{1,60} and)"
    r"(?: still| currently)?(?:(?: has| have|['\u2019]ve|['\u2019]s)(?: got)?| owns?) $",
    re.IGNORECASE,
)
# A verb with its object names no thing: "without waking the baby".
_WITHOUT_DOING = re.compile(
    r"without (?!using|containing|including|adding|having|\w*thing)\w{2,}ing"
    r" (?:the|an?|my|our|me|us|up|it|them|people|others|too|(?:any|every)(?:one|body))\b",
    re.IGNORECASE,
)
_LEADS = ARTICLES | word_set(
    """any anything too very so more for by from with in of made containing contain including me my those
    these all overly super that has have is are the to be about using"""
)
_JOINS = word_set("or nor and")
_ENDS = (
    (LINKS - {"of"})
    | ASKING
    | word_set("but please thanks i im we it just only though instead no not except")
)


@dataclass(frozen=True)
class Negation:
    start: int
    end: int
    things: list[list[Word]]


def find_negations(sentence: Sentence) -> Iterator[Negation]:
    """The caller takes each one's words before it asks for the next."""
    prompt = sentence.prompt
    for match in sentence.find(_CUE):
        if not sentence.is_free(*match.span()) or _NOT_AFTER.search(sentence.before(match.start())):
            continue
        if _LACK.match(prompt[match.start() : match.end() + len(" complete")]):
            continue
        if _WITHOUT_DOING.match(prompt, match.start()):
            continue
        if match[0].casefold() == "no" and _PERSON_HAS.search(prompt, 0, match.start()):
            continue
        rest = sentence.within(match.end(), len(prompt))
        if (
            not rest
            or rest[0].pause
            or (match["bare"] and rest[0].stem in _IDIOMS and rest[0].use == "plain")
        ):
            continue
        hyphened = match["prefix"] or prompt[match.end()] == "-"
        if (hyphened or match["bare"]) and _is_a_feature(sentence, rest, hyphened=bool(hyphened)):
            rest[0].stem = Mark.LACKS + rest[0].stem
            continue
        things = [rest[:1]] if hyphened else _things(rest, sentence.lexicon.holds_works)
        if match["bare"] and things and _ends_in_the_subject(sentence, match.start(), things):
            things[-1].pop()
        if things:
            yield Negation(match.start(), things[-1][-1].end, things)
    for match in sentence.find(_TRAILING_CUE):
        word = sentence.within(*match.span("thing"))[-1]
        if not sentence.is_free(*match.span()) or word.empty:
            continue
        if word.stem in FAMILIES or not match[0].casefold().endswith("free"):
            yield Negation(*match.span(), [[word]])
        elif sentence.lexicon.count(Mark.LACKS + word.stem):  # "hands-free" is a feature
            word.stem = Mark.LACKS + word.stem
        elif "-" in match[0]:
            yield Negation(*match.span(), [[word]])


def _is_a_feature(sentence: Sentence, rest: list[Word], *, hyphened: bool) -> bool:
    """Whether the catalog sells things by these words: "no-show socks", "non stick pan"."""
    lacking = Mark.LACKS + rest[0].stem
    if rest[0].stem in FAMILIES or rest[0].use != "plain":
        return False
    if hyphened:
        return sentence.lexicon.count(lacking) > 0 or (
            rest[0].gap == "-" and not sentence.lexicon.count(rest[0].stem)
        )
    following = next((word for word in rest[1:3] if not word.empty), None)
    if following is None or following.pause:
        return False
    return len(sentence.lexicon.with_all([lacking, following.stem])) > 0


def _things(rest: list[Word], works: bool) -> list[list[Word]]:
    """ "any nuts, dairy or eggs, for lunch" gives the three foods."""
    things: list[list[Word]] = [[]]
    sure = 1  # so many things are certainly in the list; those after a comma wait for an "or"
    for word in rest:
        if word.use == "limit":
            break
        plain, at_start = word.use == "plain", not things[-1]
        if plain and word.stem in _JOINS:
            if not at_start:
                things.append([])
            sure = len(things)
            continue
        if word.pause and not at_start:
            if word.gap.strip() != ",":
                break
            things.append([])
            at_start = True
            if sure == len(things) - 1 and word.stem in FAMILIES:  # an allergen needs no "or"
                sure += 1
        if (
            plain
            and at_start
            and word.stem in _LEADS
            and (len(things) == 1 or word.stem in ("any", "the", "by"))
        ):
            continue
        if plain and (word.stem in _ENDS or (word.empty and at_start) or len(things[-1]) >= MOST_WORDS):
            break
        if plain and not at_start and things[-1][-1].use == "name" and (works or word.empty):
            break
        if "/" in word.gap and plain and not at_start:
            things.append([])
            sure += 1
        things[-1].append(word)
    return [thing for thing in things[:sure] if thing]


def _ends_in_the_subject(sentence: Sentence, start: int, things: list[list[Word]]) -> bool:
    """ "No sugar snacks" asks for snacks. "No heavy metal" does not ask for metal."""
    last, lexicon = things[-1], sentence.lexicon
    if lexicon.holds_works or len(last) < 2 or last[-1].use != "plain":
        return False
    if any(not word.empty and not start <= word.start <= last[-1].start for word in sentence.words):
        return False
    return not lexicon.count(Mark.CATEGORY + phrase([word.stem for word in last]))
