"""A catalog's items as columns: what a file is read into, and what a version is built from."""

from dataclasses import dataclass

import pyarrow as pa

from dmsg_catalog.space import Floats

MAX_ITEMS = 10_000_000


@dataclass(frozen=True)
class Items:
    table: pa.Table  # id (unique), title and text (what is embedded), all string
    attributes: pa.Table  # the same rows; string, float64, int64, bool or list<string>; null is absent
    latents: Floats | None = None  # supplied vectors (n, d), with a row of NaN where an item has none

    def __len__(self) -> int:
        return int(self.table.num_rows)
