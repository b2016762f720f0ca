"""The products that an edit touches, as they are after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dmsg.errors import CatalogError
from dmsg_catalog.build import check_latents
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.edits.applying import apply
from dmsg_catalog.edits.namesakes import name_by_stems, rows_starting_with, stems_and_keys
from dmsg_catalog.edits.upserts import Fields, Upsert, read_upserts
from dmsg_catalog.edits.values import read_values
from dmsg_catalog.items.table import Items
from dmsg_catalog.products.product import Product, Variant, as_items, read_product
from dmsg_catalog.reading.files.sheet import show
from dmsg_catalog.schema import names
from dmsg_catalog.schema.roles import Schema
from dmsg_catalog.space import Floats, Rows

NEW = -1  # the row of a product that the catalog does not have


@dataclass(frozen=True)
class Revision:
    items: Items | None  # the products that are new or changed, whole
    dropped: Rows  # the rows that they replace, and those of the products removed


@dataclass(eq=False)
class _Touched:
    product: Product
    row: int = NEW
    vector: Floats | None = None  # if the user supplied one
    vector_changed: bool = False


def revise(old: Catalog, given: list[Fields], removals: Sequence[str], latent_dim: int) -> Revision:
    if isinstance(removals, str) or not all(isinstance(item, str) for item in removals):
        raise CatalogError(f"give the ids to remove as a list of texts, not {show(removals)}")
    try:
        upserts = read_upserts(old, given)
        pa.array([upsert.id + upsert.own.get("group", "") for upsert in upserts])
        schema, kinds = read_values(old, upserts)
    except UnicodeEncodeError as error:
        raise CatalogError(f"{show(error.object)} holds half of a surrogate pair, not text") from error
    edit = _Edit(old, schema, latent_dim)
    edit.expect([upsert for upsert in upserts if "title" in upsert.own and not upsert.has_variants])
    for upsert in upserts:
        edit.upsert(upsert)
    upserted = {upsert.id for upsert in upserts}
    for item in dict.fromkeys(removals):
        edit.remove(item, upserted)
    return edit.revision(kinds)


class _Edit:
    def __init__(self, old: Catalog, schema: Schema, latent_dim: int) -> None:
        self.old, self.schema, self.latent_dim = old, schema, latent_dim
        self.by_id: dict[str, _Touched] = {}
        self.by_key: dict[str, _Touched] = {}
        self.keys: dict[str, str] = {}  # of the new items, by id

    def find(self, item: str) -> _Touched | None:
        if item not in self.by_id and (row := int(self.old.rows([item])[0])) >= 0:
            records, local = self.old.locate(row)
            vector = self.old.keys(np.array([row]))[0, : self.latent_dim] if records.supplied[local] else None
            touched = _Touched(read_product(records, local), row, vector)
            self.by_id |= dict.fromkeys(_ids(touched.product), touched)
        return self.by_id.get(item)

    def expect(self, upserts: list[Upsert]) -> None:
        """Look up the products that these may join by their titles, all in one pass."""
        rows = self.old.rows([upsert.id for upsert in upserts])
        new = [upsert for upsert, row in zip(upserts, rows, strict=True) if row < 0]
        if not (self.schema.groups_titles and new):
            return
        found = stems_and_keys([(upsert.own["title"], upsert.attributes) for upsert in new], self.schema)
        self.keys = {upsert.id: key for upsert, (_, key) in zip(new, found, strict=True)}
        rows = rows_starting_with(self.old, sorted({stem for stem, _ in found}))
        products = [read_product(*self.old.locate(row)) for row in rows]
        keys = stems_and_keys([(p.title, p.variants[0].attributes) for p in products], self.schema)
        for product, (_, key) in zip(products, keys, strict=True):
            if (product.implied or len(product.variants) == 1) and (touched := self.find(product.id)):
                self.by_key.setdefault(key, touched)

    def upsert(self, upsert: Upsert) -> None:
        group = upsert.own.get("group")
        if (touched := self.find(upsert.id)) is None:
            touched = self.by_id[upsert.id] = self._add(upsert)
        elif group is not None and self.find(group) is not touched:
            raise CatalogError(f"item {show(upsert.id)} is not in the group {show(group)}: remove it first")
        apply(upsert, touched.product, self.schema)
        if "vector" in upsert.own:
            if (vector := upsert.own["vector"]) is not None:
                check_latents(vector[None], self.latent_dim)
            touched.vector, touched.vector_changed = vector, True

    def _add(self, upsert: Upsert) -> _Touched:
        group, title = upsert.own.get("group"), upsert.own.get("title")
        if group and (family := self.find(group)):
            _add_variant(family, upsert.id, self.schema, inherits=True)
            return family
        if title is None:
            raise CatalogError(f"item {show(upsert.id)} needs a title")
        if group and "parent" in names.key(self.schema.roles.get("group", "")):
            raise CatalogError(f"item {show(upsert.id)}: no product has the id {show(group)}")
        if group:
            self.by_id[group] = _Touched(Product(group, title, True, [Variant(upsert.id)]))
            return self.by_id[group]
        key = self.keys.get(upsert.id)
        if key and (family := self.by_key.get(key)):
            _add_variant(family, upsert.id, self.schema, inherits=False)
            return family
        touched = _Touched(Product(upsert.id, title, False, [Variant()]))
        return self.by_key.setdefault(key, touched) if key else touched

    def remove(self, item: str, upserted: set[str]) -> None:
        """A variant's id removes that variant. A product's removes them all."""
        if (touched := self.find(item)) is None:
            return
        product = touched.product
        is_variant = any(variant.id == item for variant in product.variants)
        if item in upserted or (not is_variant and upserted & _ids(product)):
            raise CatalogError(f"item {show(item)} is both upserted and removed")
        product.variants = [variant for variant in product.variants if is_variant and variant.id != item]
        if product.id == item and product.variants:  # else a repeat of this removal would take the rest
            product.id = next((variant.id for variant in product.variants if variant.id), product.id)

    def revision(self, kinds: dict[str, str]) -> Revision:
        touched = [each for each in dict.fromkeys(self.by_id.values()) if self._is_changed(each)]
        dropped = np.array([each.row for each in touched if each.row != NEW], np.int64)
        if not (kept := [each for each in touched if each.product.variants]):
            return Revision(None, dropped)
        products = [each.product for each in kept]
        name_by_stems([p for p in products if p.implied and len(p.variants) > 1], self.schema)
        items = as_items(products, kinds, self.schema)
        latents = np.full((len(kept), self.latent_dim), np.nan, np.float32)
        for at, each in enumerate(kept):
            if each.vector is not None:
                latents[at] = each.vector
        return Revision(replace(items, latents=latents), dropped)

    def _is_changed(self, touched: _Touched) -> bool:
        if touched.row == NEW or touched.vector_changed:
            return True
        return touched.product != read_product(*self.old.locate(touched.row))


def _ids(product: Product) -> set[str]:
    return {product.id, *(variant.id for variant in product.variants if variant.id)}


def _add_variant(family: _Touched, item: str, schema: Schema, *, inherits: bool) -> None:
    """With `inherits`, it starts with the attributes that all the others share, but for their own."""
    product, first = family.product, family.product.variants[0]
    is_bare = len(product.variants) == 1 and first.id is None
    shared = {
        name: value
        for name, value in first.attributes.items()
        if all(variant.attributes.get(name) == value for variant in product.variants)
    }
    variant = Variant(item)
    if inherits:
        variant.listed = any(other.listed for other in product.variants)
        own = (*schema.options, *schema.states, schema.roles.get("sku"))
        variant.attributes = {name: shared[name] for name in shared if name not in own}
    if is_bare and inherits and family.row == NEW:  # it stood in until the variants came
        product.variants = []
    elif is_bare and schema.shows_variant_ids:
        first.id, product.implied = product.id, True
    product.variants.append(variant)
