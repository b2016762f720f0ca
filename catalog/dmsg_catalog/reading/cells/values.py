"""Numbers, booleans and dates in text."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.cells.text import without
from dmsg_catalog.reading.files.sheet import first_true, flags, matches, show
from dmsg_catalog.space import Rows

_MISSING = r"(?i)^([-+]?(nan|inf|infinity)|n/?a|null|none|[-–—?])$"  # noqa: RUF001
_TRUE, _FALSE = "true|wahr|vrai|verdadero", "false|falsch|faux|falso"
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CAD|AUD|NZD|CHF|JPY|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|kr|zł)"
_AMOUNT = rf"^(?P<sign>-?)(?P<before>{_CURRENCY})? ?(?P<digits>[-+]?[\d.,' ]*\d)[ ]?(?P<after>{_CURRENCY})?$"
# By decimal mark. No leading zeros, which make a code; a sign on the exponent, since 12E3 is a code too.
_NUMBERS = {
    ".": r"^-?((0|[1-9]\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?|\.\d+)([eE][-+]\d+)?$"
    r"|^-?\d\.\d+[eE]\d+$",
    ",": r"^-?(0|[1-9]\d*|[1-9]\d{0,2}([. ]\d{3})+)(,\d+)?([eE][-+]\d+)?$",
}
STRAY_DATES = 0.02  # the share of a column's distinct values that may be no date
_DATE = (
    r"^(?P<day>\d\d?[-/. ](?:\d\d?|[A-Za-z]+)[-/. ]\d{4}|\d{4}/\d\d?/\d\d?|[A-Za-z]+ \d\d?, \d{4})"
    r",?(?P<clock>(?: \d\d?:\d\d.*)?)$"
)
_DATE_FORMATS = (
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
)


def booleans(text: pa.Array) -> pa.Array | None:
    if not matches(text, f"(?i)^({_TRUE}|{_FALSE})$").true_count:
        return None
    text = without(text, matches(text, _MISSING))
    if not _all(text, f"(?i)^({_TRUE}|{_FALSE})$"):
        return None
    return pc.match_substring_regex(text, f"(?i)^({_TRUE})$")


def number_readings(text: pa.Array, *, is_price: bool = False) -> dict[str, pa.Array]:
    """The values as numbers, under each decimal mark that fits them all: "1,250" fits both."""
    if matches(text, r"[\x{ff10}-\x{ff19}]").true_count:  # digits typed at full width
        text = pc.utf8_normalize(text, "NFKC")
    if not _all(text, rf"^\S{{0,4}} ?[-.,]?\d|{_MISSING}"):
        return {}
    text = without(text, matches(text, _MISSING))
    money = bool(matches(text, _CURRENCY).true_count)
    if money:
        if not _all(text, _AMOUNT):
            return {}
        parts = pc.extract_regex(text, _AMOUNT)
        units = {unit for side in ("before", "after") for unit in pc.unique(parts.field(side)).to_pylist()}
        if len(units - {"", None}) > 1:
            return {}
        text = pc.replace_substring_regex(text, rf" ?{_CURRENCY} ?", "")
    # Past 15 digits it is an identifier, and a float or a JavaScript client would change it.
    if text.null_count == len(text) or matches(text, r"^-?\d{16,}$").true_count:
        return {}
    readings = {mark: _numbers(text, mark) for mark, pattern in _NUMBERS.items() if _all(text, pattern)}
    surely_money = money or (is_price and matches(text, ",").true_count)
    if surely_money and len(readings) == 2:  # prices do not have three decimals
        return {mark: numbers for mark, numbers in readings.items() if pa.types.is_integer(numbers.type)}
    return readings


def without_strays(text: pa.Array, counts: Rows, least: float) -> pa.Array | None:
    """The values that are numbers in the column's main currency, all with one decimal mark.

    `counts` are the rows that hold each value. None if those that are left hold under `least` of the rows.
    """
    if not matches(text, _AMOUNT).true_count:
        return None
    parts = pc.extract_regex(text, _AMOUNT)
    units = pc.coalesce(
        *(without(unit, pc.equal(unit, "")) for unit in (parts.field("before"), parts.field("after")))
    )
    bare = pc.replace_substring_regex(text, rf" ?{_CURRENCY} ?", "")

    def rows(mask: pa.Array) -> int:
        return int(counts[flags(mask)].sum())

    if currencies := pc.unique(units.drop_null()).to_pylist():
        main = max(currencies, key=lambda currency: rows(pc.equal(units, currency)))
        bare = without(bare, pc.not_equal(units, main).fill_null(False))
    mark, other = sorted(_NUMBERS, key=lambda mark: -rows(matches(bare, _NUMBERS[mark])))
    bare = pc.replace_substring_regex(bare, rf"^(\d+)[{other}](\d\d?)$", rf"\1{mark}\2")  # plainly decimals
    fitting = matches(bare, _NUMBERS[mark])
    present = pc.and_(text.is_valid(), pc.invert(matches(text, _MISSING)))
    return without(bare, pc.invert(fitting)) if 0 < rows(fitting) >= least * rows(present) else None


def _numbers(text: pa.Array, mark: str) -> pa.Array:
    plain = pc.replace_substring_regex(text, "[,' ]" if mark == "." else "[. ]", "")
    numbers = pc.replace_substring(plain, ",", ".").cast(pa.float64())
    numbers = without(numbers, pc.is_inf(numbers).fill_null(False))
    whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 1e15))
    return numbers if whole.false_count else numbers.cast(pa.int64())


def why_not_numbers(text: pa.Array) -> str | None:
    """For a column that is mostly numbers, what keeps it text."""
    present = text.drop_null()
    if matches(present, rf"^({_CURRENCY} ?)?-?[\d.,]+( ?(\pL{{1,3}}|%|\p{{Sc}}))?$").true_count * 2 <= len(
        present
    ):
        return None
    if _all(present, r"^\d+$"):
        return None  # codes
    bare = pc.replace_substring_regex(present, rf" ?{_CURRENCY} ?", "")
    odd = first_true(pc.invert(matches(bare, "|".join([*_NUMBERS.values(), _MISSING]))))
    if odd is None:
        return (
            "it mixes decimal points and decimal commas"
            if bare.equals(present)
            else "its prices are not all in one currency and format"
        )
    return f"{show(present[odd])} is not a plain number"


def date_readings(text: pa.Array) -> list[list[str | None]]:
    """The values as ISO dates, under each order that fits most of them: 01/02/2024 fits two."""
    spare = int(len(text) * STRAY_DATES)
    if pc.match_substring_regex(text, _DATE).false_count > spare or text.null_count == len(text):
        return []
    days = pc.extract_regex(text, _DATE)
    day, clock = (without(days.field(part), days.is_null()) for part in ("day", "clock"))
    coded = day.dictionary_encode()
    readings: list[list[str | None]] = []
    for form in _DATE_FORMATS:
        iso = _iso_days(coded.dictionary.to_pylist(), form, spare)
        if iso is not None:
            whole = pc.binary_join_element_wise(iso.take(coded.indices), clock.cast(pa.string()), "")
            if whole.null_count - text.null_count <= spare and (dates := whole.to_pylist()) not in readings:
                readings.append(dates)
    fewest = min((dates.count(None) for dates in readings), default=0)
    return [dates for dates in readings if dates.count(None) == fewest]


def _iso_days(days: list[str], form: str, spare: int) -> pa.Array | None:
    """None if more than `spare` of them do not fit the form."""
    found: list[str | None] = []
    for day in days:
        try:
            found.append(datetime.strptime(day, form).date().isoformat())
        except ValueError:
            found.append(None)
            if (spare := spare - 1) < 0:
                return None
    return pa.array(found, pa.string())


def _all(text: pa.Array, pattern: str) -> bool:
    # The first few values settle most columns.
    return not any(pc.match_substring_regex(part, pattern).false_count for part in (text[:64], text[64:]))
