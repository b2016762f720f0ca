"""Which columns name an item, and its id: the file's own, or one made from its content."""

import re
from collections.abc import Sequence
from hashlib import blake2b

import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.items.table import MAX_ID
from dmsg_catalog.items.texts import side_by_side
from dmsg_catalog.reading.cells.text import joined
from dmsg_catalog.reading.columns import lookup
from dmsg_catalog.reading.files.sheet import Table, flags, listed, matches, show
from dmsg_catalog.schema import names
from dmsg_catalog.space import Mask

_IDENTITY = re.compile("(track )?album( name| title)?|brand|vendor|manufacturer|author")


def title_column(table: Table, given: str | None) -> str:
    if given is not None:
        return lookup(given, list(table), "title-column")
    # A title column that is there but empty is a failed export, not a cue to use the description.
    ranks = list(names.ranked(table, names.TITLES)) or list(names.ranked(table, names.LAST_TITLES))
    for rank in ranks:
        if filled := [name for name in rank if table[name].null_count < len(table[name])]:
            return _only(filled, table, "title")
    if ranks:
        return ranks[0][0]
    raise CatalogError(
        f"no column looks like a title among {listed(list(table))}; name one with the title-column option"
    )


def id_column(table: Table, given: str | None, titled: pa.Array) -> str | None:
    """The best-named column that most items fill."""
    if given is not None:
        return lookup(given, list(table), "id-column") if given else None
    scalars = [name for name in table if not _holds_lists(name, table[name])]
    for ranks in (names.IDS + names.STOCK_CODES, names.LAST_IDS):
        for rank in names.ranked(scalars, ranks):
            ids = {name: table[name].filter(titled) for name in rank}
            filled = [name for name in rank if ids[name].null_count * 2 <= titled.true_count]
            if len(filled) > 1 or ranks is names.LAST_IDS:
                unique = [
                    name for name in filled if pc.count_distinct(ids[name]).as_py() == titled.true_count
                ]
                filled = unique if unique or ranks is names.LAST_IDS else filled
            if filled:
                return _only(filled, table, "id")
    return None


def variant_id_column(table: Table, key: str, titles: pa.Array) -> str | None:
    """Where `key` names a product on each of its variants' rows: the column that names those rows."""
    ids = joined(table[key])
    if (
        names.key(key) != "product id"
        or (distinct := pc.count_distinct(ids).as_py()) == len(ids) - ids.null_count
    ):
        return None
    ranks = names.VARIANT_IDS
    if (
        pc.count_distinct(side_by_side([ids.fill_null(""), titles], " ").filter(titles.is_valid())).as_py()
        > distinct
    ):
        ranks = [*ranks, names.STOCK_CODES[0]]  # with several titles to an id, `key` could not serve
    for name in (name for rank in names.ranked(table, ranks) for name in rank):
        own = joined(table[name])
        if (
            own.is_valid().equals(titles.is_valid())
            and pc.count_distinct(own).as_py() == own.is_valid().true_count
        ):
            return name
    return None


def _holds_lists(name: str, column: pa.Array) -> bool:
    """Etsy gives a listing the SKUs of all its variations: "LS-S,LS-M"."""
    if pa.types.is_nested(column.type):
        return True
    return bool(names.named_for("sku", [name]) and matches(column, r"\pL.*,|,.*\pL").true_count)


def _only(found: list[str], table: Table, role: str) -> str:
    if any(not table[name].equals(table[found[0]]) for name in found[1:]):
        raise CatalogError(
            f"any of {listed(found)} could be the {role}; name one with the {role}-column option"
        )
    return found[0]


def credited(titles: pa.Array, artists: pa.Array | None) -> pa.Array:
    """ "Title by Artist", where there is an artist."""
    return titles if artists is None else side_by_side([titles.fill_null(""), joined(artists)], " by ")


def row_ids(
    name: str | None, ids: pa.Array, texts: pa.Array, attributes: Table, attached: Mask, notes: list[str]
) -> pa.Array:
    """The ids in the column `name`, and one made from its content for each row that needs one."""
    if name is not None:
        ids = _repaired(name, ids, notes)
    if len(long := ids.filter(pc.greater(pc.utf8_length(ids), MAX_ID))):
        raise CatalogError(f"the id {show(long[0])} in {show(name)} has more than {MAX_ID:,} characters")
    missing = flags(ids.is_null()) & ~attached
    if not missing.any():
        return ids
    if name is not None:
        notes.append(f"Items with no {show(name)} got an id from their content: {missing.sum():,}.")
    return pc.if_else(pa.array(missing), _content_ids(texts.fill_null(""), attributes), ids)


def _repaired(name: str, ids: pa.Array, notes: list[str]) -> pa.Array:
    """Undo what spreadsheets do to ids, where it can be undone."""
    if len(rounded := ids.filter(matches(ids, r"^\d([.,]\d+)?[eE]\+\d+$"))):
        raise CatalogError(
            f"the id {show(rounded[0])} in {show(name)} has lost digits, as spreadsheets do to long numbers; "
            "export the column as text, or name another with the id-column option"
        )
    if matches(ids, r"^(0|[1-9]\d*)\.0$").true_count == len(ids) - ids.null_count > 0:
        notes.append(f"Every id in {show(name)} ended in .0, which was removed.")
        return pc.utf8_slice_codeunits(ids, 0, -2)
    return ids


def _content_ids(text: pa.Array, attributes: Table) -> pa.Array:
    """Ids that outlast a new order, a new price or another format.

    They come from the text and the album or brand. Only items that share those bring in their other values.
    """
    ordered = sorted((name for name in attributes if names.key(name)), key=names.key)  # "#" is a row number
    ids = _digests([text, *(attributes[name] for name in ordered if _IDENTITY.fullmatch(names.key(name)))])
    counts = pc.value_counts(ids)
    shared = pc.is_in(ids, counts.field("values").filter(pc.greater(counts.field("counts"), 1)))
    if not shared.true_count:
        return ids
    wider = _digests([column.filter(shared) for column in (text, *(attributes[name] for name in ordered))])
    return pc.replace_with_mask(ids, shared, wider)


def _digests(columns: Sequence[pa.Array]) -> pa.Array:
    glue = pa.scalar("\0", pa.large_string())
    content = pc.binary_join_element_wise(*map(joined, columns), glue, null_handling="skip")
    values = content.cast(pa.large_binary()).to_pylist()
    return pa.array([blake2b(value, digest_size=8).hexdigest() for value in values], pa.large_string())
