"""One product as Python objects, for the few that are looked up or edited."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from dmsg_catalog.items.attributes import TYPES
from dmsg_catalog.items.records import Records
from dmsg_catalog.items.table import Items, Variants
from dmsg_catalog.products.choice import only
from dmsg_catalog.products.text import product_texts
from dmsg_catalog.schema.roles import Schema


@dataclass
class Variant:
    id: str | None = None  # None where it has only its product's
    title: str | None = None  # likewise
    listed: bool = True
    stocked: bool = True
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def available(self) -> bool:
        return self.listed and self.stocked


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
            bool(records.listed[at]),
            bool(records.stocked[at]),
            records.values(at),
        )
        for at in range(records.starts[row], records.starts[row + 1])
    ]
    return Product(
        records.ids[row].as_py(), records.titles[row].as_py(), bool(records.implied[row]), variants
    )


def as_items(products: Sequence[Product], kinds: Mapping[str, str], schema: Schema) -> Items:
    """With a column for each of `kinds`."""
    every = [variant for product in products for variant in product.variants]

    def column(name: str, kind: str) -> pa.Array:
        values = (variant.attributes.get(name) for variant in every)
        return pa.array([float(v) if kind == "number" and v is not None else v for v in values], TYPES[kind])

    variants = Variants(
        starts=np.cumsum([0, *(len(product.variants) for product in products)]),
        ids=pa.array([variant.id for variant in every], pa.large_string()),
        titles=pa.array([variant.title for variant in every], pa.large_string()),
        listed=np.array([variant.listed for variant in every]),
        stocked=np.array([variant.stocked for variant in every]),
        attributes=pa.table({name: column(name, kind) for name, kind in kinds.items()}),
        implied=np.array([product.implied for product in products]),
    )
    titles = pa.array([product.title for product in products])
    texts = product_texts(titles, variants, schema)
    table = pa.table({"id": [product.id for product in products], "title": titles, "text": texts})
    firsts = variants.attributes.take(variants.starts[:-1]) if kinds else table.select([])
    return Items(table, firsts, None, schema, variants)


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
