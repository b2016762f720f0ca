"""Products' words: the text that the model embeds, and the texts that a search by words indexes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.items.arrow import to_arrow, to_numpy, to_strings
from dmsg_catalog.items.records import Records
from dmsg_catalog.items.table import owners_of
from dmsg_catalog.space import Rows


def role_texts(records: Records, role: str) -> pa.Array:
    """For each product, the distinct values of a role among its variants, one to a line. Null for none.

    Beside the attributes' roles there are "title", "options" and "ids", which takes in the SKUs.
    """
    own = {"title": [records.titles], "ids": [records.ids]}.get(role, [])
    values = [(np.arange(len(records)), column) for column in own]
    values += [members(column, owners_of(records.starts)) for column in _variant_columns(records, role)]
    return distinct_by_owner(values, len(records), "\n")


def _variant_columns(records: Records, role: str) -> list[pa.Array]:
    schema = records.schema
    names = schema.options if role == "options" else [schema.roles.get("sku" if role == "ids" else role)]
    columns = [records.attributes[name] for name in names if name in records.attributes]
    return columns + {"title": [records.variant_titles], "ids": [records.variant_ids]}.get(role, [])


def members(column: pa.Array, owners: Rows) -> tuple[Rows, pa.Array]:
    """Each text in a column, and the owner of its row."""
    if pa.types.is_nested(column.type):
        owners, column = owners[to_numpy(pc.list_parent_indices(column))], column.flatten()
    return owners[to_numpy(column.is_valid())], column.drop_null().cast(pa.large_string())


def distinct_by_owner(
    values: Sequence[tuple[Rows, pa.Array]], count: int, glue: str, most: int | None = None
) -> pa.Array:
    """For each of `count` owners, its first `most` distinct texts, joined. Null for one with none."""
    values = [(owners, texts) for owners, texts in values if len(texts)]
    if not values:
        return pa.nulls(count, pa.large_string())
    if len(values) == 1 and np.array_equal(values[0][0], np.arange(count)):
        return values[0][1]
    owners = np.concatenate([owners for owners, _ in values])
    texts = pa.concat_arrays([texts for _, texts in values])
    _, firsts = np.unique(owners << 32 | to_numpy(texts.dictionary_encode().indices), return_index=True)
    kept = firsts[np.lexsort((firsts, owners[firsts]))]
    if most is not None:
        kept = kept[np.arange(len(kept)) - np.searchsorted(owners[kept], owners[kept]) < most]
    starts = np.searchsorted(owners[kept], np.arange(count + 1))
    empty = to_arrow((np.diff(starts) == 0).view(np.uint8)).cast(pa.bool_())
    lists = pa.LargeListArray.from_arrays(to_arrow(starts), texts.take(to_arrow(kept)), mask=empty)
    return pc.binary_join(lists, to_strings([glue])[0])


def as_lines(column: pa.Array) -> pa.Array:
    """Any attribute as text, with a list's members one to a line."""
    return distinct_by_owner([members(column, np.arange(len(column)))], len(column), "\n")


def side_by_side(columns: Sequence[pa.Array], glue: str) -> pa.Array:
    """Each row's texts joined, passing over nulls. The first column has none."""
    return pc.binary_join_element_wise(*columns, to_strings([glue])[0], null_handling="skip")
