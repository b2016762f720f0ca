"""How text is cut into words, and the little English that items and prompts share."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Literal

Audience = Literal["men", "women", "children"]

RARE = 1_500  # a word with a lower frequency than this is more likely a name
WORD = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)*|&")
_PLURAL = re.compile(r"(?:(?<=ss)|(?<=x)|(?<=ch)|(?<=sh)|(?<=ato)|(?<=lens))es$|(?<=\w\w[^su])(?<!^len)s$")
_IRREGULAR = {
    "men": "man",
    "women": "woman",
    "children": "child",
    "knives": "knife",
    "scarves": "scarf",
    "shelves": "shelf",
    "leaves": "leaf",
    "loaves": "loaf",
    "mice": "mouse",
    "chily": "chili",
}
# Other spellings, each with the one that the index holds.
SPELLINGS = {
    **{"tyre": "tire", "jewellery": "jewelry", "pyjama": "pajama", "gray": "grey", "yoghurt": "yogurt"},
    **{"colour": "color", "flavour": "flavor", "doughnut": "donut", "aluminium": "aluminum", "mould": "mold"},
    **{"moisturiser": "moisturizer", "organiser": "organizer", "chilli": "chili"},
    **{"whiskey": "whisky", "woollen": "woolen", "decaffeinated": "decaf", "humour": "humor"},
}


def fold(word: str) -> str:
    """In lower case, with no accents or apostrophes."""
    word = word.casefold().replace("'", "").replace("\u2019", "")
    if word.isascii():
        return "and" if word == "&" else word
    return "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))


@lru_cache(1 << 16)
def stem(word: str) -> str:
    """One form for a word, its plural and its spellings. A stemmer would join "animation" to "animal"."""
    single = _PLURAL.sub("", fold(word))
    if single.endswith("ie"):  # "movie" and "movies", as well as "comedy" and "comedies"
        single = single[:-2] + "y"
    return _IRREGULAR.get(single) or SPELLINGS.get(single, single)


def stems(text: str) -> list[str]:
    return [stem(word) for word in WORD.findall(unicodedata.normalize("NFC", text))]


def word_set(text: str) -> frozenset[str]:
    return frozenset(stems(text))


ARTICLES = word_set("a an the")
UNSAID = ARTICLES | word_set("and n")
# A noun phrase ends at one of these, and the word before it says what kind of thing is meant.
LINKS = word_set("for with without in on at to by from of about that which who when while so as during into")
COLOURS = word_set(
    "black white grey gray red blue navy green yellow orange pink purple brown beige gold silver khaki teal"
)
AUDIENCES: dict[Audience, frozenset[str]] = {
    "men": word_set("men male gents gentlemen menswear"),
    "women": word_set("women female ladies womenswear maternity"),
    "children": word_set("kids children boys girls toddler baby infant junior youth kidswear"),
}


def phrase(words: list[str]) -> str:
    """A title or a category as the index holds it. "The Matrix" and "Matrix, The" are one."""
    return " ".join(word for word in words if word not in ARTICLES)


def name_key(words: list[str]) -> str:
    """A maker as the index holds it. People write "ACDC" and "Guns and Roses"."""
    return "".join(word for word in words if word not in UNSAID)


def frequency(word: str) -> int:
    """How often a folded word occurs in some 1.6 billion words of everyday English."""
    return _frequencies().get(word, 0)


@cache
def _frequencies() -> dict[str, int]:
    from spellchecker import SpellChecker

    counts: dict[str, int] = SpellChecker().word_frequency.dictionary
    return counts
