"""One product as Python objects, for the few that are looked up or edited."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from dmsg_catalog.items.records import Records
from dmsg_catalog.products.choice import only


@dataclass
class Variant:
    id: str | None  # None where it has only its product's
    title: str | None  # likewise
    available: bool
    stocked: bool
    attributes: dict[str, Any]


@dataclass
class Product:
    id: str
    title: str
    implied: bool  # the file had rows for its variants only
    variants: list[Variant]


def read_product(records: Records, row: int) -> Product:
    variants = [
        Variant(
            records.variant_ids[at].as_py(),
            records.variant_titles[at].as_py(),
            bool(records.available[at]),
            bool(records.stocked[at]),
            records.values(at),
        )
        for at in range(records.starts[row], records.starts[row + 1])
    ]
    return Product(
        records.ids[row].as_py(), records.titles[row].as_py(), bool(records.implied[row]), variants
    )


def shown(product: Product, attributes: dict[str, Any], fields: Collection[str] | None) -> dict[str, Any]:
    """For a reply. `attributes` are those of the variant that stands for the product."""
    has_variants = len(product.variants) > 1 or product.variants[0].id not in (None, product.id)
    variants = [
        {
            "id": variant.id or product.id,
            "title": variant.title or product.title,
            "available": variant.available,
            "attributes": only(variant.attributes, fields),
        }
        for variant in product.variants
    ]
    return {
        "id": product.id,
        "title": product.title,
        "available": any(variant.available for variant in product.variants),
        "attributes": only(attributes, fields),
        "variants": variants if has_variants else [],
    }
