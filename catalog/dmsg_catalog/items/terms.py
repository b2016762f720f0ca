"""The parts of a value that a filter finds it by: a joint credit's members, and a path's levels."""

import re

_LEVEL = re.compile(r"\s*(?:>+|»|::|/|\|)\s*")
_DEEPEST = 8  # levels of a path that can be found together, as in "Men > Tops"
# "Ana & the Owls" and "Bo, Jr." are one name each.
_JOINT = re.compile(
    r"(?i)\s*[;|]\s*|\s+[(\[]?(?:feat\.?|ft\.?|featuring|vs\.?|x|/)\s+"
    r"|(?:,\s*|\s+(?:&|and|with)\s+)(?!\s*(?:the|his|her|sons|jr|sr|inc)\b)"
)
CREDITS = ("artist", "author")


def parts(role: str | None, value: str) -> list[str]:
    """The names within a value, as it spells them."""
    if role == "author":
        value = value.replace("/", ";")  # not for artists, such as AC/DC
    if role in CREDITS:
        members = (member if "(" in member else member.rstrip(")]") for member in _JOINT.split(value))
        return [member.strip() for member in members if member.strip()] or [value]
    if role == "category":
        return [level for level in _LEVEL.split(value) if level] or [value]
    return [value]


def whole(role: str | None, value: str) -> str:
    """A value as filters compare it."""
    return (" > ".join(parts(role, value)) if role == "category" else value).casefold()


def finding_terms(role: str | None, value: str) -> list[str]:
    """What a filter may give to find this value. The first is the whole of it."""
    terms = [whole(role, value)]
    if role in CREDITS:
        terms += parts(role, terms[0])
    elif role == "category":
        levels = terms[0].split(" > ")
        for length in range(1, _DEEPEST):
            terms += (" > ".join(levels[at : at + length]) for at in range(len(levels) - length + 1))
    return list(dict.fromkeys(terms))
