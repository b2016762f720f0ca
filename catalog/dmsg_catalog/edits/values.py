"""Upserts' values, read by the rules for a file and made to fit the catalog's attributes."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmsg.errors import CatalogError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.edits.upserts import Upsert
from dmsg_catalog.items.attributes import convert, kind_of
from dmsg_catalog.reading.cells.text import MAX_VALUE, shortened, tidy, trimmed
from dmsg_catalog.reading.cells.types import PRICES, as_list, as_words, typed_columns
from dmsg_catalog.reading.cells.values import date_readings, number_readings
from dmsg_catalog.reading.cells.vectors import read_vectors
from dmsg_catalog.reading.files.records import flatten
from dmsg_catalog.reading.files.sheet import Table, show
from dmsg_catalog.reading.steps import publishing
from dmsg_catalog.schema import states
from dmsg_catalog.schema.finding import find_roles, option_names
from dmsg_catalog.schema.roles import Schema


def read_values(old: Catalog, upserts: list[Upsert]) -> tuple[Schema, dict[str, str]]:
    """Put the values that will be stored in the given ones' place. Returns the new schema and kinds."""
    holders: dict[str, list[Upsert]] = defaultdict(list)
    for upsert in upserts:
        for name in upsert.attributes:
            holders[name].append(upsert)
    cells = {name: _cells(name, [u.attributes[name] for u in holders[name]]) for name in holders}
    added = {name: column for name, column in cells.items() if name not in old.kinds}
    schema = _widened(old, added)
    kinds = dict(old.kinds)
    for name, column in cells.items():
        role = schema.role_of(name)
        if name in added:
            column = typed_columns({name: column}, {name: role or ""}, [name], None, []).get(name, column)
            kinds[name], values = kind_of(column), column.to_pylist()
        else:
            values = _fitted(old, name, column, holders[name])
        if any(isinstance(value, float) for value in values):
            kinds[name] = "number"  # a fraction widens integers
        for upsert, value in zip(holders[name], values, strict=True):
            upsert.attributes[name] = value
    _read_own(upserts)
    return schema, kinds


def _cells(name: str, values: list[Any]) -> pa.Array:
    """As text, or lists of it."""
    columns = dict(flatten(name, values))
    if columns.keys() - {name}:
        raise CatalogError(f"{show(name)} mixes objects with other values")
    column = columns.get(name, pa.nulls(len(values), pa.large_string()))
    return column if pa.types.is_nested(column.type) else trimmed(column)


def _widened(old: Catalog, added: Table) -> Schema:
    """The schema with these new attributes, if they are public."""
    schema = old.schema
    filled = {name: column for name, column in added.items() if column.null_count < len(column)}
    roles = find_roles(filled, schema.roles)
    new_states = [name for name in filled if states.state_named(name)]
    withheld = {name.casefold() for name in schema.withheld}
    for name, column in filled.items():
        is_public = name in (*roles.values(), *new_states) or publishing.is_descriptive(name, column)
        if name.casefold() in withheld or not is_public or publishing.is_personal(column):
            raise CatalogError(
                f"the field {show(name)} would not be published, so leave it out. To publish it, "
                "load a file that has the column, and name it with the keep-column option"
            )
    embedded = publishing.embedded_columns([*old.kinds, *filled], roles)
    return replace(
        schema,
        roles=roles,
        options=tuple(dict.fromkeys([*schema.options, *option_names(filled, roles)])),
        embedded=tuple(name for name in embedded if name in schema.embedded or name in filled),
        states=(*schema.states, *new_states),
    )


def _fitted(old: Catalog, name: str, column: pa.Array, holders: list[Upsert]) -> list[Any]:
    """Values of the kind that an attribute has."""
    kind, role = old.kinds[name], old.schema.role_of(name)
    values: list[Any] = (as_list if kind == "list" else as_words)(name, role, column).to_pylist()
    if kind == "list":
        return values
    holds_dates = old.holds_dates(name)
    for at, upsert in enumerate(holders):
        given = upsert.attributes[name]
        try:
            if values[at] is None:
                continue
            if isinstance(given, list) and role not in ("image", "link", "artist", "author"):
                convert(kind, given)
            if holds_dates and len(dates := date_readings(pa.array([values[at]]))) == 1:
                values[at] = dates[0][0]
            values[at] = _one(kind, role, values[at])
        except ValueError as error:
            raise CatalogError(f"item {show(upsert.id)}: {name} {error}") from None
    return values


def _one(kind: str, role: str | None, text: str) -> Any:
    if role == "availability" and kind == "integer" and text in ("true", "false"):
        return int(text == "true")
    try:
        return convert(kind, text)
    except ValueError:
        readings = number_readings(pa.array([text], pa.large_string()), is_price=role in PRICES)
        if kind == "boolean" or len(readings) != 1:
            raise
        return next(iter(readings.values()))[0].as_py()


def _read_own(upserts: list[Upsert]) -> None:
    titled = [upsert for upsert in upserts if "title" in upsert.own]
    given = [upsert.own["title"] for upsert in titled]
    texts = _cells("title", [title if type(title) in (str, int, float) else None for title in given])
    for upsert, title in zip(titled, shortened(tidy(texts), MAX_VALUE)[0].to_pylist(), strict=True):
        if title is None:
            raise CatalogError(f"item {show(upsert.id)} needs a title")
        upsert.own["title"] = title
    for upsert in upserts:
        for name, kind in (("available", "boolean"), ("count", "number")):
            try:
                if name in upsert.own:
                    upsert.own[name] = convert(kind, upsert.own[name])
            except ValueError as error:
                what = "a stock count" if name == "count" else name
                raise CatalogError(f"item {show(upsert.id)}: {what} {error}") from None
    supplied = [upsert for upsert in upserts if "vector" in upsert.own]
    column = _cells("vector", [upsert.own["vector"] for upsert in supplied])
    vectors = read_vectors("vector", column, lambda at: f"item {show(supplied[at].id)}")
    for at, upsert in enumerate(supplied):
        upsert.own["vector"] = None if vectors is None or np.isnan(vectors[at, 0]) else vectors[at]
