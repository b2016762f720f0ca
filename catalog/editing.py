"""Upserts and removals, as a small segment of changed items over an untouched base."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64

from catalog.attributes import TYPES, convert, kind_of
from catalog.build import check_latents, key_chunks, version_id
from catalog.catalog import Catalog
from catalog.errors import CatalogError
from catalog.items import MAX_ITEMS, Items
from catalog.ledger import VersionInfo
from catalog.reading import Columns, items_from_records
from catalog.reading.names import ARTISTS, VECTORS, ranked
from catalog.records import CHUNK, Records, join_records, make_records
from catalog.space import Floats, ItemSpace, Rows

MAX_EDITED = 10_000  # items; every request scans them, so past this they are folded into a new base
Fields = dict[str, Any]


@dataclass(frozen=True)
class Edit:
    version: str
    records: Records
    keys: Iterator[Floats]
    removed: Rows | None  # rows of the base; None when `records` is a whole new base


def plan_edit(
    old: Catalog, info: VersionInfo, upserts: list[Fields], removals: Sequence[str], space: ItemSpace
) -> Edit | None:
    """None if nothing would change. Removing an id that is already gone is no error, so a retry is safe."""
    changes = _by_id(old, upserts)
    if both := sorted(changes.keys() & set(removals)):
        raise CatalogError(f"item {both[0]!r} is both upserted and removed")
    base, last = old.segments[0].records, old.segments[-1].records
    kinds, changed = old.kinds, []
    dropped = old.rows(removals)
    if changes:
        items, kinds = _upserted(old, changes, space)
        new = make_records(items)
        rows = old.rows(new.ids.to_pylist())
        differs = [at for at, row in enumerate(rows) if row < 0 or not _same(old, row, new, at)]
        changed = [(new, np.array(differs, np.int64))]
        dropped = np.concatenate([dropped, rows[differs]])
    added = sum(len(rows) for _, rows in changed)
    dropped = np.unique(dropped[dropped >= 0])
    if not added and not len(dropped):
        return None
    if len(old) - len(dropped) + added > MAX_ITEMS:
        raise CatalogError(f"a catalog holds at most {MAX_ITEMS:,} items")

    removed = np.union1d(old.removed, dropped[dropped < len(base)])
    kept = np.setdiff1d(np.arange(len(base), old.row_count), dropped)
    parts = [(last, kept - len(base)), *changed]
    fold = len(kept) + added > MAX_EDITED
    if fold:
        survivors = np.delete(np.arange(len(base)), removed)
        parts, kept = [(base, survivors), *parts], np.concatenate([survivors, kept])
    records = join_records(parts, kinds)
    keys = chain(
        (old.keys(kept[start : start + CHUNK]) for start in range(0, len(kept), CHUNK)),
        _embedded(old, new, items.latents, changed[0][1], space) if added else (),
    )
    if fold:
        return Edit(version_id(space.id, records), records, keys, None)
    digest = xxh3_64(info.base.version.encode() + records.digest() + removed.tobytes())
    return Edit(digest.hexdigest()[:12], records, keys, removed)


def _embedded(
    old: Catalog, new: Records, latents: Floats | None, rows: Rows, space: ItemSpace
) -> Iterator[Floats]:
    yield np.concatenate(list(key_chunks(new, latents, space, old)))[rows]


def _same(old: Catalog, row: int, new: Records, at: int) -> bool:
    rows = np.array([row])
    return bool(old.key_hashes(rows)[0] == new.key_hashes[at]) and old.records(rows)[0] == new.record(at)


def _by_id(old: Catalog, upserts: list[Fields]) -> dict[str, Fields]:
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


def _flat(fields: Fields, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested objects become dotted names, as in a JSON file."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, "" if prefix + name == "attributes" else f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _upserted(old: Catalog, changes: dict[str, Fields], space: ItemSpace) -> tuple[Items, dict[str, str]]:
    """The changed items in full, and the kind of every attribute afterwards."""
    rows = old.rows(list(changes))
    before = [old.records([row])[0] if row >= 0 else ("", "", {}) for row in rows]
    names = dict.fromkeys(chain(old.kinds, *changes.values()))
    artists, vectors = set(chain(*ranked(names, ARTISTS))), set(chain(*ranked(names, VECTORS)))
    read = _read(old, changes, [{"title": title, **_only(known, artists)} for _, title, known in before])
    check_latents(read.latents, space.latent_dim)

    kinds = {name: kind_of(read.attributes[name]) for name in read.attributes.column_names}
    kinds = {**old.kinds, **{name: kind for name, kind in kinds.items() if name not in old.kinds}}
    table, attributes = read.table.to_pylist(), []
    cleaned = read.attributes.to_pydict()
    latents = (
        np.full((len(rows), space.latent_dim), np.nan, np.float32) if read.latents is None else read.latents
    )
    for at, (fields, row, (item, title, values)) in enumerate(
        zip(changes.values(), rows, before, strict=True)
    ):
        for name, given in _only(fields, kinds.keys() - {"title"}).items():
            try:
                values[name] = _typed(kinds[name], given, cleaned[name][at] if name in cleaned else None)
            except ValueError as error:
                raise CatalogError(f"item {table[at]['id']!r}: {name} {error}") from None
            if isinstance(values[name], float):
                kinds[name] = "number"
        attributes.append(values)
        if row >= 0:
            records, local = old.locate(row)
            if not fields.keys() & {"title", *artists}:
                table[at] = {"id": item, "title": title, "text": records.texts[local].as_py()}
            if records.supplied[local] and not fields.keys() & vectors:
                latents[at] = old.keys(rows[at : at + 1])[0, : space.latent_dim]
    columns = {
        name: _column([values.get(name) for values in attributes], kind) for name, kind in kinds.items()
    }
    return replace(
        read, table=pa.Table.from_pylist(table), attributes=pa.table(columns), latents=latents
    ), kinds


def _read(old: Catalog, changes: dict[str, Fields], defaults: list[Fields]) -> Items:
    """The changes as the reader of files takes them: tidied, with the text to embed, and nothing internal."""
    records = [
        {**known, **fields, "id": item}
        for (item, fields), known in zip(changes.items(), defaults, strict=True)
    ]
    for record in records:
        if not isinstance(record["title"], str | int | float) or not str(record["title"]).strip():
            raise CatalogError(f"item {record['id']!r} needs a title")
    given = {name for record in records for name, value in record.items() if value not in (None, [])}
    items, report = items_from_records(records, Columns("id", "title", tuple(given & old.kinds.keys())))
    for name, reason in report.left_out.items():
        raise CatalogError(f"the field {name!r} would not be published ({reason}): leave it out")
    for skipped in report.skipped:
        raise CatalogError(
            f"item {records[skipped.rows[0] - 1]['id']!r} cannot be added: a row {skipped.reason}"
        )
    return items


def _only(fields: Fields, names: set[str]) -> Fields:
    return {name: value for name, value in fields.items() if name in names}


def _typed(kind: str, given: Any, cleaned: Any) -> Any:
    """A value for a column of this kind. Seeing only the changes, the reader may take "1.10" for 1.1."""
    if given is None or given == "" or given == []:
        return None
    text = kind in ("string", "list")
    value = given if cleaned is None or (text and not isinstance(cleaned, str | list)) else cleaned
    if kind == "list":
        return [convert(kind, member) for member in (value if isinstance(value, list) else [value])]
    return convert(kind, given if isinstance(value, list) else value)


def _column(values: list[Any], kind: str) -> pa.Array:
    if kind == "number":
        values = [None if value is None else float(value) for value in values]
    return pa.array(values, TYPES[kind])
