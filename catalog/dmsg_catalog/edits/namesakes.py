"""The products that new items belong to by their titles, as they would in a file."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.products.product import Product
from dmsg_catalog.reading.files.sheet import flags, matches
from dmsg_catalog.reading.shops.grouping import title_keys, title_stems
from dmsg_catalog.reading.shops.titles import escaped
from dmsg_catalog.schema.roles import Schema
from dmsg_catalog.space import Rows

STEMS_A_PATTERN = 500  # a longer pattern outgrows the memory that RE2 allows itself
Described = tuple[str, dict[str, Any]]  # a title and attributes


def stems_and_keys(items: Sequence[Described], schema: Schema) -> list[tuple[str, str]]:
    """Each item's title without its suffix, and a key that the variants of one product share."""

    def cells(name: str) -> pa.Array:
        values = (attributes.get(name) for _, attributes in items)
        texts = [", ".join(v) if isinstance(v, list) else v and str(v) for v in values]
        return pa.array([text or None for text in texts], pa.large_string())

    table = {name: cells(name) for name in {*schema.roles.values(), *schema.options}}
    stems = title_stems(pa.array([title for title, _ in items], pa.large_string()), table, schema)
    return list(zip(stems.to_pylist(), title_keys(stems, table, schema).to_pylist(), strict=True))


def name_by_stems(products: Sequence[Product], schema: Schema) -> None:
    """Give a product that has no row of its own the title that its variants share."""
    variants = [(v.title or product.title, v.attributes) for product in products for v in product.variants]
    stems = (stem for stem, _ in stems_and_keys(variants, schema))
    for product in products:
        own = list(islice(stems, len(product.variants)))
        if len({stem.lower() for stem in own}) == 1:
            for variant in product.variants:
                title = variant.title or product.title
                variant.title = None if title == own[0] else title
            product.title = own[0]


def rows_starting_with(old: Catalog, stems: Sequence[str]) -> Rows:
    """The live products whose titles are one of these, with or without a suffix."""
    found = np.zeros(old.row_count, np.bool_)
    for at in range(0, len(stems), STEMS_A_PATTERN):
        some = "|".join(map(escaped, stems[at : at + STEMS_A_PATTERN]))
        pattern = rf"(?i)^({some})( ?[^\pL\pN ]|( \S+){{0,2}}$)"
        found |= np.concatenate([flags(matches(segment.records.titles, pattern)) for segment in old.segments])
    found[old.removed] = False
    return np.flatnonzero(found)
