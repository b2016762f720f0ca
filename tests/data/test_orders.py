import csv
import json
from datetime import datetime

import pytest

from dmsg.errors import DataError
from dmsg.training.data.directory import read_dataset
from dmsg.training.data.order_lines import read_dates
from dmsg_catalog.reading import read_items

SHOPIFY = """\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Billing Name,Cancelled at,Id
#4,dee@example.com,paid,2026-11-04 09:00:00 +0100,1,Mug,8.00,007,Dee Doe,2026-11-05 10:00:00 +0100,94
#4,dee@example.com,,2026-11-04 09:00:00 +0100,1,Tea,4.00,T-1,,,
#3,cy@example.com,refunded,2026-11-03 09:00:00 +0100,1,Mug,8.00,007,Cy Doe,,93
#3,cy@example.com,,2026-11-03 09:00:00 +0100,1,Spoon,1.00,S-1,,,
#2,bob@example.com,partially_refunded,2026-11-02 00:30:00 +0100,2,Tea,4.00,T-1,Bob Doe,,92
#2,bob@example.com,,2026-11-02 00:30:00 +0100,1,Shipping Box,2.00,,,,
#1,ann@example.com,paid,2026-11-01 09:00:00 +0100,1,Mug,8.00,007,Ann Doe,,91
#1,ann@example.com,,2026-11-01 09:00:00 +0100,1,Tea,4.00,T-1,,,
#1,ann@example.com,,2026-11-01 09:00:00 +0100,1,Shipping Protection,1.00,,,,
"""  # noqa: E501
# The same two orders, [A, B] and then [B], as other shops save them.
EXPORTS = {
    "plain": "order,item\n1,A\n1,B\n1,A\n2,B\n",
    "woocommerce, a row for each line": (
        "Order Number,Order Status,Order Date,First Name (Billing),SKU,Item #,Item Name,Quantity (- Refund)\n"
        "2,Completed,2026-11-02 10:00,Doe,B,1,Belt,1\n2,Completed,2026-11-02 10:00,Doe,C,2,Cap,0\n"
        "3,Failed,2026-11-03 10:00,Doe,C,1,Cap,1\n"
        "1,Processing,2026-11-01 10:00,Doe,A,1,Apron,1\n1,Processing,2026-11-01 10:00,Doe,B,2,Belt,1\n"
    ),
    "woocommerce, numbered columns": (
        "order_id,order_date,status,billing_last_name,Product Item 1 Name,Product Item 1 id,"
        "Product Item 1 SKU,Product Item 2 Name,Product Item 2 id,Product Item 2 SKU\n"
        "1,2026-11-01,completed,Doe,Apron,11,A,Belt,12,B\n2,2026-11-02,wc-completed,Doe,Belt,12,B,,,\n"
        "3,2026-11-02,wc-cancelled,Doe,Cap,13,C,,,\n"
    ),
    "woocommerce analytics": (
        "Date,Order #,Status,Customer,Product(s),Items sold\n"
        '2026-11-02 10:00:00,2,completed,Doe,3× B,3\n2026-11-01 10:00:00,1,completed,Doe,"1× A, 2× B",3\n'  # noqa: RUF001
    ),
    "an accounting package": (
        "InvoiceNo;StockCode;Description;Quantity;InvoiceDate;UnitPrice;CustomerName\n"
        "2;B;BELT;1;01/12/2026 08:00;2,50;Doe\n1;A;APRON;1;30/11/2026 17:00;9,00;Doe\n"
        "1;B;BELT;4;30/11/2026 17:00;2,50;Doe\n1;POST;POSTAGE;1;30/11/2026 17:00;5,00;Doe\n"
        "C3;C;CAP;-1;02/12/2026 08:00;3,00;Doe\n4;D;found;9;02/12/2026 08:00;0,00;\n;;;;;;\n"
    ),
    "a buyer's title": "Order ID,Title,SKU\n1,Mrs Doe,A\n1,Mrs Doe,B\n2,Mr Doe,B\n",
    "json lines": "".join(
        json.dumps({"basket_id": order, "product_id": item, "timestamp": 1_790_000_000 + order}) + "\n"
        for order, item in ((2, "B"), (1, "A"), (1, "B"))
    ),
}


@pytest.fixture
def imported(dmsg_data, tmp_path):
    def run(text, *options, encoding="utf-8"):
        (tmp_path / "orders.csv").write_text(text, encoding=encoding)
        return dmsg_data("orders", tmp_path / "orders.csv", "--out", tmp_path / "out", *options)

    return run


def slates(tmp_path, split="train"):
    return [json.loads(line)["items"] for line in (tmp_path / f"out/{split}.jsonl").read_text().splitlines()]


def items(tmp_path):
    return list(csv.DictReader((tmp_path / "out/items.csv").read_text().splitlines()))


def test_shopify_orders_lose_refunds_postage_and_buyers(imported, tmp_path):
    result = imported(SHOPIFY, "--before", "2026-11-02")
    assert "Left out 4 lines of refunded or cancelled orders" in result.stdout
    assert slates(tmp_path) == [["007", "T-1"]]
    assert slates(tmp_path, "validation") == [["T-1", "Shipping Box"]]
    assert {"id": "007", "title": "Mug", "price": "8.00"} in items(tmp_path)
    written = result.output + "".join(file.read_text() for file in (tmp_path / "out").iterdir())
    assert "Doe" not in written and "example.com" not in written
    assert [example.prompt for example in read_dataset(tmp_path / "out").train] == [""]


@pytest.mark.parametrize("export", EXPORTS)
def test_each_kind_of_export_gives_the_same_orders(imported, tmp_path, export):
    result = imported(EXPORTS[export])
    assert slates(tmp_path) == [["A", "B"], ["B"]], result.output
    assert sorted(item["id"] for item in items(tmp_path)) == ["A", "B"]
    assert "Doe" not in str(items(tmp_path))


def test_the_last_fifth_is_held_out_and_an_item_has_its_usual_name(imported, tmp_path):
    rows = [
        f"{day},{day},Café {day},2026-03-{day:02}\n{day},x,Tray,2026-03-{day:02}\n"
        for day in range(20, 0, -1)
    ]
    imported("Nr,What,Called,When\n99,x,damaged,2026-02-01\n" + "".join(rows), *OPTIONS, encoding="utf-16")
    assert [slate[0] for slate in slates(tmp_path, "validation") + slates(tmp_path, "test")] == [
        "17",
        "18",
        "19",
        "20",
    ]
    assert {"Tray", "Café 3"} < {item["title"] for item in items(tmp_path)}


OPTIONS = (
    "--order-column",
    "nr",
    "--item-column",
    "what",
    "--name-column",
    "called",
    "--date-column",
    "when",
)


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (["02/03/2026", "25/03/2026"], datetime(2026, 3, 2)),
        (["02/03/2026 1:05 PM", "02/25/2026"], datetime(2026, 2, 3, 13, 5)),
        (["02.03.2026", "04.03.2026", "2026-03-05"], datetime(2026, 3, 2)),
        (["3/2/26", "3/4/26"], datetime(2026, 3, 2)),
        (["November 2, 2026 10:00 am"], datetime(2026, 11, 2, 10)),
    ],
)
def test_days_and_months_are_told_apart(texts, first):
    assert read_dates(texts)[texts[0]] == first


def test_dates_of_both_kinds_are_refused():
    with pytest.raises(DataError, match="day first"):
        read_dates(["25/03/2026", "03/25/2026"])


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("id,title\n1,Tea\n", [], "name one with --order-column"),
        ("order,total\n1,9\n", [], "name one with --item-column"),
        ("order,item\n1,A\n", ["--item-column", "sku"], "'sku'"),
        ("order,item\n1,A\n", ["--before", "2026-01-01"], "--before needs"),
        ("order,item,date\n1,A,soon\n", [], "'soon' is not a date"),
        ("order,item,date\n1,A,2026-02-01\n", ["--before", "2026-01-01"], "no order is dated before"),
        ("order,item,quantity\n1,A,-1\n", [], "no line of the file sold anything"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(imported, tmp_path, text, options, cause):
    result = imported(text, *options)
    assert result.exit_code == 1 and cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_real_orders(dmsg_data, shared_data, tmp_path):
    dmsg_data(
        "orders", shared_data / "orders/orders.csv", "--before", "2011-07-18", "--out", tmp_path / "out"
    )
    assert [len(slates(tmp_path, split)) for split in ("train", "validation", "test")] == [5185, 349, 349]
    assert not {"POST", "DOT", "M", "C2", "BANK CHARGES", "AMAZONFEE"} & {
        item["id"] for item in items(tmp_path)
    }


PRODUCTS = """\
Handle,Title,Vendor,Type,Option1 Name,Option1 Value,Variant SKU,Variant Price
mug,Mug,Kiln,Cups,Colour,Red,007,8.00
mug,,,,,Blue,008,8.00
tea,Tea,Leaf,Drinks,Size,100 g,,4.00
tea,,,,,250 g,,9.00
tray-1,Tray,Kiln,Serving,Title,Default Title,,5.00
tray-2,Tray,Oak,Serving,Title,Default Title,,7.00
jug,Jug,Kiln,Serving,Title,Default Title,J,6.00
jug-copy,Old jug,Kiln,Serving,Title,Default Title,J,6.00
"""


def test_with_a_catalog_lines_become_its_products(imported, tmp_path):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    lines = "1,007,Old name\n1,008,Mug - Blue\n1,,Tea - 250 g\n2,,Tray\n2,tray-2,Tray\n2,X,Gone\n3,J,Jug\n"
    result = imported("order,sku,item name\n" + lines, "--catalog", tmp_path / "products.csv")
    assert slates(tmp_path) == [["mug", "tea"], ["tray-2"], ["jug"]]
    assert "Left out 2 items that are not in the catalog" in result.stdout
    assert read_dataset(tmp_path / "out").items.table == read_items(tmp_path / "products.csv")[0].table


def test_a_catalogs_column_options_stay_with_the_directory_until_it_is_replaced(imported, tmp_path):
    (tmp_path / "products.csv").write_text("id,code,title,label\n1,A,x,Apron\n2,B,y,Belt\n")
    options = ("--id-column", "code", "--title-column", "label")
    imported(EXPORTS["plain"], "--catalog", tmp_path / "products.csv", *options)
    assert read_dataset(tmp_path / "out").items.table["title"].to_pylist() == ["Apron", "Belt"]
    assert "describe a --catalog" in imported(EXPORTS["plain"], "--force", *options).stderr
    imported(EXPORTS["plain"], "--force")
    assert read_dataset(tmp_path / "out").items.table["title"].to_pylist() == ["A", "B"]


@pytest.mark.parametrize(
    ("catalog", "cause"), [("id,title\n1,Kettle\n", "has an id, SKU or title in"), (SHOPIFY, "orders")]
)
def test_the_wrong_catalog_is_refused_and_never_copied(imported, tmp_path, catalog, cause):
    (tmp_path / "wrong.csv").write_text(catalog)
    result = imported(SHOPIFY, "--catalog", tmp_path / "wrong.csv")
    assert result.exit_code == 1 and cause in result.stderr
    assert not (tmp_path / "out").exists()
