"""Records made of other records' rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dmsg_catalog.items.arrow import to_arrow
from dmsg_catalog.items.attributes import TYPES
from dmsg_catalog.items.hashing import hash_column
from dmsg_catalog.items.records import Records, assemble
from dmsg_catalog.items.table import Variants, spread
from dmsg_catalog.space import Rows


def join_records(parts: Sequence[tuple[Records, Rows]]) -> Records:
    """The given rows of each part, in order. The last part's schema and kinds of attribute hold for all."""
    held = [(records, spread(records.starts, rows)[1]) for records, rows in parts]
    last = parts[-1][0]

    def values(name: str, records: Records, variants: Rows) -> pa.Array:
        column = records.attributes.get(name)
        found = pa.nulls(len(variants)) if column is None else column.take(to_arrow(variants))
        return found.cast(TYPES[last.columns[name].kind], safe=False)

    def taken(name: str, places: Sequence[tuple[Records, Rows]]) -> pa.Array:
        return pa.concat_arrays([records.stored[name].take(to_arrow(at)) for records, at in places])

    products = {
        name: taken(name, parts) for name in ("id", "title", "text", "text_hash", "key_hash", "supplied")
    }
    sizes = np.concatenate([np.diff(records.starts)[rows] for records, rows in parts])
    variants = Variants(
        starts=np.concatenate([[0], np.cumsum(sizes)]),
        ids=taken("variant_id", held),
        titles=taken("variant_title", held),
        listed=np.concatenate([records.listed[at] for records, at in held]),
        stocked=np.concatenate([records.stocked[at] for records, at in held]),
        attributes=pa.table(
            {name: pa.chunked_array(values(name, *part) for part in held) for name in last.columns}
        ),
        implied=np.concatenate([records.implied[rows] for records, rows in parts]),
    )
    return assemble(products, variants, last.schema, hash_column(products["id"]))
