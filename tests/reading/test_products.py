"""Shops' exports, read as their owners mean them: products, variants, what is for sale, and at what price."""

import json

import pytest

from dmsg.errors import CatalogError
from dmsg_catalog.build import build_catalog
from dmsg_catalog.reading import read_items
from tests.catalog.toys import SPACE


def offers(items, *names):
    """For each product, the values of each variant that is for sale. A name may be a role."""
    catalog, found = build_catalog(items, SPACE), {}
    for item in items.table["id"].to_pylist():
        product = catalog.product(item)
        variants = [variant for variant in product["variants"] or [product] if variant["available"]]
        found[item] = [tuple(v["attributes"].get(catalog.attribute(n)) for n in names) for v in variants]
    return found


SHOPIFY_JSON = [
    {
        "id": 1,
        "handle": "vest",
        "title": "Vest",
        "body_html": "",
        "published_at": "2024-01-01T00:00:00Z",
        "options": [{"name": "Color"}],
        "variants": [
            {"id": 11, "title": "Red", "option1": "Red", "price": "10.00", "available": False},
            {"id": 12, "title": "Tan", "option1": "Tan", "price": "12.00", "available": True},
        ],
    },
    {
        "id": 2,
        "handle": "belt",
        "title": "Belt",
        "published_at": None,
        "variants": [{"id": 21, "price": "5"}],
    },
]
# Each gives (price, colour) for the variants on sale.
EXPORTS = {
    "Shopify": (
        """Handle,Title,Published,Option1 Name,Option1 Value,Variant Price,Variant Inventory Tracker,\
Variant Inventory Qty,Variant Inventory Policy,Image Src
vest,Vest,true,Color,Red,10,shopify,0,deny,https://shop.example/1.jpg
vest,,,,Tan,12,shopify,0,continue,
vest,,,,,,,,,https://shop.example/2.jpg
belt,Belt,true,Title,Default Title,5,,0,deny,
sock,Sock,false,Color,Red,2,shopify,4,deny,
sock,,,,Tan,2,shopify,4,deny,""",
        {"vest": [(12, "Tan")], "belt": [(5, None)], "sock": []},
    ),
    "Shopify's JSON": (json.dumps({"products": SHOPIFY_JSON}), {"1": [(12, "Tan")], "2": []}),
    "WooCommerce": (
        """ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Sale price,Regular price,Parent,\
Attribute 1 name,Attribute 1 value(s)
1,variable,v,Vest,1,visible,1,,,,Color,"Red, Tan, Blue"
2,variation,,Vest - Red,1,visible,0,,10,v,Color,Red
3,variation,,Vest - Tan,1,visible,backorder,8,12,id:1,Color,Tan
4,simple,,Belt,'-1,visible,1,,5,,,
5,simple,,Sock,1,hidden,1,,2,,,""",
        {"1": [(8, "Tan")], "4": [], "5": []},
    ),
    "WooCommerce's JSON": (
        '[{"id": 1, "name": "Vest", "price": "8", "regular_price": "12", "sale_price": "8", "stock_status":'
        ' "instock", "attributes": [{"name": "Color", "options": ["Tan"]}]},'
        ' {"id": 2, "name": "Belt", "status": "draft"}]',
        {"1": [(8, "Tan")], "2": []},
    ),
    "Magento": (
        """sku,store_view_code,name,product_online,visibility,price,qty,is_in_stock,additional_attributes,\
configurable_variations
v-s,,Vest-S,1,Not Visible Individually,12,3,1,,
v,,Vest,1,"Catalog, Search",10,0,1,"cost=4,color=Tan","sku=v-s,size=S"
v,de,Weste,,,,,,,
stray,,Belt-S,1,Not Visible Individually,5,3,1,,
sock,,Sock,2,Catalog,2,3,1,,""",
        {"v": [(12, "Tan")], "stray": [], "sock": []},
    ),
    "BigCommerce": (
        """Item,ID,Name,SKU,Options,Inventory Tracking,Current Stock,Price,Is Visible
Product,7,Vest,V,,variant,0,10,TRUE
Variant,8,,V-R,Type=Swatch|Name=Color|Value=Red[#f00],,0,,
Variant,9,,V-T,Type=Swatch|Name=Color|Value=Tan[#da8],,2,12,
Image,1,,,,,,,
Product,8,Belt,B,,none,0,5,TRUE
Product,9,Sock,S,,none,0,2,FALSE""",
        {"7": [(12, "Tan")], "8": [(5, None)], "9": []},
    ),
    "BigCommerce, legacy": (
        """Item Type,Product ID,Product Name,Product Code/SKU,Price,Allow Purchases?,Current Stock Level
Product,1,Vest,V,12,Y,3
  SKU,2,[S]Color=Tan,V-T,,,3
Product,2,Belt,B,5,N,3""",
        {"1": [(12, "Tan")], "2": []},
    ),
    "Google": (
        """id,title,item_group_id,color,availability,price,sale_price,sale_price_effective_date,expiration_date
r,Vest,vest,Red,out of stock,10.00 EUR,,,
t,Vest,vest,Tan,in_stock,12.00 EUR,6.00 EUR,2001-01-01/2001-02-01,
b,Belt,,,in_stock,5.00 EUR,,,2001-01-01""",
        {"vest": [(12, "Tan")], "b": []},
    ),
    "Squarespace": (
        """Product ID [Non Editable],Title,SKU,Option Name 1,Option Value 1,Price,Sale Price,On Sale,Stock
v,Vest,V-R,Color,Red,10,7,No,Unlimited
,,V-T,Color,Tan,12,8,Yes,2
b,Belt,B,,,5,0,No,0""",
        {"v": [(10, "Red"), (8, "Tan")], "b": []},
    ),
    "Wix": (
        """handleId,fieldType,name,price,inventory,productOptionName1,productOptionDescription1
v,Product,Vest,12,InStock,Color,Red;Tan
v,Variant,,,OutOfStock,,Red
v,Variant,,,4,,Tan""",
        {"v": [(12, "Tan")]},
    ),
    "Square": (
        """Token,Item Name,Variation Name,Price,Current Quantity North,Current Quantity South
a,Vest,Regular,12,0,3
b,Belt,Regular,5,0,""",
        {"a": [(12, None)], "b": []},
    ),
    "PrestaShop": (
        "Product ID;Active (0/1);Name *;Price tax included;Wholesale price\n1;1;Vest;12;4\n2;0;Belt;5;2",
        {"1": [(12, None)], "2": []},
    ),
    "Odoo": ("Internal Reference,name,standard_price,list_price\nV,Vest,4,12", {"V": [(12, None)]}),
    "Shopify's JSON, untracked": (
        '[{"id": 1, "title": "Vest", "variants": [{"id": 2, "price": 12, "inventory_management": null,'
        ' "inventory_quantity": 0}]}]',
        {"1": [(12, None)]},
    ),
    "flags that hide nothing": ("id,title,price,live,status\n1,Fog,1,false,N", {"1": [(1, None)]}),
    "a product id and SKUs": (
        "product_id,sku,name,price\n1,a,Red vest,10\n1,b,Tan vest,12",
        {"1": [(10, None), (12, None)]},
    ),
    "Shopware": (
        "ordernumber;mainnumber;name;price_EK;instock;lastStock\nv;v;Vest;10;0;1\nv.1;v;Vest;12;0;0\nb;b;Belt;5;7;1",
        {"v": [(12, None)], "b": [(5, None)]},
    ),
    "words for stock": (
        "id,name,price,stock\n1,Vest,12,In stock\n2,Belt,5,Sold out - back in May",
        {"1": [(12, None)], "2": []},
    ),
}


@pytest.mark.parametrize("platform", EXPORTS)
def test_only_what_can_be_bought_is_for_sale(read, platform):
    content, expected = EXPORTS[platform]
    assert offers(read(content)[0], "price", "colour") == expected


@pytest.mark.parametrize(
    ("name", "yes", "no"), [("Actif", "Oui", "Non"), ("Activo", "Sí", "No"), ("Actief", "Ja", "Nee")]
)
def test_an_inactive_item_in_other_languages(read, name, yes, no):
    assert read(f"title,{name}\nVest,{yes}\nBelt,{no}")[1].off_sale == {name: 1}


@pytest.mark.parametrize(
    "header", ["Price ex VAT,Price inc VAT", "Price (excl. tax),Price", "Cost (£),Retail (£)"]
)
def test_the_price_is_what_a_shopper_pays(read, header):
    assert read(f"title,{header}\nVest,10,12")[1].roles["price"] == header.split(",")[1]


def test_a_file_with_nothing_for_sale_says_why_and_the_role_can_be_taken_away(read):
    content = "id,title,qty\n1,Vest,0\n2,Belt,0"
    with pytest.raises(CatalogError, match="nothing is for sale: 'qty' marks 2"):
        read(content)
    assert read(content, roles={"availability": ""})[1].for_sale == 2


@pytest.mark.parametrize(
    ("header", "rows", "titles"),
    [
        ("", ["Boot - Blue / 41", "Boot - Red / 42", "Boot (XL)", "Boot jack"], ["Boot", "Boot jack"]),
        ("", ["White sugar", "Brown sugar", "Rice - White", "Rice - Brown"], None),
        ("", ["Rocky", "Rocky II", "Heat (1986)", "Heat (1995)", "Blink-41", "Blink-42"], None),
        (",brand", ["Mug,Acme", "Mug,Lux"], ["Mug", "Mug"]),
        (",artist", ["Fog (Live),Ann", "Fog,Ann", "Fog - 2011 Remaster,Ann", "Fog,Bo"], ["Fog", "Fog"]),
        (",author,year", ["Fog (Paperback),Ann,2001", "Fog,Ann,1999"], ["Fog"]),
        (",colour,size", ["Boot Red 42,Red,42", "Boot Tan 43,Tan,43", "Boot 42,Red,43"], ["Boot", "Boot 42"]),
        (",colour", ["Wine Red,Red", "Wine White,White"], ["Wine Red", "Wine White"]),
        (",colour", ["Cap - Seafoam,Seafoam", "Cap - Rust,Rust"], ["Cap"]),
    ],
)
def test_titles_group_only_by_a_plain_suffix(read, header, rows, titles):
    items, _ = read("\n".join([f"id,title{header}", *(f"{n},{row}" for n, row in enumerate(rows))]))
    assert items.table["title"].to_pylist() == (titles or rows)


def test_variants_keep_their_own_ids(read):
    items, _ = read("product_id,variant_id,name,size\n1,11,Vest,S\n1,12,Vest,M\n2,21,Belt,")
    assert items.rows_by_id() == {"1": 0, "11": 0, "12": 0, "2": 1, "21": 1}


def test_a_role_needs_fitting_values_and_can_be_given(read):
    content = 'id,title,Categories,Shelf,Ask,Family no\n1,Vest,"23, 20",Tops,12,a\n2,Gilet,18,Tops,9,a'
    assert read(content)[1].roles == {"id": "id", "title": "title"}
    items, _ = read(content, roles={"category": "shelf", "price": "Ask", "group": "family no"})
    assert offers(items, "price", "category") == {"a": [(12, "Tops"), (9, "Tops")]}
    assert items.table["text"].to_pylist() == ["Vest. Tops"]
    with pytest.raises(CatalogError, match="there is no role 'cost'"):
        read(content, roles={"cost": "Ask"})


def test_a_year_comes_from_a_release_date_or_from_the_titles(read):
    assert offers(read("id,title\n1,Heat (1995)\n2,2012")[0], "year") == {"1": [(1995,)], "2": [(None,)]}
    assert offers(read("id,title,release date\n1,Fog,2001-05-01")[0], "year") == {"1": [(2001,)]}


@pytest.mark.parametrize(
    ("name", "products", "for_sale"),
    [
        ("exports/shopify.csv", 20, 20),
        ("exports/woocommerce.csv", 18, 17),
        ("exports/bigcommerce-modern.csv", 12, 12),
        ("exports/shopware-semicolons.csv", 98, 98),
        ("shops/bicycles.csv", 284, 205),
        ("shops/fashion.csv", 997, 996),
    ],
)
def test_real_exports(shared_data, name, products, for_sale):
    _, report = read_items(shared_data / name)
    assert (report.items, report.for_sale) == (products, for_sale)
    assert not {"Cost Price", "Download 1 URL", "Variant Inventory Qty"} & set(report.attributes)
