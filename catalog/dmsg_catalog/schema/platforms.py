"""What is known of each platform's export. Columns go by their `key`; a tuple lists a column's known names.

Names and values that mean the same everywhere are in names.py and states.py.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from dmsg_catalog.schema.names import key

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Platform:
    name: str
    signs: tuple[Keys, ...]  # a file is this platform's if it has one column of each
    roles: dict[str, Keys] = field(default_factory=dict)  # beyond the usual names
    private: Keys = ()  # columns whose names would pass for public
    groups_titles: bool = True  # False where two ids are two products, whatever their titles
    # Variants in the rows below their product, told from it by a column. Rows of other kinds are skipped.
    row_kind: Keys = ()
    product_kind: str = "product"
    variant_kinds: Keys = ()
    children: Keys = ()  # a product's list of variants, as "sku=a,size=S|sku=b,size=M"
    hidden_if_blank: Keys = ()
    category_root: str = ""  # begins every category path, and is not shown to shoppers
    translation: Keys = ()  # filled in a row that repeats an item for another store
    packed: Keys = ()  # attributes, as "name=value,name=value"
    packed_options: Keys = ()  # a variant's options, in one cell
    option_pattern: str = ""  # finds each (name, value) in that cell
    variant_image: Keys = ()  # where the image column is the product's gallery, a picture a row


PLATFORMS = (
    Platform(
        "Shopify",
        (("handle", "url handle"), ("option1 value", "option1", "variant price", "variant sku", "body html")),
        roles={"category": ("type", "product type"), "link": ("handle",)},
        groups_titles=False,
        hidden_if_blank=("published at",),
        variant_image=("variant image", "variant image url", "featured image src"),
    ),
    Platform(
        "WooCommerce",
        (("regular price",), ("parent", "visibility in catalog")),
        roles={"group": ("parent",), "link": ("external url",)},
    ),
    Platform(
        "Magento",
        (("sku",), ("product online", "configurable variations", "additional attributes", "store view code")),
        children=("configurable variations",),
        category_root="Default Category",
        translation=("store view code",),
        packed=("additional attributes",),
    ),
    Platform(
        "BigCommerce",
        (("item",), ("inventory tracking", "current stock", "is visible")),
        roles={"image": ("internal image url", "image url")},
        row_kind=("item",),
        variant_kinds=("variant",),
        packed_options=("options",),
        option_pattern=r"Name=(.*?)\|Value=(.*?)(?:\[.*?\])?(?=Type=|$)",
        variant_image=("variant image url",),
    ),
    Platform(
        "BigCommerce (legacy)",
        (("item type",), ("product id",), ("product code sku", "product visible", "current stock level")),
        roles={"sku": ("product code sku",), "title": ("product name",)},
        row_kind=("item type",),
        variant_kinds=("sku",),
        packed_options=("product name",),
        option_pattern=r"\[\w+\]([^=]+)=([^,:]+)",
    ),
    Platform(
        "Wix",
        (("handle id",), ("field type",)),
        row_kind=("field type",),
        variant_kinds=("variant",),
    ),
    Platform(
        "Square",
        (("token",), ("item name",), ("variation name",)),
        roles={"id": ("token",)},
    ),
    Platform(
        "Shopware 5",
        (("ordernumber",), ("mainnumber",)),
        roles={"price": ("price ek",), "brand": ("supplier",)},  # EK is its default group of customers
    ),
    Platform(
        "Odoo",
        (("internal reference", "default code", "standard price"), ("list price", "sales price")),
        roles={"category": ("product category", "categ id")},
        private=("vendor", "vendors", "description"),  # the supplier, and the internal notes
    ),
)
UNKNOWN = Platform("", ())


def platform_of(names: Iterable[str]) -> Platform:
    keys = set(map(key, names))
    known = (platform for platform in PLATFORMS if all(keys.intersection(sign) for sign in platform.signs))
    return next(known, UNKNOWN)


def column_of(keys: Keys, names: Iterable[str]) -> str | None:
    """The column with the first of these keys that any has."""
    by_key = {key(name): name for name in reversed(list(names))}
    return next((by_key[wanted] for wanted in keys if wanted in by_key), None)
