"""An edit's upserts, with each field under the name that the catalog has for it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dmsg.errors import CatalogError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.table import MAX_COLUMNS, MAX_ID
from dmsg_catalog.reading.files.records import MAX_DEPTH
from dmsg_catalog.reading.files.sheet import plain_name, show
from dmsg_catalog.reading.steps.publishing import STOCK_COUNT
from dmsg_catalog.schema import names, states

Fields = dict[str, Any]


@dataclass
class Upsert:
    id: str
    own: Fields = field(default_factory=dict)  # title, group, available, count and vector, where given
    attributes: Fields = field(default_factory=dict)
    has_variants: bool = False  # they follow it, each as an upsert whose group is this id


def read_upserts(old: Catalog, given: Iterable[Fields]) -> list[Upsert]:
    upserts = []
    for number, fields in enumerate(given, 1):
        variants = fields.get("variants", []) if isinstance(fields, dict) else None
        if not isinstance(variants, list) or not all(isinstance(variant, dict) for variant in variants):
            raise CatalogError(f"upsert {number} must be an object, and its variants a list of objects")
        product = _upsert(old, {name: fields[name] for name in fields if name != "variants"}, number)
        product.has_variants = bool(variants)
        inside = [_upsert(old, variant | {"group": product.id}, number) for variant in variants]
        if len({variant.id for variant in inside}) < len(inside):
            raise CatalogError(f"item {show(product.id)}: each of its variants needs an id of its own")
        for variant in inside:
            variant.attributes = product.attributes | variant.attributes
        upserts += [product, *inside]
    if len({*old.kinds, *(name for upsert in upserts for name in upsert.attributes)}) > MAX_COLUMNS:
        raise CatalogError(f"a catalog has at most {MAX_COLUMNS:,} attributes")
    return upserts


def _upsert(old: Catalog, fields: Fields, number: int) -> Upsert:
    upsert = Upsert("")
    for given, value in _flat(fields, "", 0):
        own = _own_name(old, given, value)
        into = upsert.own if own else upsert.attributes
        for name in [own] if own else _attribute_names(old, given, value):
            if into.setdefault(name, value) is not value and into[name] != value:
                raise CatalogError(f"upsert {number} gives {show(name)} twice, with different values")
    upsert.id = _as_id(upsert.own.pop("id", None), f"upsert {number} needs an id")
    if (group := upsert.own.pop("group", None)) not in (None, ""):
        upsert.own["group"] = _as_id(group, f"item {show(upsert.id)}: its group must be a product's id")
    return upsert


def _as_id(value: object, problem: str) -> str:
    if type(value) not in (str, int) or not 0 < len(item := str(value).strip()) <= MAX_ID:
        raise CatalogError(f"{problem}: text of 1 to {MAX_ID:,} characters")
    return item


def _flat(fields: Fields, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Nested objects become dotted names, as in a JSON file: `{"a": [{"b": 1}]}` gives the list `a.b`."""
    if depth > MAX_DEPTH:
        raise CatalogError(f"{show(prefix)} is nested more than {MAX_DEPTH} deep")
    for given, value in fields.items():
        name = prefix + plain_name(str(given))
        if len(name) > names.LONGEST_NAME:
            raise CatalogError(f"the field name {show(name)} has more than {names.LONGEST_NAME} characters")
        if isinstance(value, list) and value and all(isinstance(member, dict) for member in value):
            inner = dict.fromkeys(key for member in value for key in member)
            value = {key: [member[key] for member in value if key in member] for key in inner}
        if isinstance(value, dict) and (value or name == "attributes"):
            yield from _flat(value, "" if name == "attributes" else f"{name}.", depth + 1)
        else:
            yield name, None if isinstance(value, dict) else value


def _own_name(old: Catalog, given: str, value: object) -> str | None:
    """What a field that is no attribute stands for."""
    folded = given.casefold()
    if given in ("id", "title") or (given == "available" and isinstance(value, bool)):
        return given
    if old.attribute(given):
        return None
    for role in ("id", "title", "group", "available"):
        if folded in (role, old.schema.roles.get(role, role).casefold()):
            return role
    if any(names.ranked([given], names.VECTORS)):
        return "vector"
    withheld = {name.casefold(): reason for name, reason in old.schema.withheld.items()}
    is_count = states.COUNTS.fullmatch(names.meaning(given)) and states.is_count(value)
    if withheld.get(folded) == STOCK_COUNT or (is_count and folded not in withheld):
        return "count"
    return None


def _attribute_names(old: Catalog, given: str, value: object) -> list[str]:
    """Clearing `artists` clears all that lies under it, and setting it sets `artists.name`."""
    if name := old.attribute(given):
        return [name]
    if value is None or (isinstance(value, list) and not value):
        return [name for name in old.kinds if name.casefold().startswith(f"{given.casefold()}.")]
    return [old.attribute(f"{given}.name") or given]
