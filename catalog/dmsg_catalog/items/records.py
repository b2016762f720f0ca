"""Products and their variants as Arrow columns, with hashes that find an id or an unchanged item."""

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from xxhash import xxh3_64_intdigest, xxh3_128

from dmsg.errors import CatalogError
from dmsg_catalog.items.arrow import to_arrow, to_numpy
from dmsg_catalog.items.attributes import Condition, pack
from dmsg_catalog.items.column import EVERY, Column, Selection
from dmsg_catalog.items.hashing import (
    CHUNK,
    ODD,
    Hashes,
    hash_column,
    hash_runs,
    hash_texts,
    hash_values,
    mixed,
)
from dmsg_catalog.items.table import Items, Variants, lone_variants, owners_of, spread
from dmsg_catalog.schema.finding import inferred_schema
from dmsg_catalog.schema.roles import Schema
from dmsg_catalog.space import AnyRows, Mask, Rows

__all__ = ["CHUNK", "Hashes", "Record", "Records", "hash_texts", "make_records", "read_records"]

Record = tuple[str, str, dict[str, Any]]  # id, title, attributes
FORMAT = b"2"
ATTRIBUTE = "@"  # starts an attribute's column name, so that it cannot clash with ours
MAP_ABOVE = 4 << 20  # bytes; a smaller file is read whole
REMEMBERED = 4_096  # variants whose attributes are kept ready for replies
SPARSE = 16  # where no more than one in so many is left, those are listed and the rest passed over
NO_VARIANT = -1  # where an id names a whole product


class Records:
    """Columns of three lengths: by product, by variant, and by id. A large file's are memory-mapped."""

    def __init__(self, columns: dict[str, pa.Array], schema: Schema) -> None:
        self.stored, self.schema = columns, schema
        self.ids, self.titles, self.texts = columns["id"], columns["title"], columns["text"]
        self.text_hashes: Hashes = to_numpy(columns["text_hash"])
        self.key_hashes: Hashes = to_numpy(columns["key_hash"])  # of all that an item's key depends on
        self.supplied = to_numpy(columns["supplied"])  # 1 where the user gave the latent
        self.implied: Mask = to_numpy(columns["implied"]).view(np.bool_)  # these six are those of Variants
        self.starts: Rows = to_numpy(columns["starts"])
        self.variant_ids, self.variant_titles = columns["variant_id"], columns["variant_title"]
        self.listed: Mask = to_numpy(columns["listed"]).view(np.bool_)
        self.stocked: Mask = to_numpy(columns["stocked"]).view(np.bool_)
        self.available = self.listed & self.stocked
        self.has_variants = len(self.available) > len(self)
        self._sorted_hashes: Hashes = to_numpy(columns["sorted_id_hash"])
        self._sorted_rows: Rows = to_numpy(columns["sorted_row"])
        self._sorted_variants: Rows = to_numpy(columns["sorted_variant"])
        self.attributes: dict[str, pa.Array] = {  # by variant
            name.removeprefix(ATTRIBUTE): column for name, column in columns.items() if name[0] == ATTRIBUTE
        }
        self.columns = {
            name: Column(array, schema.role_of(name), self.starts, self.available)
            for name, array in self.attributes.items()
        }
        self._json = lru_cache(REMEMBERED)(partial(_attributes_json, self.attributes))

    def __len__(self) -> int:
        return len(self.text_hashes)

    def find(self, id_hashes: Hashes) -> tuple[Rows, Rows]:
        """The row of each id, or -1; and the variant that it names, or NO_VARIANT."""
        if not len(self):
            return np.full(len(id_hashes), -1), np.full(len(id_hashes), NO_VARIANT)
        at = np.minimum(np.searchsorted(self._sorted_hashes, id_hashes), len(self._sorted_hashes) - 1)
        found = self._sorted_hashes[at] == id_hashes
        return np.where(found, self._sorted_rows[at], -1), np.where(
            found, self._sorted_variants[at], NO_VARIANT
        )

    def values(self, variant: int) -> dict[str, Any]:
        """A variant's attributes, in a dict that is the caller's own."""
        values: dict[str, Any] = orjson.loads(self._json(int(variant)))
        return values

    def offered(self, conditions: frozenset[Condition], variants: Selection = EVERY) -> Mask:
        """Which variants are for sale and meet every condition."""
        met = self.available[variants].copy()
        for condition in conditions:
            if (column := self.columns.get(condition.name)) is None:
                met &= condition.negated
            else:
                met &= column.meets(condition, variants) ^ condition.negated
        return met

    def offering(self, conditions: frozenset[Condition], rows: Selection = EVERY) -> Mask:
        """Which products have such a variant."""
        if not self.has_variants:
            return self.offered(conditions, rows)
        met, by_variant, settled = self.for_sale[rows].copy(), set(), True
        for condition in conditions:
            if (column := self.columns.get(condition.name)) is None:
                met &= condition.negated
            elif (alike := column.met_by_products(condition, rows)) is not None:
                met &= alike ^ condition.negated
            else:
                by_variant.add(condition)
                if (offered := column.offered_by_products(condition, rows)) is None:
                    settled = False
                else:
                    met &= offered
        if settled and len(by_variant) <= 1:  # two might be met by different variants
            return met
        if isinstance(rows, slice) and np.count_nonzero(met) * SPARSE > len(met):
            return met & self._having(self.offered(frozenset(by_variant)))
        left = np.flatnonzero(met)
        positions, variants = spread(self.starts, left if isinstance(rows, slice) else rows[left])
        met[left] = False
        met[left[positions[self.offered(frozenset(by_variant), variants)]]] = True
        return met

    @cached_property
    def for_sale(self) -> Mask:
        return self._having(self.available) if self.has_variants else self.available

    def _having(self, variants: Mask) -> Mask:
        """Which products have any of these variants."""
        products = np.zeros(len(self), np.bool_)
        products[self._owners.take(variants.nonzero()[0])] = True
        return products

    @cached_property
    def _owners(self) -> AnyRows:
        return owners_of(self.starts).astype(np.int32)

    def content_hashes(self) -> Hashes:
        """For each product, a hash of all that is stored about it."""
        named = {"id": self.variant_ids, "title": self.variant_titles}
        named |= {ATTRIBUTE + name: column for name, column in self.attributes.items()}
        variants = self.listed.astype(np.uint64) * np.uint64(2) + self.stocked
        for salt, column in zip(hash_texts(named), named.values(), strict=True):
            variants += mixed(hash_values(column) * (salt | np.uint64(1)))
        return mixed(self.key_hashes + hash_column(self.titles) * ODD) + hash_runs(variants, self.starts)

    def digest(self) -> bytes:
        """The same for the same items in the same order, however their columns were laid out in memory."""
        digest = xxh3_128(self.content_hashes().data)
        digest.update(self.implied.data)
        digest.update(self.schema.to_json())
        digest.update(repr([(name, column.kind) for name, column in self.columns.items()]).encode())
        return digest.digest()

    def write(self, path: Path) -> None:
        """One row, with each column as a list: Arrow has no file for columns of several lengths."""
        lists = [
            pa.LargeListArray.from_arrays(to_arrow(np.array([0, len(column)])), column)
            for column in self.stored.values()
        ]
        metadata = {b"format": FORMAT, b"schema": self.schema.to_json()}
        batch = pa.RecordBatch.from_arrays(lists, list(self.stored), metadata=metadata)
        with path.open("wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
            writer.write_batch(batch)


def _attributes_json(attributes: Mapping[str, pa.Array], variant: int) -> bytes:
    values = {name: column[variant].as_py() for name, column in attributes.items()}
    return orjson.dumps({name: value for name, value in values.items() if value is not None})


def read_records(path: Path) -> Records:
    with pa.memory_map(str(path)) if path.stat().st_size > MAP_ABOVE else pa.OSFile(str(path)) as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    metadata, columns = batch.schema.metadata, dict(zip(batch.schema.names, batch.columns, strict=True))
    if not metadata:
        return _from_format_1(columns)
    if metadata[b"format"] != FORMAT:
        raise CatalogError("these records were written by a later release of DMSG: upgrade it")
    unwrapped = {name: column.values for name, column in columns.items()}
    return Records(unwrapped, Schema.from_json(metadata[b"schema"]))


def _from_format_1(columns: dict[str, pa.Array]) -> Records:
    """It had a row for each item, and neither variants nor a schema."""
    count = len(columns["id"])
    attributes = {name[1:]: column for name, column in columns.items() if name[0] == ATTRIBUTE}
    columns |= _variant_columns(lone_variants(pa.table({}), count))
    columns["sorted_variant"] = to_arrow(np.full(count, NO_VARIANT, np.int32))
    return Records(columns, inferred_schema(attributes))


def make_records(items: Items) -> Records:
    columns = {
        name: items.table[name].cast(pa.large_string()).combine_chunks() for name in ("id", "title", "text")
    }
    id_hashes, text_hashes = hash_column(columns["id"]), hash_column(columns["text"])
    key_hashes = id_hashes * ODD + text_hashes
    supplied = np.zeros(len(items), np.uint8)
    if items.latents is not None:
        supplied[:] = ~np.isnan(items.latents).all(axis=1)
        given = (items.latents[row].tobytes() for row in np.flatnonzero(supplied))
        key_hashes[supplied > 0] ^= np.fromiter(map(xxh3_64_intdigest, given), np.uint64)
    numbers = {"text_hash": text_hashes, "key_hash": key_hashes, "supplied": supplied}
    columns |= {name: to_arrow(values) for name, values in numbers.items()}
    variants = items.variants or lone_variants(items.attributes, len(items))
    return assemble(columns, variants, items.schema, id_hashes)


def assemble(
    products: dict[str, pa.Array], variants: Variants, schema: Schema | None, id_hashes: Hashes
) -> Records:
    attributes = {name: pack(variants.attributes[name]) for name in variants.attributes.column_names}
    columns = products | _variant_columns(variants) | _id_columns(products["id"], id_hashes, variants)
    columns |= {ATTRIBUTE + name: column for name, column in attributes.items()}
    return Records(columns, schema or inferred_schema(attributes))


def _variant_columns(variants: Variants) -> dict[str, pa.Array]:
    return {
        "starts": to_arrow(variants.starts),
        "implied": to_arrow(variants.implied.view(np.uint8)),
        "listed": to_arrow(variants.listed.view(np.uint8)),
        "stocked": to_arrow(variants.stocked.view(np.uint8)),
        "variant_id": variants.ids,
        "variant_title": variants.titles,
    }


def _id_columns(ids: pa.Array, id_hashes: Hashes, variants: Variants) -> dict[str, pa.Array]:
    """Every id, in the order of its hash. An id that a product shares with its variant names the variant."""
    named = np.flatnonzero(to_numpy(variants.ids.is_valid()))
    variant_hashes, owners = hash_column(variants.ids.drop_null()), variants.owners[named]
    own = np.ones(len(ids), np.bool_)
    own[owners[variant_hashes == id_hashes[owners]]] = False
    products = np.flatnonzero(own)
    hashes = np.concatenate([id_hashes[products], variant_hashes])
    rows = np.concatenate([products, owners])
    places = np.concatenate([np.full(len(products), NO_VARIANT), named]).astype(np.int32)
    order = np.argsort(hashes, kind="stable")
    if len(twice := order[np.flatnonzero(np.diff(hashes[order]) == 0)]):
        row, variant = rows[twice[0]], places[twice[0]]
        item = ids[row] if variant == NO_VARIANT else variants.ids[variant]
        raise CatalogError(f"the id {item.as_py()!r} is given to two items")
    by_id = {"sorted_id_hash": hashes, "sorted_row": rows, "sorted_variant": places}
    return {name: to_arrow(values[order]) for name, values in by_id.items()}
