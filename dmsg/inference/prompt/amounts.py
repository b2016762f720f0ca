"""Prices, budgets and years in a prompt."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dmsg.inference.prompt.sentence import Sentence

LAST_DECADE = 20  # "the 20s" are of this century, and "the 30s" of the last
ABOUT = 0.25  # "around $40" reaches this share to each side


@dataclass(frozen=True)
class Amount:
    kind: Literal["price", "budget", "year"]
    start: int
    end: int
    low: float = -math.inf
    high: float = math.inf
    strict: bool = False  # "under 30" leaves out 30 itself
    negated: bool = False


_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = {
    **{word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split(), 1)},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), 2)},
}
_SCALES = {"hundred": 100, "thousand": 1_000, "grand": 1_000, "k": 1_000}
_DECADES = {
    **{f"{word[:-1]}ies": 1900 + 10 * n for n, word in enumerate(_TENS.split(), 2)},
    "noughties": 2000,
}

# In ASCII alone: ignoring case would also match a Turkish i, and give a word that the tables lack.
_SPELT_WORD = f"(?a:{'|'.join([*_SPELT, 'hundred', 'thousand', 'grand'])})"
_DECADE_WORD = f"(?a:{'|'.join(_DECADES)})"
_NUMBER = (
    rf"(?:\d{{1,9}}(?:[.,]\d{{1,3}}){{0,3}}(?:k\b)?|\b(?:a )?"
    rf"(?:{_SPELT_WORD})(?:[- ](?:{_SPELT_WORD})){{0,4}}\b)"
)
_SIGN = r"(?:(?:us|ca|au?)?[$€£¥₹]|\b(?:usd|eur|gbp|rs\.?))"
_CURRENCY = r"(?:[$€£¥₹]|(?:dollars?|bucks?|euros?|pounds?|quid|usd|eur|gbp|cad|aud|chf|kr|yen|rupees?)\b)"
_MONEY = rf"(?:{_SIGN} ?{_NUMBER}(?: ?{_CURRENCY})?|(?<![\w.,]){_NUMBER}(?: ?{_CURRENCY})?)"
_SPEND = r"(?:spend(?:ing)?|pay(?:ing)?|costs?|costing|priced?|go)"
_NOT = (
    r"(?:no|not|nothing|never|without|(?:do not|don['\u2019]?t|can['\u2019]?t"
    rf"|won['\u2019]t|doesn['\u2019]t)(?: want to)?)(?: {_SPEND})?"
)
_MORE = r"(?:more(?: expensive)? than|over|above|exceeding|exceed|higher than|pricier than)"
_LESS = r"(?:under|below|(?:less|cheaper|lower) than|sub-?|<(?!=))"
_BUDGET = r"(?:(?:on |with |within )?(?:an? |my |our )?(?:total |max |maximum )?budget(?: of| is|:)?)"
_TOTAL = (
    r"(?:(?:in )?total|in all|all in|all together|altogether"
    r"|combined|overall|for (?:everything|the lot|all of it|it all))"
)
_HEDGE = r"(?:about|around|roughly|approximately|approx\.?|~)"
_PRICE = re.compile(
    rf"(?:\b(?P<total_first>{_TOTAL}|totall?ing)(?: (?:cost|price))?(?: of| is|:)? )?(?:\b{_SPEND} |\bfor )?"
    rf"(?P<budget>\b{_BUDGET} ?)?"
    rf"(?:(?P<at_most>\b(?:{_NOT} {_MORE}|up to|at most|max"
    r"(?:imum)?(?: price)?(?: of|:)?|within)|<=|\u2264) ?"
    rf"|(?P<at_least>\b(?:{_NOT} {_LESS}|at least|min(?:imum)?(?: price)?(?: of|:)?|starting at)|>=|\u2265) ?"
    rf"|(?P<under>(?<![a-z]){_LESS}) ?|(?P<over>\b{_MORE}|>) ?|(?P<about>(?<![a-z]){_HEDGE}) ?"
    rf"|(?P<between>\b(?:between|from)) |\b(?:on|with) an? |\bi(?: only)?(?: have|['\u2019]ve got) )?"
    rf"(?P<first>{_MONEY})(?:(?: ?[-\u2013] ?| to |(?(between) and |(?!)))(?P<second>{_MONEY}))?"
    rf"(?: ?(?P<or_less>max(?:imum)?|tops|at (?:the )?most|limit|(?:or|and) (?:less|under|below|cheaper))\b"
    rf"| ?(?P<or_more>(?:minimum|(?:or|and) (?:more|over|above|up))\b|\+)| (?P<to_spend>budget|to spend)\b)?"
    rf"(?:,? (?P<total>{_TOTAL})\b| (?P<each>each|apiece|a piece|per (?:item|piece))\b)?",
    re.IGNORECASE,
)
_BUDGET_FOR = re.compile(
    r"\b(?P<lead>(?:(?:my|our|the) )?budget for) [^.,;!?]{1,40} (?:is|would be) $", re.IGNORECASE
)
_VOUCHER = re.compile(
    r"\b(?:i|we)(?:(?:['\u2019]ve| have)? got| have| was given| were given) an? "
    rf"(?P<worth>{_MONEY}) (?:gift ?(?:card|voucher|certificate)|voucher|(?:store )?credit(?! card))"
    r"(?: to (?:spend|use))?\b",
    re.IGNORECASE,
)
_HAS_CURRENCY = re.compile(rf"{_SIGN}|{_CURRENCY}", re.IGNORECASE)
_HAS_NUMBER = re.compile(rf"\d|\b(?:{_SPELT_WORD}|\w+ties)\b", re.IGNORECASE)
# With no currency, a number is a price only if no unit follows it and nothing else is being measured.
_NO_UNIT = re.compile(
    r"\s*(?:$|[,.;!?)](?!\d)|(?:and|or|but|for|with|without|that|please|from|by|no|not|to|if|in [a-z])\b)",
    re.IGNORECASE,
)
_MEASURED = re.compile(
    r"\b(?:kids?|child(?:ren)?|boys?|girls?|teens?|men|women"
    r"|adults?|people|age[ds]?|sizes?|rat(?:ed|ings?)|stars?"
    r"|weigh\w*|length|width|height|tempo|bpm|calories|spf|iso|temperatures?|serves)(?: of| is)?\W*$",
    re.IGNORECASE,
)
_FACE_VALUE = re.compile(r"\W*(?:gift|voucher|bill|note|coin|off|of)\b")
_WHOLE = re.compile(
    r"\b(?:outfit|bundle|basket|hamper|setup|everything|starter (?:kit|pack|set))\b", re.IGNORECASE
)
_SEVERAL = re.compile(
    r"\b(?:kit|gear|essentials|supplies|groceries|dinner|party|night|trip)\b", re.IGNORECASE
)

_YEAR = r"(?:1[89]|20)\d\d"
_CENTURY = r"(?:1\d|2[01])(?:th|st)[- ]century"
_PERIOD = (
    r"(?:(?:the )?(?:(?:early|mid|late)[- ])?(?:['\u2019]?"
    rf"(?:1[89]|20)?\d0['\u2019]?s|{_DECADE_WORD})|(?:the )?{_CENTURY}|{_YEAR})"
)
_WHEN = re.compile(
    r"(?<![\w$€£])(?:(?P<negated>not|nothing|no|except) )?(?:"
    r"(?:made|released|published|written|recorded|c[ao]mes? out) )?"
    r"(?:(?:(?P<before>before|pre|prior to|(?:older|earlier) than)|(?P<after>after|post|(?:newer|later) than)"
    r"|(?P<since>since)|(?P<until>until|till|up to)|from|in|of|during|between)[- ])?"
    rf"(?P<first>{_PERIOD})(?:(?: ?[-\u2013/] ?| (?:to|and|or|through) )(?P<second>{_PERIOD}))?"
    r"(?: (?P<onwards>onwards?|(?:or|and) (?:later|newer|after))"
    r"| (?P<back>(?:or|and) (?:earlier|older|before)))?\b",
    re.IGNORECASE,
)
_AN_AGE = re.compile(r"\b(?:my|his|her|their|your) $", re.IGNORECASE)
_PRICE_CUE = re.compile(rf"\b(?:{_LESS}|{_MORE}|max|budget(?: of| is)?) $", re.IGNORECASE)
_THIRDS = {"early": (0, 4), "mid": (3, 6), "late": (5, 9)}


def find_amounts(sentence: Sentence, *, years: bool) -> Iterator[Amount]:
    """The caller takes each one's words before it asks for the next. Years come first: "up to 1990"."""
    if not _HAS_NUMBER.search(sentence.prompt):
        return
    for match in sentence.find(_WHEN) if years else ():
        if sentence.is_free(*match.span()) and _is_a_date(sentence, match):
            yield _years(match)
    for match in sentence.find(_VOUCHER):
        if sentence.is_free(*match.span()):
            yield Amount("price", *match.span(), high=_number(match["worth"]))
    for match in sentence.find(_PRICE):
        budget_for = _BUDGET_FOR.search(sentence.prompt, 0, match.start())
        if sentence.is_free(*match.span()) and (amount := _price(match, is_budget=bool(budget_for))):
            if budget_for:  # the thing stands between the limit's two halves
                sentence.take(*budget_for.span("lead"))
            yield amount


def _is_a_date(sentence: Sentence, match: re.Match[str]) -> bool:
    before, after = sentence.before(match.start()), sentence.prompt[match.end() :]
    if _HAS_CURRENCY.match(after.lstrip()) or _PRICE_CUE.search(before) or _AN_AGE.search(before):
        return False
    # An "80s wig" and a "2024 diary" say so in their titles, whenever they were made.
    words = sentence.within(*match.span())
    return sentence.lexicon.holds_works or len(words) > 1 or not sentence.lexicon.count(words[0].stem)


def _price(match: re.Match[str], *, is_budget: bool) -> Amount | None:
    prompt, said = match.string, {name for name, words in match.groupdict().items() if words}
    stated = is_budget or bool(said & {"budget", "to_spend"})
    if not _HAS_CURRENCY.search(match[0]):
        limits = stated or said & {"at_most", "at_least", "under", "over", "between", "or_less"}
        has_unit = not _NO_UNIT.match(prompt, match.end()) and not said & {"total", "each"}
        if not limits or has_unit or _MEASURED.search(prompt, 0, match.start()):
            return None
    elif _is_a_face_value(match, said) or _is_a_weight(match, said):
        return None
    low, high = -math.inf, _number(match["first"])
    if "second" in said:
        low, high = sorted([high, _number(match["second"])])
    elif said & {"at_least", "over", "or_more"}:
        return Amount("price", *match.span(), low=high, strict="over" in said)
    elif "about" in said and not stated:
        low, high = (1 - ABOUT) * high, (1 + ABOUT) * high
    implied = _WHOLE.search(prompt) or (stated and _SEVERAL.search(prompt))
    if said & {"total", "total_first"} or (implied and "each" not in said):
        return Amount("budget", *match.span(), high=high)
    return Amount("price", *match.span(), low, high, strict="under" in said)


def _is_a_face_value(match: re.Match[str], said: set[str]) -> bool:
    """ "A $50 gift card", or "$10 off"."""
    return said == {"first"} and bool(_FACE_VALUE.match(match.string, match.end()))


def _is_a_weight(match: re.Match[str], said: set[str]) -> bool:
    """ "A 5 pound bag", or "weighs under 5 pounds"."""
    if not re.search(r"pounds?\b", match[0]):
        return False
    return said == {"first"} or bool(_MEASURED.search(match.string, 0, match.start()))


def _number(text: str) -> float:
    """ "1,299.50", "1.299,50", "19,99", "2k" or "two hundred"."""
    if digits := re.search(r"(\d[\d.,]*?)(?:[.,](\d{1,2}))?(k)?(?![\d.,])", text, re.IGNORECASE):
        whole = re.sub("[.,]", "", digits[1])
        return float(f"{whole}.{digits[2] or 0}") * (_SCALES["k"] if digits[3] else 1)
    total = 0
    for word in re.findall("[a-z]+", text.casefold()):
        total = max(total, 1) * _SCALES[word] if word in _SCALES else total + _SPELT.get(word, 0)
    return total


def _years(match: re.Match[str]) -> Amount:
    low: float
    high: float
    low, high = _period(match["first"])
    if match["second"]:
        others = _period(match["second"])
        low, high = min(low, others[0]), max(high, others[1])
    if match["before"]:
        low, high = -math.inf, low - 1
    elif match["after"]:
        low, high = high + 1, math.inf
    elif match["since"] or match["onwards"]:
        high = math.inf
    elif match["until"] or match["back"]:
        low = -math.inf
    if not match["negated"]:
        return Amount("year", *match.span(), low, high)
    if math.isinf(low):
        return Amount("year", *match.span(), low=high + 1)
    if math.isinf(high):
        return Amount("year", *match.span(), high=low - 1)
    return Amount("year", *match.span(), low, high, negated=True)


def _period(text: str) -> tuple[int, int]:
    text = text.casefold()
    if text.isdigit():
        return int(text), int(text)
    digits = re.search(r"\d+", text)
    if digits and ("century" in text or digits[0] == "1800"):
        start = 100 * (int(digits[0]) - 1) if "century" in text else 1800
        return start, start + 99
    start = int(digits[0]) if digits else _DECADES[re.split("[- ]", text)[-1]]
    if start < 100:
        start += 2000 if start <= LAST_DECADE else 1900
    first, last = next((third for name, third in _THIRDS.items() if name in text), (0, 9))
    return start + first, start + last
