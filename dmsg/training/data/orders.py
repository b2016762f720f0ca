"""A shop's orders as slates with no prompt: the goods that were bought together, split by time."""

from bisect import bisect_left
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import DataError
from dmsg.training.data.directory import SourceSlate, split_in_time
from dmsg.training.data.order_lines import OrderLines, read_dates
from dmsg.training.data.own_slates import OwnSlates, Tell

_UNDONE = r"(?i)^(wc-)?(refunded|returned|cancell?ed|voided|failed|expired|trash|(checkout-)?draft)$"
_NOT_POSITIVE = r"^(-|\(|0*([.,]0*)?$)"
_POSTAGE = (
    r"((dotcom|standard|express|expedited|priority|economy|next day|international|local|free|flat rate|"
    r"extra|additional|uk|eu|us) )*(postage|shipping|carriage|delivery|freight|handling|p ?& ?p|"
    r"versand(kosten)?|porto)( (and|&) (packing|packaging|handling))?"
    r"( (fee|charge|cost|rate|protection|insurance|upgrade)s?)?( ?[(:].*| - .*)?"
)
_ACCOUNTING = (
    r"manual|discount|coupon|refund|tip|tax|vat|samples|rounding|(stock )?adjustment|adjust bad debt|"
    r"(\w+ )?(fees?|surcharge|commission)|bank charges|(route )?package protection|local pickup|flat rate"
)
_NOT_GOODS = f"(?i)^({_POSTAGE}|{_ACCOUNTING})$"


def order_slates(lines: OrderLines, before: datetime | None, tell: Tell) -> OwnSlates:
    """`tell` is told what was taken and what was left out."""
    tell("Columns: " + ", ".join(f"{part} {name!r}" for part, name in lines.columns.items()))
    goods = _goods(lines.table, tell)
    orders = _orders(goods)
    times = _order_times(lines.table)
    if times:
        if undated := [order for order in orders if order not in times]:
            tell(f"Left out {len(undated):,} orders with no date.")
        ordered = sorted(orders.keys() & times.keys(), key=lambda order: (times[order], order))
    elif before:
        raise DataError("--before needs the orders' dates; name their column with --date-column")
    else:
        tell("There are no dates, so the orders at the end of the file are taken for the latest.")
        ordered = list(orders)
    train = bisect_left(ordered, before, key=times.__getitem__) if before else None
    if train == 0:
        raise DataError(f"no order is dated before {before:%Y-%m-%d}")
    together = sum(len(orders[order]) > 1 for order in ordered)
    tell(f"Orders of two or more items, which show what goes together: {together:,} of {len(ordered):,}.")
    slates = (
        SourceSlate(split, "", orders[order])
        for order, split in zip(ordered, split_in_time(len(ordered), train), strict=True)
    )
    names = _commonest(goods, "name")
    titles = {item: names.get(item, item) for item in pc.unique(goods["item"]).to_pylist()}
    return OwnSlates(slates, titles, _commonest(goods, "price"))


def _goods(lines: pa.Table, tell: Tell) -> pa.Table:
    """The lines that sold something. An item with no code of its own goes by its title."""
    lines = lines.set_column(
        lines.column_names.index("item"), "item", pc.coalesce(*lines.select(["item", "name"]))
    )

    def holds(part: str, pattern: str) -> pc.Expression:
        return pc.coalesce(pc.match_substring_regex(pc.field(part), pattern), pa.scalar(False))

    def in_order_with(line: pc.Expression) -> pc.Expression:
        return pc.field("order").isin(pc.unique(lines.filter(line)["order"]))

    reasons = {
        "with no order or no item": pc.field("order").is_null() | pc.field("item").is_null(),
        # Shopify gives an order's state on its first line alone.
        "of refunded or cancelled orders": in_order_with(
            holds("status", _UNDONE) | holds("cancelled", r"(?i)[1-9]|^(true|yes)$")
        ),
        "of returns": holds("quantity", _NOT_POSITIVE) | holds("price", "^-"),
        "of postage, fees or discounts": (
            holds("name", _NOT_GOODS) | holds("item", _NOT_GOODS) | holds("kind", _NOT_GOODS)
        ),
        "of orders in which nothing has a price": ~in_order_with(~holds("price", _NOT_POSITIVE)),
    }
    for reason, unwanted in reasons.items():
        kept = lines.filter(~unwanted)
        if len(kept) < len(lines):
            tell(f"Left out {len(lines) - len(kept):,} lines {reason}.")
        lines = kept
    if not len(lines):
        raise DataError("no line of the file sold anything")
    return lines


def _orders(goods: pa.Table) -> dict[str, list[str]]:
    """Each order's distinct items, in the file's order."""
    orders: dict[str, list[str]] = {}
    for batch in goods.to_batches(max_chunksize=1 << 16):
        for order, item in zip(batch["order"].to_pylist(), batch["item"].to_pylist(), strict=True):
            orders.setdefault(order, []).append(item)
    return {order: list(dict.fromkeys(items)) for order, items in orders.items()}


def _order_times(lines: pa.Table) -> dict[str, datetime]:
    dated = lines.select(["order", "date"]).drop_null()
    firsts = dated.group_by("order", use_threads=False).aggregate([("date", "first")]).to_pydict()
    times = read_dates(firsts["date_first"])
    return {order: times[text] for order, text in zip(firsts["order"], firsts["date_first"], strict=True)}


def _commonest(goods: pa.Table, part: str) -> dict[str, str]:
    """Each item's usual title or price. Staff write notes such as "damaged" over a few of them."""
    counts = goods.select(["item", part]).drop_null().group_by(["item", part]).aggregate([([], "count_all")])
    rising = counts.sort_by([("count_all", "ascending"), (part, "ascending")])
    return dict(zip(rising["item"].to_pylist(), rising[part].to_pylist(), strict=True))
