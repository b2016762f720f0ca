"""JSON, JSON Lines and Python records. Nested objects become dotted columns."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from dmsg.errors import CatalogError
from dmsg_catalog.items import table as items
from dmsg_catalog.reading.files.header import catalog_naming
from dmsg_catalog.reading.files.sheet import CELL, Room, Sheet, as_text, check_size, listed, named, show
from dmsg_catalog.schema.names import VECTORS, key, ranked

MAX_DEPTH = 8
_WRAPPERS = {"items", "products", "tracks", "songs", "data", "results", "records", "rows", "catalog"}
_PARTS = {"variants", "variations", "options", "images", "artists", "authors", "categories", "tags"}
VARIANTS = ("variants", "variations")
_VALUE_FIELDS = ("value", "values", "option", "options")
_ERRORS = {"error", "errors", "message", "detail", "status code", "error code", "fault"}
_names_an_item = catalog_naming()
_SEQUENCES = (list, tuple, np.ndarray)
_SPACE = re.compile(r"\s*")


def read_json(text: str, room: Room) -> Sheet:
    _check_count(text)
    # Not orjson, which rounds ids past 64 bits and refuses the NaN that Python programs write.
    decode, values, at = json.JSONDecoder(strict=False).raw_decode, [], 0
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 20) : error.pos + 20]
        raise CatalogError(f"this is not valid JSON: {error}, near {show(near)}") from error
    except (ValueError, RecursionError) as error:
        raise CatalogError(f"this is not valid JSON: {error}") from error
    if len(values) > 1:
        return sheet_from_records(values, "JSON Lines", room)
    records, path = _find_records(values[0])
    return sheet_from_records(records, f"JSON at {show('.'.join(path))}" if path else "JSON", room)


def _check_count(text: str) -> None:
    """Count the outermost objects without building them: ten million would take gigabytes."""
    if text.count("{") > items.MAX_ITEMS:
        braces = text.encode().translate(None, bytes(set(range(256)) - set(b"{}")))
        opens = np.frombuffer(braces, np.uint8) == ord("{")
        depths = np.cumsum(opens.astype(np.int8) * 2 - 1, dtype=np.int32)[opens]
        outermost = int((depths == 1).sum())
        check_size(outermost if outermost > 1 else int((depths == 2).sum()) - 1)


def _find_records(document: Any) -> tuple[list[Any], tuple[str, ...]]:
    """The items in a document: a list, a list inside a wrapper, an object keyed by id, or one item."""
    if isinstance(document, list):
        titles = all(isinstance(value, str) for value in document)
        return [{"title": title} for title in document] if titles else document, ()
    lists = dict(_lists(document, ()))
    _refuse_error_reply(document, lists)
    known = [path for path in lists if set(map(key, path)) <= _WRAPPERS]
    if not known:
        if _names_an_item(list(document)):  # a catalog with a name of its own, or a single item
            lists = {
                path: found
                for path, found in lists.items()
                if _names_an_item(list(found[0])) and key(path[-1]) not in _PARTS
            }
        values = document.values()
        if all(isinstance(value, dict) and _names_an_item(list(value)) for value in values):
            return [{"id": name, **value} for name, value in document.items()], ()
    paths = known or list(lists)
    if len(paths) > 1:
        names = listed([".".join(path) for path in paths])
        raise CatalogError(f"any of the lists {names} could hold the items; save one alone")
    return (lists[paths[0]], paths[0]) if paths else ([document], ())


def _refuse_error_reply(document: dict[str, Any], lists: dict[tuple[str, ...], list[Any]]) -> None:
    """An export that failed often saves the server's answer in place of the items."""
    fields = {key(name): value for name, value in document.items() if value}
    failed = any(
        re.fullmatch(r"[45]\d\d|error|fail(ed|ure)?", str(fields.get(name))) for name in ("status", "code")
    )
    if (failed or fields.keys() & _ERRORS) and all(key(path[0]) in _ERRORS for path in lists):
        raise CatalogError(
            f"this is a server's error message, not a catalog: {show(document)}; export it again"
        )


def _lists(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield path, value
    elif isinstance(value, dict) and len(path) < 3:
        for name, inner in value.items():
            yield from _lists(inner, (*path, name))


def sheet_from_records(records: list[Any], source: str, room: Room) -> Sheet:
    for number, record in enumerate(records, 1):
        if record is not None and not isinstance(record, dict):
            raise CatalogError(f"record {number} is {show(record)}, not an object with a title")
    numbers = parents = None
    if any(map(_variants_of, records)):
        records, numbers, parents = map(list, zip(*_with_variants(records), strict=True))
    check_size(len(records))
    found: list[tuple[str, pa.Array]] = []
    try:
        for column in flatten("", records):
            found.append(column)
            check_size(columns=len(found))
            room.check(len(found) * len(records) * CELL)
        pa.array([name for name, _ in found], pa.string())
    except UnicodeEncodeError as error:
        raise CatalogError(f"{show(error.object)} holds half of a surrogate pair, not text") from error
    columns = named([name for name, _ in found], [array for _, array in found])
    return Sheet(columns, source, numbers=numbers, parents=parents)


def _variants_of(record: dict[str, Any] | None) -> list[dict[str, Any]]:
    for name in VARIANTS if record else ():
        found = record and record.get(name)
        if isinstance(found, list) and found and all(isinstance(variant, dict) for variant in found):
            return found
    return []


def _with_variants(records: list[Any]) -> Iterator[tuple[Any, int, int]]:
    """A row for each product and then for each of its variants, with the record's number and parent row."""
    row = 0
    for number, record in enumerate(records, 1):
        variants = _variants_of(record)
        yield (
            {name: record[name] for name in record if name not in VARIANTS} if variants else record,
            number,
            -1,
        )
        for variant in variants:
            yield _variant_row(variant, record), number, row
        row += 1 + len(variants)


def _variant_row(variant: dict[str, Any], product: dict[str, Any]) -> dict[str, Any]:
    """A nested variant's title, such as "Small", is an option. Shopify names its options in the product."""
    row = {name: value for name, value in variant.items() if name not in ("title", "name")}
    row.setdefault("option1", variant.get("title") or variant.get("name"))
    options = product.get("options")
    for place, option in enumerate(options if isinstance(options, list) else [], 1):
        row[f"option{place} name"] = option.get("name") if isinstance(option, dict) else option
    return row


def flatten(name: str, values: list[Any], depth: int = 0) -> Iterator[tuple[str, pa.Array]]:
    """One field's values as columns. `{"artists": [{"name": "A"}]}` gives the list `artists.name`."""
    if depth > MAX_DEPTH:
        raise CatalogError(f"{show(name)} is nested more than {MAX_DEPTH} deep")
    if name == "attributes":
        values = [_by_name(value) if isinstance(value, list) else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    lists = any(issubclass(kind, _SEQUENCES) for kind in kinds)
    if lists and any(ranked([name], VECTORS)):
        try:
            yield name, pa.array(values, pa.large_list(pa.float32()))
        except pa.ArrowException, OverflowError:
            yield name, pa.array([None if v is None else str(v) for v in values], pa.large_string())
    elif lists:
        groups = [v if isinstance(v, _SEQUENCES) else () if v is None else (v,) for v in values]
        offsets = pa.array(np.cumsum([0, *map(len, groups)]))
        for inner, array in flatten(name, list(chain.from_iterable(groups)), depth + 1):
            if pa.types.is_large_list(array.type):  # lists of lists become one
                yield inner, pa.LargeListArray.from_arrays(array.offsets.take(offsets), array.values)
            else:
                yield inner, pa.LargeListArray.from_arrays(offsets, array)
    elif any(issubclass(kind, dict) for kind in kinds):
        objects = [value if isinstance(value, dict) else {} for value in values]
        fields = dict.fromkeys(chain.from_iterable(objects))
        check_size(columns=len(fields))
        if kinds != {dict}:
            yield from flatten(name, [None if isinstance(v, dict) else v for v in values], depth + 1)
        # An item as a slate's reply gives it reads back as the same item.
        prefix = "" if name in ("", "attributes") else name + "."
        for field in fields:
            yield from flatten(f"{prefix}{field}", [value.get(field) for value in objects], depth + 1)
    elif kinds == {float}:
        yield name, as_text(pa.array(values, pa.float64()))
    elif name:  # a field that is always null may still say something, as a blank column does
        yield name, pa.array(values if kinds == {str} else list(map(spell, values)), pa.large_string())


def _by_name(pairs: list[Any]) -> dict[str, Any]:
    """`[{"name": "Color", "options": ["Red"]}]`, as shops' APIs list attributes, is `{"Color": ["Red"]}`."""
    named = (pair for pair in pairs if isinstance(pair, dict) and isinstance(pair.get("name"), str))
    return {
        pair["name"]: next((pair[word] for word in _VALUE_FIELDS if word in pair), None) for pair in named
    }


def spell(value: Any) -> str | None:
    """`as_text` for one Python value."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else np.format_float_scientific(value, trim="-")
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).lower() if isinstance(value, bool) else str(value)
