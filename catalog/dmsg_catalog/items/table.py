"""A catalog's products as columns: what a file is read into, and what a version is built from."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmsg_catalog.schema.roles import Schema
from dmsg_catalog.space import Floats, Mask, Rows

MAX_ITEMS = 10_000_000
MAX_COLUMNS = 2_000
MAX_ID = 1_000  # characters


@dataclass(frozen=True)
class Variants:
    """The things that can be bought, product by product. A product with no options has one."""

    starts: Rows  # (products + 1,): product p has the variants from starts[p] to starts[p + 1]
    ids: pa.Array  # null where the variant has no id but its product's
    titles: pa.Array  # likewise
    listed: Mask  # not hidden, and no draft
    stocked: Mask
    attributes: pa.Table  # all of them, including those that a product's variants share
    implied: Mask  # (products,): the file has no row for the product itself, so replies name a variant

    @property
    def available(self) -> Mask:
        return self.listed & self.stocked

    @property
    def owners(self) -> Rows:
        return owners_of(self.starts)


@dataclass(frozen=True)
class Items:
    table: pa.Table  # a row for each product: id (unique), title and text (what is embedded), all string
    attributes: pa.Table  # of its first variant; string, float64, int64, bool or list<string>; null is absent
    latents: Floats | None = None  # supplied vectors (n, d), with a row of NaN where an item has none
    schema: Schema | None = None  # None: the roles are inferred from the attributes
    variants: Variants | None = None  # None: each product is one variant, for sale

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def rows_by_id(self) -> dict[str, int]:
        """The product that each SKU, variant id and product id stands for. Of two, the later kind wins."""
        variants = self.variants or lone_variants(self.attributes, len(self))
        sku = self.schema and self.schema.roles.get("sku")
        owners = variants.owners.tolist()
        rows: dict[str | None, int] = {}
        if sku and not pa.types.is_nested(variants.attributes[sku].type):
            rows.update(zip(variants.attributes[sku].cast(pa.string()).to_pylist(), owners, strict=True))
        rows.update(zip(variants.ids.to_pylist(), owners, strict=True))
        rows.update(zip(self.table["id"].to_pylist(), range(len(self)), strict=True))
        return {item: row for item, row in rows.items() if item is not None}


def lone_variants(attributes: pa.Table, count: int) -> Variants:
    """One variant for each product, all for sale."""
    nothing, yes = pa.nulls(count, pa.large_string()), np.ones(count, np.bool_)
    return Variants(np.arange(count + 1), nothing, nothing, yes, yes, attributes, ~yes)


def owners_of(starts: Rows) -> Rows:
    """For runs that begin at `starts`, the run of each element."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def spread(starts: Rows, runs: Rows) -> tuple[Rows, Rows]:
    """The elements of some runs: for each, its run's position in `runs`, and its own index."""
    firsts = starts[runs]
    sizes = starts[runs + 1] - firsts
    positions = np.arange(len(runs)).repeat(sizes)
    return positions, np.arange(len(positions)) + (firsts - sizes.cumsum() + sizes)[positions]
