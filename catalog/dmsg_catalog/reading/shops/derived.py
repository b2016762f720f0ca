"""Attributes that a file holds only by implication: the price that is paid today, and the year."""

import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.cells.text import joined, without
from dmsg_catalog.reading.files.sheet import Table, flags
from dmsg_catalog.schema import names, states
from dmsg_catalog.space import Mask

_SALE_STARTS = re.compile("date sale price starts|special (price )?from date|date on sale from")
_SALE_ENDS = re.compile("date sale price ends|special (price )?to date|date on sale to")
_SALE_PERIOD = re.compile("sale price effective date")  # "start/end"
_DAY = r"(?P<day>\d{4}-\d\d-\d\d)"
_YEAR = r"(?P<year>(?:18[89]|19\d|20[0-4])\d)"
# The share of titles that must end in a year, in brackets or bare, for it to be the items' year.
_TITLE_YEARS = {rf"[(\[]{_YEAR}[)\]]$": 0.2, rf"[\s(\[]{_YEAR}[)\]]?$": 0.6}
FROM_TITLE = "title"


def sale_is_on(table: Table, count: int) -> Mask:
    """By the dates and the switch that a file gives its sale prices."""
    on, today = np.ones(count, np.bool_), date.today().isoformat()
    for name, column in table.items():
        starts, ends, both = (p.fullmatch(names.key(name)) for p in (_SALE_STARTS, _SALE_ENDS, _SALE_PERIOD))
        if names.meaning(name) == "on sale":
            cells = joined(column)
            noes = [value for value in cells.unique().drop_null().to_pylist() if states.is_no(value)]
            on &= ~flags(pc.is_in(cells, pa.array(noes, cells.type)))
        if starts or both:
            on &= ~flags(pc.greater(_found(joined(column), f"^{_DAY}"), today))
        if ends or both:
            on &= ~flags(pc.less(_found(joined(column), f"/{_DAY}" if both else _DAY), today))
    return on


def add_paid_price(attributes: Table, roles: dict[str, str], on_sale: Mask) -> None:
    """Where there are sale prices, the price role goes to a column of what a shopper pays."""
    regular, sale = (attributes.get(roles.get(role, "")) for role in ("price", "sale_price"))
    if regular is None or sale is None or not (_is_number(regular) and _is_number(sale)):
        return
    reduced = flags(pc.greater(sale, 0)) & ~flags(pc.greater_equal(sale, regular)) & on_sale
    listed = roles["price"]
    if own := [name for name in attributes if name != listed and names.meaning(name) == "regular price"]:
        roles["regular_price"] = own[0]  # beside it, the price is the one that is paid already
        return
    if listed.casefold() == "price":
        paid, listed = listed, "regular price"
        attributes[listed] = regular
    else:
        paid = "price"
    attributes[paid] = pc.if_else(pa.array(reduced), sale, regular)
    roles |= {"price": paid, "regular_price": listed}


def paid_price(regular: float | None, sale: float | None) -> float | None:
    """The same for one item."""
    return sale if sale and sale > 0 and (regular is None or sale < regular) else regular


def add_year(attributes: Table, roles: dict[str, str], titles: pa.Array) -> str | None:
    """Give the items a year from a date of release or from their titles. Returns which it came from."""
    if "year" in roles or any(name.casefold() == "year" for name in attributes):
        return None
    dated = roles.get("date", "")
    if dated in attributes and names.ROLE_NAMES["date"][0].fullmatch(names.meaning(dated)):
        source, years = dated, years_in(joined(attributes[dated]), dated)
    else:
        shares = (
            (_found(titles, pattern).is_valid().true_count, least) for pattern, least in _TITLE_YEARS.items()
        )
        if not any(count >= least * len(titles.drop_null()) for count, least in shares):
            return None
        source, years = FROM_TITLE, years_in(titles, FROM_TITLE)
    if years.null_count == len(years):
        return None
    attributes["year"], roles["year"] = years, "year"
    return source


def years_in(texts: pa.Array, source: str) -> pa.Array:
    if source != FROM_TITLE:
        return _found(texts, r"(?P<year>\b[12]\d{3}\b)").cast(pa.int64())
    bracketed, bare = (_found(texts, pattern) for pattern in _TITLE_YEARS)
    mostly_bracketed = bracketed.is_valid().true_count * 2 > bare.is_valid().true_count
    return (bracketed if mostly_bracketed else bare).cast(pa.int64())


def _found(texts: pa.Array, pattern: str) -> pa.Array:
    found = pc.extract_regex(texts, pattern)
    return without(found.field(0), found.is_null())


def _is_number(column: pa.Array) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))
