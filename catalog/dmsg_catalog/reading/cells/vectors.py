"""Vectors that the user supplies, as lists or as text."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.reading.cells.text import trimmed
from dmsg_catalog.reading.files.sheet import first_true, matches, show
from dmsg_catalog.space import Floats

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def read_vectors(name: str, column: pa.Array, place: Callable[[int], str]) -> Floats | None:
    """(rows, d), with NaN where a row has none. `place` names a row."""

    def refuse(row: int, cause: str) -> CatalogError:
        return CatalogError(f"{place(row)}: {show(name)} {cause}; correct it, or use the drop-column option")

    if not pa.types.is_nested(column.type):
        text = trimmed(pc.utf8_trim(column, "[]() \r\n"))
        valid = pc.match_substring_regex(text, rf"^{_NUMBER}([,;\s]+{_NUMBER})*$")
        if (row := first_true(pc.invert(valid))) is not None:
            raise refuse(row, f"holds {show(column[row])}, which is not a list of finite numbers")
        if matches(text, "[,;]").true_count:
            text = pc.replace_substring(pc.replace_substring(text, ",", " "), ";", " ")
        column = pc.ascii_split_whitespace(text)
    sizes = pc.list_value_length(column).fill_null(0).to_numpy()
    rows = np.flatnonzero(sizes)
    if not len(rows):
        return None
    width = int(sizes[rows[0]])
    if len(odd := rows[sizes[rows] != width]):
        raise refuse(int(odd[0]), f"has {sizes[odd[0]]} numbers, but {place(int(rows[0]))} has {width}")
    given = pc.list_flatten(column).cast(pa.float32()).to_numpy(zero_copy_only=False).reshape(-1, width)
    if len(odd := rows[~(np.isfinite(given).all(1) & given.any(1))]):
        raise refuse(int(odd[0]), "must be finite and not all zero")
    vectors = np.full((len(sizes), width), np.nan, np.float32)
    vectors[rows] = given
    return vectors
