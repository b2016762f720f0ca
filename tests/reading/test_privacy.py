"""A column is private unless it is known to be public, and files about people are refused."""

import pytest

from dmsg.errors import CatalogError
from dmsg_catalog.reading import Columns, items_from_records

PRIVATE = [
    *(
        "Cost per item",
        "Price (wholesale)",
        "Price [internal]",
        "EKPreis",
        "auto_pricing_min_price",
        "Margins",
    ),
    *("Purchase note", "Comment (private)", "Suppliers", "Internal category", "Download 1 URL", "Meta: _cog"),
    *("Added By", "_rating", "Key", "Vendor", "Stock", "a name that nobody has seen"),
]
PUBLIC = ["Brand", "Material", "Screen Size (in)", "Allergens", "No. of Reviews", "Tempo", "Product Weight"]


def test_only_known_columns_are_public_or_embedded():
    record = {
        "id": 1,
        "title": "Lamp",
        **dict.fromkeys(PRIVATE, "top secret"),
        **dict.fromkeys(PUBLIC, "open"),
    }
    items, report = items_from_records([record | {"Designer": "ann@example.com", "Image": "/home/a/1.jpg"}])
    assert items.attributes.column_names == PUBLIC
    assert items.table["text"].to_pylist() == ["Lamp. open. open"]
    assert list(report.left_out) == [*PRIVATE, "Designer", "Image"]
    assert all(repr(name) in "\n".join(report.lines()) for name in PRIVATE)

    items, _ = items_from_records(
        [record], Columns(keep=("suppliers",), drop=("material", "brand", "vendor"))
    )
    assert items.attributes.column_names == ["Suppliers", *PUBLIC[2:]]
    assert items.table["text"].to_pylist() == ["Lamp"]


def test_a_quantity_is_public_only_as_a_measure(read):
    assert read("title,quantity\nRice,500 g")[1].attributes == {"quantity": "text"}
    assert read("title,quantity\nRice,500")[1].left_out == {"quantity": "stock counts"}
    assert read("title,in stock\nRice,500")[1].left_out == {"in stock": "stock counts"}


def test_packed_attributes_are_judged_one_by_one(read):
    _, report = read(
        'sku,name,categories,additional_attributes\nv,Vest,Default Category/Tops,"cost=4,material=Wool"'
    )
    assert report.samples[0]["attributes"] == {"categories": ["Tops"], "material": "Wool"}


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("Name,Financial Status,Lineitem name,Billing Street", "orders.*dmsg data orders"),
        ("Order ID,Product name,Quantity,Price", "orders"),
        ("InvoiceNo,Description,CustomerID", "orders"),
        ("Date,Customer,Product,Qty,Price", "orders"),
        ("First Name,Last Name,Email,Tags", "customers"),
        ("id,name,email", "customers"),
        ("id,name,address,postcode", "customers"),
    ],
)
def test_files_about_people_are_refused(read, header, kind):
    with pytest.raises(CatalogError, match=f"a file of {kind}"):
        read(f"{header}\n" + ",".join("x" * len(header.split(","))))


@pytest.mark.parametrize("header", ["Order number,Name,Price", "id,title,order,qty", "name,price,email"])
def test_catalogs_with_like_names_are_not(read, header):
    assert len(read(f"{header}\n" + ",".join("1" * len(header.split(","))))[0]) == 1


@pytest.mark.parametrize("content", ["\x1b]0;x\x07a,\x9b2Jb\n1,2", '[{"\\u001b[2Ja": 1, "\\u202eb": 2}]'])
def test_escape_sequences_in_names_never_reach_a_terminal(read, content):
    with pytest.raises(CatalogError, match="no column looks like a title") as refusal:
        read(content)
    assert str(refusal.value).isprintable()


WOO = {"ID": 1, "Name": "Heat (1995)", "Regular price": 12, "Sale price": 8}
BIG = {"id": 1, "title": "Heat (1995)", "Price": 12, "Sale price": 8}


@pytest.mark.parametrize(
    ("record", "drop", "left"),
    [
        (WOO, ("price",), {"Regular price", "Sale price", "year"}),
        (WOO, ("price", "Regular price", "Sale price", "Year"), set()),
        (BIG, ("regular price",), {"Price", "Sale price", "year"}),
    ],
)
def test_a_derived_column_can_be_dropped(record, drop, left):
    items, report = items_from_records([record], Columns(drop=drop))
    assert set(items.attributes.column_names) == set(report.samples[0]["attributes"]) == left
    assert not set(drop) & set(items.schema.roles.values())
    assert "dropped as asked" in report.left_out.values()


def test_a_derived_column_can_be_kept_and_one_that_is_not_derived_is_unknown():
    assert items_from_records([WOO], Columns(keep=("price",)))[0].attributes["price"].to_pylist() == [8]
    with pytest.raises(CatalogError, match="no column is named 'price'"):
        items_from_records([{"title": "Lamp", "Variant Price": 5}], Columns(drop=("price",)))
