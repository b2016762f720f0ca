"""Write a shop's own slates, from its orders or its event log, with or without the catalog that it serves."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dmsg.errors import DataError
from dmsg.training.data.directory import ITEMS, SourceSlate, write_columns, write_dataset, write_slates
from dmsg_catalog.items.table import Items
from dmsg_catalog.reading import Columns, read_items

Tell = Callable[[str], None]

OPTION_SEPARATOR = " - "  # an order names a variant "Trail shoe - Blue / 41"


@dataclass(frozen=True)
class CatalogFile:
    path: Path
    columns: Columns


@dataclass(frozen=True)
class OwnSlates:
    slates: Iterable[SourceSlate]
    titles: Mapping[str, str]  # by id
    prices: Mapping[str, str]


def write_own(own: OwnSlates, catalog: CatalogFile | None, tell: Tell, directory: Path) -> dict[str, int]:
    """A slate's ids that stand for no item are left out."""
    if catalog is None:
        header = ("id", "title", "price") if own.prices else ("id", "title")
        rows = ((item, title, own.prices.get(item))[: len(header)] for item, title in own.titles.items())
        return write_dataset(
            directory, header, rows, _renamed(own.slates, {item: item for item in own.titles})
        )

    items, _ = read_items(catalog.path, catalog.columns)
    products = _match(items, own.titles)
    if len(unmatched := [item for item in own.titles if item not in products]) == len(own.titles):
        raise DataError(
            f"no item, such as {unmatched[0]!r:.60}, has an id, SKU or title in {catalog.path.name}"
        )
    if unmatched:
        tell(f"Left out {len(unmatched):,} items that are not in the catalog, such as {unmatched[0]!r:.60}.")
    # The same bytes, read the same way, give training the very ids and texts that the service has.
    shutil.copyfile(catalog.path, directory / ITEMS)
    write_columns(directory, catalog.columns)
    return {"items": len(items), **write_slates(directory, _renamed(own.slates, products))}


def _match(items: Items, titles: Mapping[str, str]) -> dict[str, str]:
    """The product that each id stands for: by id or SKU, or else by a title that only one product has."""
    ids = items.table["id"].to_pylist()
    products = {item: ids[row] for item, row in items.rows_by_id().items()}
    shared = _shared_skus(items)
    by_title: dict[str, str | None] = {}
    for product, title in zip(ids, map(str.casefold, items.table["title"].to_pylist()), strict=True):
        by_title[title] = None if title in by_title else product
    for item, title in titles.items():
        name = title.casefold()
        while name and name not in by_title:
            name = name.rpartition(OPTION_SEPARATOR)[0]
        if (named := by_title.get(name)) and (item not in products or item in shared):
            products[item] = named
    return products


def _shared_skus(items: Items) -> set[str]:
    """Those that several products have, as a copied product and its original often do."""
    column = items.schema and items.schema.roles.get("sku")
    if not column or items.variants is None:
        return set()
    skus = map(str, items.variants.attributes[column].to_pylist())
    owners = Counter(sku for sku, _ in set(zip(skus, items.variants.owners.tolist(), strict=True)))
    return {sku for sku, count in owners.items() if count > 1}


def _renamed(slates: Iterable[SourceSlate], names: Mapping[str, str]) -> Iterable[SourceSlate]:
    for slate in slates:
        yield replace(slate, ids=list(dict.fromkeys(names[item] for item in slate.ids if item in names)))
