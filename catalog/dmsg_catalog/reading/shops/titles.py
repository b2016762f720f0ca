"""What is left of a title without its plain options ("- Blue / 41") or its version ("- 2011 Remaster")."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.files.sheet import flags, matches

MOST_OPTIONS = 500  # of a file's own colours and sizes that are looked for in its titles
_COLOUR = (
    "((light|dark|pale|bright|deep|matte?|navy|sky|royal|forest|olive|heather|space|rose|off)[ -])?"
    "(black|white|gr[ae]y|red|blue|green|yellow|orange|purple|pink|brown|beige|navy|teal|turquoise|silver|gold"
    "|khaki|olive|burgundy|maroon|charcoal|ivory|tan|violet|indigo|multicolou?r(ed)?"
    "|schwarz|weiß|weiss|grau|rot|blau|grün|gelb|braun|noir|blanc|gris|rouge|bleu|vert|negro|blanco|rojo|azul)"
)
_SIZE = (
    r"x{0,3}[sl]|m|[2-6]x[sl]|(x{1,3}-?|extra[ -])?(small|large)|medium|one size|(twin|queen|king) size"
    r"|(size|uk|us|eu|eur) ?[\w.]{1,4}|(2[89]|[34]\d|50)(\.5)?|w?\d\d ?[wx/] ?l?\d\dl?"
    r'|\d+([.,]\d+)? ?(ml|cl|l|g|kg|oz|fl oz|lbs?|[cm]m|gb|tb|inch|")|pack of \d+|\d+[ -]pack'
    "|paperback|hard(cover|back)|kindle edition|e-?book|audio ?book|vinyl|dvd|blu-ray"
)
_DASH = r"\s[-\x{2013}\x{2014}|/]\s"
# For these, a colour is a kind of thing: white sugar is not brown sugar.
_KINDS_BY_COLOUR = (
    r"(?i)\b(sugar|rice|wine|tea|peppers?|peppercorns|bread|chocolate|onions?|beans|lentils|grapes|olives"
    r"|cabbage|vinegar|rum|miso|quinoa|flour|pesto|curry( paste)?|mustard|apples?|potatoes|sauce"
    r"|juice|jam|oil|soda|tomatoes|pasta|beer|ale|port|salt|sesame( seeds)?|raisins|currants)( ?[,-])?$"
)
_TAKE = (
    r"(\d{4} )?(digital(ly)? )?re-?master(ed)?( version)?( \d{4})?( version)?|(radio|single) (edit|version)"
    r"|live( (at|in|from|on|version|session|\d)[^()\[\]]*)?"
)
_VERSION = (
    rf"{_TAKE}|[^()\[\]]*\b(re-?master(ed)?|edit|version|remix|mix|mono|stereo|acoustic|unplugged|demo"
    r"|instrumental|bonus track|take \d+)( \d{4})?|(feat\.?|ft\.|featuring) [^()\[\]]+|explicit|clean"
)


def stems(titles: pa.Array, is_song: pa.Array | None, options: Iterable[str]) -> pa.Array:
    """`options` are values that the file's own option columns hold."""
    things = _without_versions(_without_options(titles, options), _TAKE)
    if is_song is None or not is_song.true_count:
        return things
    return pc.if_else(is_song, _without_versions(titles, _VERSION), things)


def without_own_values(titles: pa.Array, options: Sequence[pa.Array]) -> pa.Array:
    """Without a last word that is the row's own colour or size: "Boot Red 42" needs no dash to be "Boot"."""
    values = [pc.utf8_lower(option) for option in options]
    for _ in options:
        words = pc.split_pattern(titles.fill_null(""), " ", max_splits=1, reverse=True)
        ends = words.offsets.to_numpy()
        rest, last = words.values.take(ends[:-1]), pc.utf8_lower(words.values.take(ends[1:] - 1))
        is_own = np.any([flags(pc.equal(last, value)) for value in values], axis=0) & (np.diff(ends) > 1)
        if not is_own.any():
            break
        is_kind = flags(matches(rest, _KINDS_BY_COLOUR)) & flags(matches(last, f"^{_COLOUR}$"))
        titles = pc.if_else(pa.array(is_own & ~is_kind), pc.utf8_rtrim(rest, " ,-/|\N{EN DASH}"), titles)
    return titles


def escaped(text: str) -> str:
    """For an RE2 pattern, which refuses some of what `re.escape` writes."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def _without_options(titles: pa.Array, options: Iterable[str]) -> pa.Array:
    own = map(escaped, sorted(options)[:MOST_OPTIONS])
    option = "((colou?r|size): ?)?(" + "|".join([_COLOUR, _SIZE, *own]) + ")"
    run = rf"{option}(( ?[/,|-] ?| ){option})*"
    # "Hoodie-S-Red" is how Magento names a variant. "Blink-41" and "Off-White" are names.
    hyphened = rf"-(x{{0,3}}[sl]|m|\d\d)-{_COLOUR}|-x{{1,3}}[sl]"
    suffix = rf"(?i)(({_DASH}|, ){run}| [(\[]{run}[)\]]|{hyphened})+$"
    cut = _cut(titles, suffix)
    coloured = matches(titles, rf"(?i)\b{_COLOUR}\b")
    return pc.if_else(pc.and_(matches(cut, _KINDS_BY_COLOUR), coloured), titles, cut)


def _without_versions(titles: pa.Array, version: str) -> pa.Array:
    several = rf"({version})( ?[/;,] ?({version}))*"
    return _cut(titles, rf"(?i)({_DASH}{several}| ?[(\[]{several}[)\]])+$")


def _cut(titles: pa.Array, suffix: str) -> pa.Array:
    """A title that is nothing but the suffix stays."""
    found = matches(titles, "." + suffix.replace("(?i)", "(?i:", 1) + ")")
    if not found.true_count:
        return titles
    cut = pc.replace_substring_regex(titles.filter(found), suffix, "", max_replacements=1)
    cut = pc.if_else(pc.equal(cut, ""), titles.filter(found), cut)
    return pc.replace_with_mask(titles, found, cut)
