"""A shop's export of orders, as one table of lines. No column about the buyer is ever looked at."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser as dates

from dmsg.errors import CatalogError, DataError
from dmsg_catalog.reading import Columns, key, read_sheet
from dmsg_catalog.reading.cells.text import tidy, trimmed
from dmsg_catalog.reading.columns import lookup
from dmsg_catalog.reading.files.sheet import listed, matches, show

Table = dict[str, pa.Array]

_LINE = "((line ?item|order item|item|product|article|variant|track|song) )"
_NUMBER = "( ?(id|number|num|no|nr|ref|reference|code))"
# For each part of a line, patterns that match a column's whole name in lower-case words. Best first.
COLUMN_NAMES = {
    "order": (
        f"(amazon |sales )?order{_NUMBER}|increment id|bestell(nummer|nr)",
        f"(order|invoice|transaction|basket|cart|receipt|bill|ticket|sale|session|playlist){_NUMBER}?",
    ),
    "item": (
        f"{_LINE}?sku|stock ?code|artikel(nummer|nr)",
        "(item )?(variation|variant) id",
        f"(item )?(product|article|listing|track|song){_NUMBER}|(product )?handle|asin",
        "item ?(id|number|no|code)|barcode|ean|upc|isbn",
    ),
    "name": (
        f"{_LINE}(name|title)|(item|product)name|artikel(name|bezeichnung)",
        f"title|{_LINE}?description",
        "(line ?item|item|product|article|artikel|track|song)s?",
    ),
    "quantity": (f"{_LINE}?(net )?(quantity|qty)( ordered| purchased)?|menge|anzahl",),
    "price": (f"{_LINE}?(unit )?price|einzelpreis",),
    "date": (
        "(order|invoice|transaction|purchase|sale) ?(date|time|date ?time)|created( at)?|date created",
        "date|date ?time|time ?stamp|(ordered|purchased|paid|processed) (at|on|date)|(bestell)?datum|day",
    ),
    "status": ("(financial|order|payment|post) status", "status"),
    "cancelled": ("cancell?ed( at)?",),
    "kind": ("(line|line ?item|order item|item) type",),
}
# WooCommerce may give an order one row: with numbered columns, or with a list of counted items in one cell.
_NUMBERED = re.compile(r"(?:product item|line ?item|product|item) (\d+) (name|id|sku|quantity)")
_NUMBERED_PARTS = {"name": "name", "sku": "item", "id": "item", "quantity": "quantity"}
_TIMES = r"\d+ ?× ?"  # noqa: RUF001
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d")
_MONTHS = 12


@dataclass(frozen=True)
class OrderColumns:
    """The columns to take, where the usual names miss them."""

    order: str | None = None
    item: str | None = None
    name: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class OrderLines:
    table: pa.Table  # a text column for each part in COLUMN_NAMES, null where the file lacks it
    columns: dict[str, str] = field(default_factory=dict)  # the file's column for each part found


def read_order_lines(path: Path, given: OrderColumns, encoding: str | None = None) -> OrderLines:
    try:
        sheet = read_sheet(path, Columns(id=given.order, title=given.name, encoding=encoding))
        table = {name: cells for name, cells in sheet.columns.items() if not pa.types.is_nested(cells.type)}
        found = _find_columns(table, given)
    except CatalogError as error:
        raise DataError(f"{path.name}: {error}") from error
    parts = {part: trimmed(table[name]) for part, name in found.items()}
    groups = [{**parts, **numbered} for numbered in _numbered_items(table)] or [parts]
    for wanted, option in (({"order"}, "order"), ({"item", "name"}, "item")):
        if not wanted & set(groups[0]):
            raise DataError(
                f"{path.name}: no column looks like the {option} among {listed(list(table))}; "
                f"name one with --{option}-column"
            )
    return OrderLines(_unpacked(pa.concat_tables(map(_as_lines, groups))), found)


def _find_columns(table: Table, given: OrderColumns) -> dict[str, str]:
    found = {
        part: lookup(name, list(table), f"{part}-column")
        for part, name in vars(given).items()
        if name is not None
    }
    keys = {key(name): name for name in table}
    if "lineitem name" in keys and "name" in keys:  # Shopify calls the order's number its name
        found.setdefault("order", keys["name"])
    for part, patterns in COLUMN_NAMES.items():
        # "Item #" is a line's place in its order.
        free = [name for name in table if name not in found.values() and name.lower() != "item #"]
        fitting = (name for pattern in patterns for name in free if re.fullmatch(pattern, key(name)))
        if part not in found and (name := next((n for n in fitting if _is_filled(table[n])), None)):
            found[part] = name
    if given.name is None and _describes_orders(table, found):
        del found["name"]
    return found


def _describes_orders(table: Table, found: dict[str, str]) -> bool:
    """A bare "Title" or "Description" that is the same for all of an order's items may be about its buyer."""
    if not {"order", "item", "name"} <= found.keys() or key(found["name"]) not in ("title", "description"):
        return False
    lines = pa.table({part: trimmed(table[found[part]]) for part in ("order", "item", "name")})
    counts = (
        lines.drop_null()
        .group_by("order")
        .aggregate([("item", "count_distinct"), ("name", "count_distinct")])
    )
    items, names = (pc.max(counts[f"{part}_count_distinct"]).as_py() for part in ("item", "name"))
    return bool(names == 1 < items)


def _is_filled(cells: pa.Array) -> bool:
    return bool(matches(cells, r"[^\s0]").true_count)


def _numbered_items(table: Table) -> list[Table]:
    groups: dict[str, Table] = {}
    for name in sorted(table, key=key):  # so that a SKU replaces an id
        if match := _NUMBERED.fullmatch(key(name)):
            group, part = groups.setdefault(match[1], {}), _NUMBERED_PARTS[match[2]]
            cells = trimmed(table[name])
            group[part] = pc.coalesce(cells, group.get(part, cells))
    return list(groups.values())


def _as_lines(parts: Table) -> pa.Table:
    absent = pa.nulls(len(parts["order"]), pa.large_string())
    lines = {part: parts.get(part, absent) for part in COLUMN_NAMES}
    return pa.table({**lines, "name": tidy(lines["name"])})


def _unpacked(lines: pa.Table) -> pa.Table:
    """A line for each item, where every title is a list of counted items."""
    titles = lines["name"].combine_chunks()
    if not 0 < matches(titles, f"^{_TIMES}").true_count == len(titles) - titles.null_count:
        return lines
    counted = pc.split_pattern_regex(pc.replace_substring_regex(titles, f"^{_TIMES}", ""), f", {_TIMES}")
    repeated = lines.take(pc.list_parent_indices(counted))
    return repeated.set_column(lines.column_names.index("name"), "name", pc.list_flatten(counted))


def read_dates(texts: Iterable[str]) -> dict[str, datetime]:
    """Each text's time on the shop's own clock. One of day-first and month-first holds for them all."""
    distinct = set(texts)
    pairs = [(int(m[1]), int(m[2])) for text in distinct if (m := _DAY_AND_MONTH.match(text))]
    possible = [False] if all(first <= _MONTHS for first, _ in pairs) else []
    if pairs and all(second <= _MONTHS for _, second in pairs):
        possible.append(True)
    if not possible:
        raise DataError("some dates put the day first and others the month; write them as 2026-11-30")
    readings = [{text: _read_date(text, day_first) for text in distinct} for day_first in possible]
    # Read the wrong way round, a few days in a row turn into months.
    return min(readings, key=lambda times: max(times.values()) - min(times.values())) if distinct else {}


def _read_date(text: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d{10}", text):
        return datetime.fromtimestamp(int(text), UTC).replace(tzinfo=None)
    try:
        time: datetime = dates.parse(
            text, dayfirst=day_first and bool(_DAY_AND_MONTH.match(text)), ignoretz=True
        )
    except ValueError, OverflowError:
        raise DataError(f"{show(text)} is not a date; name the column of dates with --date-column") from None
    return time
