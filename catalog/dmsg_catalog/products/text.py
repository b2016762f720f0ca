"""The text that the model embeds for a product. Builds, edits and training all take it from here."""

import pyarrow as pa

from dmsg_catalog.items.table import Variants
from dmsg_catalog.items.texts import distinct_by_owner, members, side_by_side
from dmsg_catalog.schema.roles import Schema

MOST_VALUES = 12  # of one attribute: embedding takes longer with each word


def product_texts(titles: pa.Array, variants: Variants, schema: Schema) -> pa.Array:
    """Such as "Harbour Rain by The Lanterns. Folk. calm, rain"."""
    owners = variants.owners

    def values(name: str | None, most: int | None) -> list[pa.Array]:
        if name not in variants.attributes.column_names:
            return []
        column = variants.attributes[name].combine_chunks()
        return [distinct_by_owner([members(column, owners)], len(titles), ", ", most)]

    credited = side_by_side(
        [titles.cast(pa.large_string()), *values(schema.roles.get("artist"), None)], " by "
    )
    return side_by_side(
        [credited, *(text for name in schema.embedded for text in values(name, MOST_VALUES))], ". "
    )
