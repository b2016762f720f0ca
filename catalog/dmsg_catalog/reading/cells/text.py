"""Tidy text, so that it reads the same however it was saved."""

import html
import html.entities
import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.files.sheet import INVISIBLE, matches

MAX_VALUE = 2_000  # characters
# With its semicolon only: html.unescape alone would turn "?a=1&copy=2" into "?a=1©=2".
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
_UNTIDY = r"&#?\w+;|  |[\x00-\x1f\x7f-\xa0\x{1100}-\x{11ff}\x{2000}-\x{200b}\x{202f}\x{3000}\x{feff}\pM]"
_NOTHING = r"^(#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)|\\N|)$"


def trimmed(text: pa.Array) -> pa.Array:
    """Without the spaces around it, and absent where that leaves nothing or a spreadsheet's error."""
    text = pc.utf8_trim_whitespace(text)
    return without(text, matches(text, _NOTHING))


def unguarded(text: pa.Array) -> pa.Array:
    """Without what exports add to keep a spreadsheet from reading a cell as a number: ="007" and '-1."""
    if not matches(text, r"""^(="|'[-+\d])""").true_count:
        return text
    return trimmed(pc.replace_substring_regex(text, r"""^(?:="(.*)"|'([-+]?\d[\d.,]*))$""", r"\1\2"))


def joined(column: pa.Array) -> pa.Array:
    """Any column as text, with commas between a list's values."""
    if pa.types.is_nested(column.type):
        column = pc.binary_join(tidy_lists(column), ", ")
    return column.cast(pa.large_string())


def tidy_lists(lists: pa.Array) -> pa.Array:
    """Without blank values, and absent where none is left."""
    values, _ = shortened(tidy(trimmed(pc.list_flatten(lists).cast(pa.large_string()))), MAX_VALUE)
    owners = pc.list_parent_indices(lists).filter(values.is_valid()).to_numpy()
    sizes = np.bincount(owners, minlength=len(lists))
    offsets = pa.array(np.concatenate([[0], np.cumsum(sizes)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, values.drop_null().cast(pa.string()), mask=pa.array(sizes == 0))


def without(array: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, array) if mask.true_count else array


def tidy(text: pa.Array) -> pa.Array:
    """Entities decoded, accents composed, controls removed, and each run of spaces made one."""
    return _rewrite(text, _UNTIDY, _tidy)


def composed(text: pa.Array) -> pa.Array:
    """Accents composed, and nothing else changed."""
    return _rewrite(text, r"[\pM\x{1100}-\x{11ff}]", lambda value: unicodedata.normalize("NFC", value))


def without_markup(text: pa.Array) -> pa.Array:
    for pattern, replacement in (
        (r"(?is)<!--.*?-->|<style\b.*?</style>|<script\b.*?</script>|\\n", " "),
        (r"(?i)</?(a|b|i|u|em|strong|span|font|sub|sup)\b[^<>]*>", ""),
        (r"</?[A-Za-z][^<>]*>", " "),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return trimmed(pc.replace_substring_regex(text, r"\s\s+|[\t\r\n]", " "))


def shortened(text: pa.Array, limit: int) -> tuple[pa.Array, int]:
    """Cut to `limit` characters. Also how many values were cut."""
    long = pc.greater(pc.utf8_length(text), limit)
    if not long.true_count:
        return text, 0
    cut = pc.utf8_replace_slice(text, limit - 1, 2**31 - 1, "…")
    return pc.if_else(long, cut, text), long.true_count


def _rewrite(text: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Only the few values that need it go through Python."""
    mask = matches(text, pattern)
    if not mask.true_count:
        return text
    values = [rewrite(value) or None for value in text.filter(mask).to_pylist()]
    return pc.replace_with_mask(text, mask, pa.array(values, text.type))


def _tidy(value: str) -> str:
    for _ in range(2):  # shops often escape twice: "&amp;amp;"
        value = _ENTITY.sub(_character, value)
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", value)).split())


def _character(entity: re.Match[str]) -> str:
    name = entity.group()
    return html.unescape(name) if name[1] == "#" else html.entities.html5.get(name[1:], name)
