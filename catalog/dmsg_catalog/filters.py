"""A request's filter and attribute names, checked against a catalog."""

import math
from collections.abc import Mapping
from typing import Any

from dmsg.errors import RequestError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.attributes import Condition, Value, convert


def conditions_of(catalog: Catalog, filter: Mapping[str, Any]) -> frozenset[Condition]:
    return frozenset(_condition(catalog, *pair) for pair in filter.items())


def attribute_name(catalog: Catalog, field: str, given: str) -> str:
    if (name := catalog.attribute(given)) is None:
        known = ", ".join(list(catalog.kinds)[:30]) or "none"
        raise RequestError(field, f"the catalog has no attribute {given!r}; it has {known}")
    return name


def _condition(catalog: Catalog, given: str, wanted: Any) -> Condition:
    name = attribute_name(catalog, "filter", given)
    kind = catalog.kinds[name]
    if isinstance(wanted, Mapping):
        if kind not in ("number", "integer"):
            raise RequestError("filter", f"{name} does not hold numbers: give a value or a list of values")
        ends = {end: value for end, value in wanted.items() if value is not None}
        if not ends or not set(wanted) <= {"min", "max"}:
            raise RequestError("filter", f"a range for {name} takes min, max or both, and nothing else")
        low = float(_value(name, "number", ends["min"])) if "min" in ends else -math.inf
        high = float(_value(name, "number", ends["max"])) if "max" in ends else math.inf
        if low > high:
            raise RequestError("filter", f"the min of {name} is above its max")
        return Condition(name, low=low, high=high)
    values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
    if not values:
        raise RequestError("filter", f"the list for {name} is empty: give a value, or leave {name} out")
    return Condition(name, frozenset(_value(name, kind, value) for value in values))


def _value(name: str, kind: str, value: Any) -> Value:
    try:
        return convert(kind, value)
    except ValueError as error:
        raise RequestError("filter", f"{name} {error}") from None
