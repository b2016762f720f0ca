"""Which columns are public. A column is private unless it is known to be public, or the user keeps it."""

import re
from collections.abc import Collection, Mapping

import pyarrow as pa

from dmsg_catalog.reading.files.sheet import Table
from dmsg_catalog.schema import names
from dmsg_catalog.schema.descriptive import BY_VALUES, DESCRIPTIVE, TELLING
from dmsg_catalog.schema.finding import fits, sample

NOT_PUBLIC, AS_ASKED = "not known to be public", "dropped as asked"
STOCK_COUNT, PERSONAL = "stock counts", "e-mail addresses or local paths"
PACKED = "unpacked into other columns"
_PERSONAL = re.compile(
    r"^(file://|[A-Za-z]:[\\/]|/(Users|home|Volumes|mnt)/|[^:]+:Users:|[^@\s/]+@[^@\s]+\.\w+$)"
)
# Beside a better column for their role, these are more likely the supplier and the supplier's price.
_ONLY_IN_A_ROLE = re.compile("vendor|unit ?price|group")
_TAXONOMY = re.compile("google|fb")  # long paths for advertising, which say less than the shop's own category


def is_personal(column: pa.Array) -> bool:
    values = sample(column)
    return sum(bool(_PERSONAL.search(value)) for value in values) * 2 > len(values)


def is_descriptive(name: str, column: pa.Array) -> bool:
    """For a column that has no role: whether its name and values are those of a public one."""
    meaning = names.meaning(name)
    if _ONLY_IN_A_ROLE.fullmatch(meaning):
        return False
    like_a_role = any(names.named_for(role, [name]) and fits(role, column) for role in names.ROLE_NAMES)
    for pattern, values in BY_VALUES.items():
        if re.fullmatch(pattern, meaning):
            return all(re.fullmatch(values, value) for value in sample(column))
    return like_a_role or bool(DESCRIPTIVE.fullmatch(meaning))


def withheld_columns(table: Table, public: Collection[str], settled: Mapping[str, str]) -> dict[str, str]:
    """Why each private column is. Those in `public` are not, and `settled` has the reasons known already."""
    withheld = {}
    for name, column in table.items():
        if name in public:
            continue
        if name in settled:
            withheld[name] = settled[name]
        elif not is_descriptive(name, column):
            withheld[name] = NOT_PUBLIC
    return withheld


def embedded_columns(attributes: Collection[str], roles: Mapping[str, str]) -> tuple[str, ...]:
    """Those that follow the title in an item's text."""
    classes = [n for n in names.named_for("category", attributes) if not _TAXONOMY.search(names.key(n))]
    telling = [name for name in attributes if TELLING.fullmatch(names.meaning(name))]
    author, category, brand, tags = map(roles.get, ("author", "category", "brand", "tags"))
    # Beside tags, a description makes slates no better and builds much slower.
    found = dict.fromkeys([author, category, *classes, *telling, brand, tags or roles.get("description")])
    return tuple(name for name in found if name and name in attributes)
