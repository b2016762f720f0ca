"""An item's terms: its words, and marks that say what a word or a phrase is to it."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import lru_cache

from dmsg_catalog.items.terms import parts
from dmsg_catalog.words.english import (
    AUDIENCES,
    COLOURS,
    LINKS,
    fold,
    name_key,
    phrase,
    stem,
    stems,
    word_set,
)


class Mark(StrEnum):
    """A term starts with one of these, or else is a word of the item's title, names, categories or tags."""

    PROSE = "~"  # a word found only in the item's description
    LACKS = "-"  # "sugar-free", "no sugar"
    OPTION = "+"  # a word of a colour, size or other option
    NAME = "@"  # a whole brand, artist or author
    NAME_PART = "%"  # the first or last word of a longer name
    TITLE = "="  # the whole title
    ALBUM = "/"
    CATEGORY = "#"
    TAG = "&"
    TITLE_KIND = "^"  # the noun that says what the item is: "bag" in "Saddle Bag, Brown"
    CATEGORY_KIND = "*"  # the same, from a category
    PURPOSE = ">"  # a word after the title's first noun phrase: "laptop" in "Sleeve for Laptops"
    AUDIENCE = "!"
    CODE = "$"  # an id or a SKU


KIND_MARKS = (Mark.CATEGORY_KIND, Mark.TITLE_KIND)
NAME_ROLES = ("brand", "artist", "author", "album")
ROLES = ("title", *NAME_ROLES, "category", "tags", "gender", "options", "description", "ids")
MOST_PROSE = 1_000  # characters of a description that are indexed
LEAST_DIGITS = 5  # a shorter number in a prompt is not taken for an id

_ASIDE = re.compile(r" [-\u2013\u2014|] .*|[(\[].*")
_LIST = re.compile(r"[,;:/&+]| and ", re.IGNORECASE)
_PURPOSE = re.compile(r" (?:for|with|fits) ", re.IGNORECASE)
_PACKED = re.compile(r"\b\w+ of \d+\b", re.IGNORECASE)  # "Case of 24"
_MODEL_NUMBER = re.compile(r"\b[A-Z]{1,6}-[A-Z]*\d[A-Z\d]*")  # people type "MDR-ZX100" with no hyphen too
_LACKING = word_set("no non without zero")
_AMOUNTS = word_set(
    "pack set pair count ct pc pcs piece oz fl ml kg g lb lbs cm mm ft inch ounce pound gram gb tb xl x"
)


def item_terms(item: Mapping[str, str], text: str) -> list[str]:
    """`item` holds each role's values, one to a line. `text` is all that was embedded."""
    title = item.get("title", "")
    terms = [*_words(title), *_title_terms(title.partition("\n")[0])]
    for role in (*NAME_ROLES, "category", "tags", "gender", "options"):
        if role in item:
            terms += _value_terms(role, item[role])
    terms += [Mark.CODE + code for value in item.get("ids", "").split("\n") if (code := code_of(value))]
    terms += _audience_terms(item)
    prose = _words(item.get("description", "")[:MOST_PROSE] + "\n" + text) if text != title else []
    for word in dict.fromkeys(prose).keys() - terms:
        terms.append(word if word.startswith(Mark.LACKS) else Mark.PROSE + word)
    return terms


def code_of(text: str) -> str | None:
    """An id or a SKU without its case and punctuation, if it could be told from a word or an amount."""
    code = "".join(filter(str.isalnum, fold(text)))
    if code.isdigit():
        return code if len(code) >= LEAST_DIGITS else None
    return code if code and (not code.isalpha() or (text.isupper() and not text.isalpha())) else None


def members(role: str, values: str) -> list[str]:
    """A role's values, with a category path's levels and a joint credit's members apart."""
    return [member for value in values.split("\n") for member in parts(role, value)]


def _words(text: str) -> list[str]:
    words = stems(text)
    if "free" not in words and _LACKING.isdisjoint(words):
        return words
    words = [word for word in words if word != "added"]
    before, after = ["", *words], [*words[1:], ""]
    return [
        Mark.LACKS + word if earlier in _LACKING or later == "free" else word
        for earlier, word, later in zip(before, words, after, strict=False)
    ]


def _title_terms(title: str) -> Iterator[str]:
    yield from (stem(number.replace("-", "")) for number in _MODEL_NUMBER.findall(title))
    plain = _ASIDE.sub("", title)
    if whole := phrase(stems(plain)):
        yield Mark.TITLE + whole
    if kind := _kind(plain.partition(",")[0]):
        yield Mark.TITLE_KIND + kind
    if link := _PURPOSE.search(title):
        yield from (
            Mark.PURPOSE + word for word in word_set(title[link.end() :]) - word_set(title[: link.start()])
        )


def _kind(text: str) -> str | None:
    """The last word of the first noun phrase, passing over amounts and model numbers."""
    kind = None
    for word in stems(_PACKED.sub("", text)):
        if word in LINKS and kind:
            break
        if word.isalpha() and len(word) > 1 and word not in _AMOUNTS and not (kind and word in COLOURS):
            kind = word
    return kind


@lru_cache(1 << 14)  # most values recur
def _value_terms(role: str, values: str) -> tuple[str, ...]:
    terms = _words(values)
    if role == "options":
        terms += [Mark.OPTION + word for word in terms]
    elif role == "tags":
        terms += [Mark.TAG + phrase(stems(tag)) for tag in members(role, values)]
    elif role == "category":
        for level in members(role, values):
            terms.append(Mark.CATEGORY + phrase(stems(level)))
            if not _LIST.search(level) and (kind := _kind(level)):  # not all in "Hats & Gloves" is a hat
                terms.append(Mark.CATEGORY_KIND + kind)
    elif role == "album":
        terms += [Mark.ALBUM + phrase(stems(_ASIDE.sub("", value))) for value in values.split("\n")]
    elif role in NAME_ROLES:
        for value in dict.fromkeys([*values.split("\n"), *members(role, values)]):
            words = phrase(stems(value)).split()
            terms.append(Mark.NAME + name_key(words))
            if len(words) > 1:
                ends = [words[0]] if role == "brand" else [words[0], words[-1]]
                terms += [Mark.NAME_PART + word for word in ends]
    return tuple(terms)


def _audience_terms(item: Mapping[str, str]) -> list[str]:
    """Whom the item is for, by the surest role that says so. Shops tag loosely."""
    for role in ("gender", "category", "title", "tags"):
        words = set(stems(item.get(role, "")))
        found = [name for name, signs in AUDIENCES.items() if not signs.isdisjoint(words)]
        if "unisex" in words and not found:
            found = ["men", "women"]
        if found:
            return [Mark.AUDIENCE + name for name in found]
    return []
