"""The roles of a catalog's columns. Each version stores its own, so edits read fields as its build did."""

from dataclasses import asdict, dataclass, field

import orjson

NAMING_ROLES = ("id", "title", "group")  # their columns do not become attributes
ROLES = (
    *NAMING_ROLES,
    *("availability", "price", "regular_price", "sale_price", "sku"),
    *("category", "brand", "tags", "description", "colour", "size", "gender", "image", "link"),
    *("artist", "author", "album", "year", "date"),
)
SYNONYMS = {"color": "colour", "genre": "category", "url": "link", "tag": "tags"}


@dataclass(frozen=True)
class Schema:
    roles: dict[str, str] = field(default_factory=dict)  # role: column
    options: tuple[str, ...] = ()  # the attributes that tell a product's variants apart
    embedded: tuple[str, ...] = ()  # the attributes that follow the title and its maker in an item's text
    withheld: dict[str, str] = field(default_factory=dict)  # column: why it is not stored
    states: tuple[str, ...] = ()  # the attributes that say whether an item is for sale
    year_source: str | None = None  # "title", or the date that the year was taken from
    groups_titles: bool = False  # whether items with the same title but for a suffix are one product
    # False where the id column names only products. A SKU then finds a variant, but is not a reply's id.
    shows_variant_ids: bool = True

    def role_of(self, column: str) -> str | None:
        return next((role for role, name in self.roles.items() if name == column), None)

    def to_json(self) -> bytes:
        return orjson.dumps(asdict(self), option=orjson.OPT_SORT_KEYS)

    @classmethod
    def from_json(cls, stored: bytes) -> Schema:
        fields = orjson.loads(stored)
        return cls(**fields | {name: tuple(fields[name]) for name in ("options", "embedded", "states")})


def role_named(given: str) -> str:
    """A role as the user may spell it: "Color" is "colour"."""
    name = given.strip().casefold().replace(" ", "_").replace("-", "_")
    return SYNONYMS.get(name, name)
