"""The selected rows' attributes: given roles, sorted into public and private, and typed."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.reading.cells.text import joined, trimmed
from dmsg_catalog.reading.cells.types import typed_columns
from dmsg_catalog.reading.columns import Columns, lookup
from dmsg_catalog.reading.files.sheet import Table, show
from dmsg_catalog.reading.shops.availability import Availability, find_availability
from dmsg_catalog.reading.shops.derived import add_paid_price, add_year, sale_is_on
from dmsg_catalog.reading.shops.links import Links
from dmsg_catalog.reading.shops.unpacking import product_images
from dmsg_catalog.reading.steps import publishing
from dmsg_catalog.reading.steps.layout import Layout
from dmsg_catalog.reading.steps.rows import Selection
from dmsg_catalog.schema import names
from dmsg_catalog.schema.finding import find_roles, fits, option_names
from dmsg_catalog.schema.platforms import Platform, column_of
from dmsg_catalog.schema.roles import NAMING_ROLES, Schema


@dataclass(frozen=True)
class Attributes:
    public: Table
    schema: Schema
    availability: Availability
    vectors: tuple[str, pa.Array] | None


def read_attributes(
    layout: Layout, selection: Selection, links: Links, platform: Platform, columns: Columns, notes: list[str]
) -> Attributes:
    whole = layout.unpacked.table
    known = list(selection.sheet.columns | whole)
    if set(map(names.key, [*columns.keep, *columns.drop])) - set(map(names.key, known)):
        # A derived column may be meant. Only a reading with nothing dropped tells which there are.
        usual = read_attributes(layout, selection, links, platform, replace(columns, keep=(), drop=()), [])
        known += [name for name in usual.public if name not in known]
    given = {
        role: name and lookup(name, list(whole), "role")
        for role, name in columns.given_roles().items()
        if role not in NAMING_ROLES
    }
    kept, dropped = (
        {made for name in wanted for made in _with_its_parts(lookup(name, known, option), layout, option)}
        for wanted, option in ((columns.keep, "keep-column"), (columns.drop, "drop-column"))
    )
    table = {name: selection.of(column) for name, column in _with_images(layout, platform, given).items()}
    if platform.category_root:
        table |= {name: _without_root(table[name], platform) for name in names.named_for("category", table)}
    availability = find_availability(table, links, platform, given.pop("availability", None))
    naming = {layout.naming["title"], layout.naming.get("id")}
    filled = {n: c for n, c in table.items() if n not in naming and c.null_count < len(c)}
    vector = next((n for rank in names.ranked(filled, names.VECTORS) for n in rank if n not in dropped), None)
    vectors = (vector, filled.pop(vector)) if vector else None

    asked = (kept | set(given.values())) - dropped
    settled = _settled(filled, layout, platform, availability) | dict.fromkeys(dropped, publishing.AS_ASKED)
    open_to = {name: column for name, column in filled.items() if name in asked or name not in settled}
    roles = find_roles(open_to, given, _platform_roles(platform, open_to))
    roles |= {role: "" for role, name in given.items() if not name}
    states = [name for name in availability.states if name in open_to]
    public = open_to.keys() & {*asked, *roles.values(), *layout.unpacked.options, *states}
    withheld = publishing.withheld_columns(filled, public, settled)

    options = dict.fromkeys([*layout.unpacked.options, *option_names(open_to, roles)])
    typed = typed_columns(
        {name: column for name, column in filled.items() if name not in withheld},
        dict.fromkeys(states, "availability") | {name: role for role, name in roles.items()},
        options,
        selection.sheet.separator,
        notes,
    )
    add_paid_price(typed, roles, sale_is_on(table, len(selection.rows)))
    year_source = add_year(typed, roles, selection.of(layout.clues.titles))
    for name in dropped & typed.keys():  # derived ones
        del typed[name]
        withheld[name] = publishing.AS_ASKED
        roles = {role: column for role, column in roles.items() if column != name}
    if decisive := next(iter([*states, *availability.counts]), None):
        roles["availability"] = decisive
    if (price := roles.get("price")) in typed and pa.types.is_large_string(typed[price].type):
        notes.append(f"With no numbers in {show(price)}, budgets and price limits cannot be met.")
    by_sku = selection.sheet.parents is None and (links.attached.any() or not platform.groups_titles)
    schema = Schema(
        roles=layout.naming | roles,
        options=tuple(name for name in options if name in typed),
        embedded=publishing.embedded_columns(typed, roles),
        withheld={name: reason for name, reason in withheld.items() if name not in typed},
        states=tuple(name for name in states if name in typed),
        year_source=year_source,
        groups_titles=platform.groups_titles and "group" not in columns.given_roles(),
        shows_variant_ids=not by_sku,
    )
    return Attributes(typed, schema, availability, vectors)


def _with_its_parts(name: str, layout: Layout, option: str) -> list[str]:
    """Dropping a packed column drops all that it held. Keeping one keeps only the column itself."""
    parts = layout.unpacked.sources.get(name, []) if option == "drop-column" else []
    return [name, *parts]


def _with_images(layout: Layout, platform: Platform, given: dict[str, str]) -> Table:
    table = layout.unpacked.table
    candidates = [given.get("image"), column_of(platform.roles.get("image", ()), table)]
    for name in [*candidates, *names.named_for("image", table)]:
        if name and fits("image", table[name]):
            return table | {name: product_images(table, name, platform, layout.links)}
    return table


def _without_root(paths: pa.Array, platform: Platform) -> pa.Array:
    return trimmed(pc.replace_substring_regex(joined(paths), rf"(^|,){platform.category_root}/?", r"\1"))


def _platform_roles(platform: Platform, table: Table) -> dict[str, str]:
    found = {
        role: column_of(keys, table) for role, keys in platform.roles.items() if role not in NAMING_ROLES
    }
    return {role: name for role, name in found.items() if name}


def _settled(table: Table, layout: Layout, platform: Platform, availability: Availability) -> dict[str, str]:
    """The columns that are private whatever their names suggest, and why."""
    settled = {name: publishing.NOT_PUBLIC for name in table if names.key(name) in platform.private}
    if kind := column_of(platform.row_kind, table):
        settled[kind] = publishing.NOT_PUBLIC
    if image := column_of(platform.variant_image, table):
        settled[image] = publishing.PACKED
    settled |= {name: publishing.PERSONAL for name in table if publishing.is_personal(table[name])}
    settled |= {name: publishing.PACKED for name, made in layout.unpacked.sources.items() if name not in made}
    return settled | dict.fromkeys(availability.counts, publishing.STOCK_COUNT)
