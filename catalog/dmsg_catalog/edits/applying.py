"""What one upsert does to a product and its variants."""

from typing import Any

import pyarrow as pa

from dmsg_catalog.edits.upserts import Upsert
from dmsg_catalog.products.product import Product, Variant
from dmsg_catalog.reading.shops.derived import FROM_TITLE, paid_price, years_in
from dmsg_catalog.schema import states
from dmsg_catalog.schema.roles import Schema


def apply(upsert: Upsert, product: Product, schema: Schema) -> None:
    """A variant's id changes that variant. A product's changes all of them."""
    named = [variant for variant in product.variants if variant.id == upsert.id]
    variants = named or product.variants
    if "title" in upsert.own:
        _retitle(product, named, upsert.own["title"])
    for variant in variants:
        merged = variant.attributes | upsert.attributes
        merged |= _derived(upsert, merged, schema)
        variant.attributes = {name: value for name, value in merged.items() if value is not None}
        _follow_states(upsert, variant, schema)
    if "available" in upsert.own:
        _set_available(variants, len(variants) == len(product.variants), upsert.own["available"], schema)


def _retitle(product: Product, named: list[Variant], title: str) -> None:
    if named and (len(product.variants) > 1 or not product.implied):
        named[0].title = None if title == product.title else title
        return
    for variant in product.variants:
        keeps_suffix = not named and variant.title and variant.title.startswith(product.title)
        variant.title = (variant.title or "").replace(product.title, title, 1) if keeps_suffix else None
    product.title = title


def _derived(upsert: Upsert, attributes: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """The price that is paid, and the year, where the upsert changes what they come from."""
    given, derived = upsert.attributes, {}
    price, regular, sale, year = map(schema.roles.get, ("price", "regular_price", "sale_price", "year"))
    if price and regular and sale and price not in given and given.keys() & {regular, sale}:
        derived[price] = paid_price(attributes.get(regular), attributes.get(sale))
    source, sources = schema.year_source, given | {FROM_TITLE: upsert.own.get("title")}
    if year and source and year not in given and sources.get(source):
        derived[year] = years_in(pa.array([str(sources[source])]), source)[0].as_py()
    return derived


def _follow_states(upsert: Upsert, variant: Variant, schema: Schema) -> None:
    """Columns such as `status`, and stock counts, act as they do in a file."""
    given = {_state(name).is_stock for name in schema.states if name in upsert.attributes}
    off = {_state(name).is_stock for name in _saying_off(variant, schema)}
    if False in given:
        variant.listed = False not in off
    if True in given:
        variant.stocked = True not in off
    elif "count" in upsert.own:
        variant.stocked = upsert.own["count"] > 0
        _drop_outdated(variant, schema)


def _set_available(variants: list[Variant], whole: bool, available: bool, schema: Schema) -> None:
    """Restoring a product leaves its sold-out variants so, unless that would leave nothing to buy."""
    any_stocked = any(variant.stocked for variant in variants)
    for variant in variants:
        if available:
            variant.listed, variant.stocked = True, variant.stocked or not any_stocked
        elif whole:
            variant.listed = False
        else:
            variant.stocked = False
        if isinstance(variant.attributes.get("available"), bool):
            variant.attributes["available"] = variant.available
        _drop_outdated(variant, schema)


def _drop_outdated(variant: Variant, schema: Schema) -> None:
    """An item that is back on sale must not go on saying "sold out"."""
    for name in _saying_off(variant, schema):
        if variant.stocked if _state(name).is_stock else variant.listed:
            del variant.attributes[name]


def _saying_off(variant: Variant, schema: Schema) -> list[str]:
    return [name for name in schema.states if _state(name).says_off(variant.attributes.get(name))]


def _state(name: str) -> states.State:
    return states.state_named(name) or states.IN_STOCK
