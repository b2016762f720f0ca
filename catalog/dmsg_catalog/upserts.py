"""From upserts, which give only the fields that change, to whole items."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from dmsg.errors import CatalogError
from dmsg_catalog.build import check_latents
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.items.attributes import TYPES, convert, kind_of
from dmsg_catalog.items.table import Items
from dmsg_catalog.reading import Columns, items_from_records
from dmsg_catalog.schema.names import VECTORS, named_for, ranked

Fields = dict[str, Any]


def by_id(old: Catalog, upserts: list[Fields]) -> dict[str, Fields]:
    """The fields given for each id, under the names that the catalog has for them."""
    changes: dict[str, Fields] = {}
    for number, upsert in enumerate(upserts, 1):
        fields = {}
        for name, value in _flat(upsert):
            core = name.lower() in ("id", "title") and (name.islower() or name not in old.kinds)
            fields[name.lower() if core else old.attribute(name) or name] = value
        item = fields.pop("id", None)
        if type(item) not in (str, int) or not str(item).strip():
            raise CatalogError(f"upsert {number} needs an id")
        changes.setdefault(str(item).strip(), {}).update(fields)
    return changes


def whole_items(old: Catalog, changes: dict[str, Fields], latent_dim: int) -> Items:
    """The changed items, with a column for every attribute that the catalog has or gains."""
    rows = old.rows(list(changes))
    before = [old.records([row])[0] if row >= 0 else ("", "", {}) for row in rows]
    names = dict.fromkeys(chain(old.kinds, *changes.values()))
    artists, vectors = set(chain(*[named_for("artist", names)])), set(chain(*ranked(names, VECTORS)))
    records = [
        {"title": title, **{name: known[name] for name in known if name in artists}, **fields, "id": item}
        for (item, fields), (_, title, known) in zip(changes.items(), before, strict=True)
    ]
    read = _read(old, records)
    check_latents(read.latents, latent_dim)

    titles, texts = read.table["title"].to_pylist(), read.table["text"].to_pylist()
    latents = np.full((len(rows), latent_dim), np.nan, np.float32) if read.latents is None else read.latents
    for at, fields in enumerate(changes.values()):
        if rows[at] >= 0:
            stored, local = old.locate(rows[at])
            if not fields.keys() & {"title", *artists}:
                titles[at], texts[at] = before[at][1], stored.texts[local].as_py()
            if stored.supplied[local] and not fields.keys() & vectors:
                latents[at] = old.keys(rows[at : at + 1])[0, :latent_dim]

    added = [name for name in read.attributes.column_names if name not in old.kinds]
    kinds = old.kinds | {name: kind_of(read.attributes[name]) for name in added}
    columns = {
        name: _column(name, kind, [known.get(name) for _, _, known in before], changes, read.attributes)
        for name, kind in kinds.items()
    }
    return Items(pa.table({"id": list(changes), "title": titles, "text": texts}), pa.table(columns), latents)


def _flat(fields: Fields, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested objects become dotted names, as in a JSON file."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, "" if prefix + name == "attributes" else f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _read(old: Catalog, records: list[Fields]) -> Items:
    """The records as a file's would be read: tidied, with the text to embed, and with nothing internal."""
    for record in records:
        if not isinstance(record["title"], str | int | float) or not str(record["title"]).strip():
            raise CatalogError(f"item {record['id']!r} needs a title")
    given = {name for record in records for name, value in record.items() if value not in (None, [])}
    items, report = items_from_records(records, Columns("id", "title", tuple(given & old.kinds.keys())))
    for name, reason in report.left_out.items():
        raise CatalogError(f"the field {name!r} would not be published ({reason}): leave it out")
    for skipped in report.skipped:
        raise CatalogError(
            f"upsert of {records[skipped.rows[0] - 1]['id']!r} refused: a row {skipped.reason}"
        )
    return items


def _column(name: str, kind: str, values: list[Any], changes: dict[str, Fields], read: pa.Table) -> pa.Array:
    """An attribute's old values, with the given ones in their place. A fraction widens integers."""
    tidied = read[name].to_pylist() if name in read.column_names else [None] * len(values)
    for at, (item, fields) in enumerate(changes.items()):
        if name in fields and name != "title":
            try:
                values[at] = _typed(kind, fields[name], tidied[at])
            except ValueError as error:
                raise CatalogError(f"item {item!r}: {name} {error}") from None
    if kind == "number" or any(isinstance(value, float) for value in values):
        return pa.array([None if value is None else float(value) for value in values], TYPES["number"])
    return pa.array(values, TYPES[kind])


def _typed(kind: str, given: Any, tidied: Any) -> Any:
    """A value for a column of this kind. Seeing only the changes, the reader may take "1.10" for 1.1."""
    if given in (None, "", []):
        return None
    text = kind in ("string", "list")
    value = given if tidied is None or (text and not isinstance(tidied, str | list)) else tidied
    if kind == "list":
        return [convert(kind, member) for member in (value if isinstance(value, list) else [value])]
    return convert(kind, given if isinstance(value, list) else value)
