"""Give attributes their roles. A role needs fitting values as well as a fitting name."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from dmsg_catalog.schema import names
from dmsg_catalog.schema.descriptive import OPTIONS
from dmsg_catalog.schema.roles import Schema

SAMPLE = 200  # values of a column that are looked at, spread over its length
_WORD = r"[^\W\d_]"
_AMOUNT = r"^\D{0,6}\d[\d.,' \xa0]*([eE][-+]\d+)?\D{0,5}$"
# How a platform stores a product, and what a list of ids looks like: neither says what the product is.
_NO_CATEGORY = (
    r"(?i)^((simple|variable|variation|variant|grouped|external|virtual|downloadable|configurable|bundle"
    r"|physical|digital|product|consu|service|track|(storable|consumable)( product)?)(, *|$))+$"
    r"|^[0-9a-f|,; -]{24,}$"
)
_VALUES = {
    "price": _AMOUNT,
    "sale_price": _AMOUNT,
    "category": _WORD,
    "brand": _WORD,
    "tags": _WORD,
    "description": _WORD,
    "colour": _WORD,
    "size": r"^(?!\d{5,}$)",  # not a file's bytes
    "gender": _WORD,
    "author": _WORD,
    "image": r"(?i)^\W*(https?:)?//|\.(jpe?g|png|gif|webp|avif|svg)\b",
    "link": r"(?i)^(https?://|www\.|/|[\w-]+(\.html)?$)",
    "year": r"^[12]\d{3}(\.0)?$",
    "date": r"^[12]\d{3}([-/]\d\d?|$)|^\d\d?[-/. ]\w+[-/. ]\d{4}|^[A-Za-z]+ \d\d?, \d{4}",
}


def sample(column: pa.Array) -> list[str]:
    """Some of a column's values, or of its lists' members, as text."""
    present = (column.flatten() if pa.types.is_nested(column.type) else column).drop_null()
    places = np.linspace(0, len(present) - 1, min(SAMPLE, len(present))).astype(np.int64)
    values = (present[place].as_py() for place in places.tolist())
    return [str(value) for value in values if value is not None]


def fits(role: str, column: pa.Array) -> bool:
    """Whether at least half of a column's values are what the role holds."""
    values = sample(column)
    fitting = [value for value in values if re.search(_VALUES.get(role, ""), value)]
    if role == "category":
        fitting = [value for value in fitting if not re.search(_NO_CATEGORY, value)]
    return bool(fitting) and len(fitting) * 2 >= len(values)


def find_roles(
    columns: Mapping[str, pa.Array], given: Mapping[str, str], preferred: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The column for each attribute role. `given` settles some; there, "" means that the role has none.

    A `preferred` column comes before the usual names, if it fits.
    """
    roles = {role: name for role, name in given.items() if name}
    for role in names.ROLE_NAMES:
        if role not in given:
            named = [(preferred or {}).get(role, ""), *names.named_for(role, columns)]
            free = [name for name in named if name in columns and name not in roles.values()]
            fitting = [name for name in free if fits(role, columns[name])]
            filled = {name: len(columns[name]) - columns[name].null_count for name in fitting}
            # A well-named column that is nearly empty gives way to a fuller one.
            roles |= [(role, name) for name in fitting if filled[name] * 4 >= max(filled.values())][:1]
    return roles


def option_names(columns: Mapping[str, pa.Array], roles: Mapping[str, str]) -> list[str]:
    chosen = [roles[role] for role in ("colour", "size") if role in roles]
    return chosen + [name for name in columns if OPTIONS.fullmatch(names.meaning(name))]


def inferred_schema(attributes: Mapping[str, pa.Array]) -> Schema:
    """For items that come with no schema. Their attributes are all public, and none is in their text."""
    roles = find_roles(attributes, {})
    return Schema(roles, tuple(option_names(attributes, roles)))
