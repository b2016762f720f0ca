"""A request's filter and attribute names, checked against a catalog."""

import math
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dmsg.errors import RequestError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.attributes import Condition, Value, convert, day_number

NAMES_LISTED = 30
ALWAYS_SHOWN = ("id", "title")


def conditions_of(catalog: Catalog, filter: Mapping[str, Any]) -> frozenset[Condition]:
    named = ((attribute_name(catalog, "filter", given), wanted) for given, wanted in filter.items())
    return frozenset(condition for name, wanted in named for condition in _conditions(catalog, name, wanted))


def field_names(catalog: Catalog, fields: Sequence[str] | None) -> tuple[str, ...] | None:
    """The attributes that a request's `fields` ask for. None stands for all."""
    if fields is None:
        return None
    wanted = (given for given in fields if given not in ALWAYS_SHOWN or given in catalog.kinds)
    return tuple(dict.fromkeys(attribute_name(catalog, "fields", given) for given in wanted))


def attribute_name(catalog: Catalog, field: str, given: str) -> str:
    if (name := catalog.attribute(given)) is not None:
        return name
    for name in catalog.schema.withheld:
        if name.casefold() == given.strip().casefold():
            raise RequestError(
                field,
                f"the column {name!r} is private. To publish it, load the catalog's file again with "
                f"--keep-column {name!r}, or with keep_column in an upload",
            )
    known = ", ".join(list(catalog.kinds)[:NAMES_LISTED]) or "none"
    raise RequestError(field, f"the catalog has no attribute {reprlib.repr(given)}; it has {known}")


def _conditions(catalog: Catalog, name: str, wanted: Any) -> Iterator[Condition]:
    if not isinstance(wanted, Mapping):
        yield Condition(name, _values(catalog, name, wanted))
        return
    given = {word: value for word, value in wanted.items() if value is not None}
    if not given or not set(wanted) <= {"min", "max", "not"}:
        raise RequestError("filter", f"an object for {name} takes min, max or both, or not, and nothing else")
    if "not" in given:
        yield Condition(name, _values(catalog, name, given.pop("not")), negated=True)
    if given:
        low = _end(catalog, name, given["min"], last=False) if "min" in given else -math.inf
        high = _end(catalog, name, given["max"], last=True) if "max" in given else math.inf
        if low > high:
            raise RequestError("filter", f"the min of {name} is above its max")
        yield Condition(name, low=low, high=high)


def _values(catalog: Catalog, name: str, wanted: Any) -> frozenset[Value]:
    values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
    if not values:
        raise RequestError("filter", f"the list for {name} is empty: give a value, or leave {name} out")
    kind = catalog.kinds[name]
    spelled = (word for value in values for word in _spellings(kind, value))
    return frozenset(_value(name, kind, value) for value in spelled)


def _spellings(kind: str, value: Any) -> tuple[Any, ...]:
    """Files often hold a flag as yes and no, or as 1 and 0."""
    if not isinstance(value, bool):
        return (value,)
    if kind in ("string", "list"):
        return ("true", "yes", "y") if value else ("false", "no", "n")
    return (int(value),) if kind == "integer" else (value,)


def _end(catalog: Catalog, name: str, value: Any, *, last: bool) -> float:
    """One end of a range."""
    if catalog.kinds[name] in ("number", "integer"):
        return float(_value(name, "number", value))
    if not catalog.holds_dates(name):
        raise RequestError(
            "filter", f"{name} does not hold numbers or dates: give a value or a list of values"
        )
    if (day := day_number(str(value).strip(), last=last)) is None:
        raise RequestError("filter", f"{name} takes a date such as 2024-01-31, not {reprlib.repr(value)}")
    return day


def _value(name: str, kind: str, value: Any) -> Value:
    try:
        return convert(kind, value)
    except ValueError as error:
        raise RequestError("filter", f"{name} {error}") from None
