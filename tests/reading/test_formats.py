"""One catalog gives the same items however it is saved, and a broken file gives the cause."""

import contextlib
import csv
import gzip
import io
import json
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmsg_catalog.items.table
from dmsg.errors import CatalogError
from dmsg_catalog.reading import items_from_records, read_items

HEADER = ["id", "title", "price", "width", "added", "sale", "tags"]
ROWS = [
    ["007", "Café crème mug", 12.5, 1200, date(2024, 3, 15), True, "kitchen, gifts"],
    ["8", 'Lamp; 12" arm, black', 1299.0, 3, date(2024, 11, 2), False, "office"],
    ["A9", "Jalapeño sauce", 4.25, 40, date(2023, 1, 31), True, None],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
TITLES = [row[1] for row in ROWS]
TABLE = {
    "id": ["007", "8", "A9"],
    "title": TITLES,
    "text": [f"{TITLES[0]}. kitchen, gifts", f"{TITLES[1]}. office", TITLES[2]],
}
ATTRIBUTES = {
    "price": [12.5, 1299.0, 4.25],
    "width": [1200, 3, 40],
    "added": ["2024-03-15", "2024-11-02", "2023-01-31"],
    "sale": [True, False, True],
    "tags": [["kitchen", "gifts"], ["office"], None],
}
PROPERTY = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def delimited(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\r\n", **dialect}).writerows(rows)
    return out.getvalue()


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet(table):
    out = io.BytesIO()
    pq.write_table(table, out)
    return out.getvalue()


def dumps(value, **options):
    return json.dumps(value, default=str, **options)


CSV = delimited()
GERMAN = """id;title;price;width;added;sale;tags
007;Café crème mug;12,50;1.200;15.03.2024;WAHR;kitchen, gifts
8;"Lamp; 12"" arm, black";1.299,00;3;02.11.2024;FALSCH;office
A9;Jalapeño sauce;4,25;40;31.01.2023;WAHR;
"""
SAVINGS = {
    "csv": CSV,
    "tabs": delimited(delimiter="\t"),
    "bars": delimited(delimiter="|"),
    "sep line": "sep=;\r\n" + delimited(delimiter=";"),
    "german excel": GERMAN.encode("utf-8-sig"),
    "all quoted, bom": delimited(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "space after comma": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "utf-16, cr": delimited(delimiter="\t", lineterminator="\r").encode("utf-16"),
    "utf-16 with no bom": CSV.encode("utf-16-le"),
    "cp1252": CSV.encode("cp1252"),
    "german excel, cp1252": GERMAN.encode("cp1252"),
    "decomposed": CSV.replace("é", "e\u0301"),
    "title above": "Spring catalog, 2024\n\n" + CSV,
    "details above": "Title,Spring catalog,,,,,\nExported,today,,,,,\n,,,,,,\n" + CSV,
    "groups above": "Item,Item,Sale,Sale,Sale,Sale,Other\n" + CSV,
    "blank rows": "\n" + CSV.replace("\r\n", "\n\n  \n,,,,,,\n"),
    "total": CSV + "Total,,1315.75,1243,,,",
    "short row": CSV.rstrip(",\r\n"),
    "trailing separator": CSV.replace("\r\n", ",\n"),
    "index column": delimited([["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))]),
    "reversed columns": delimited([row[::-1] for row in (HEADER, *ROWS)]),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "json": dumps(RECORDS, indent=2),
    "json, utf-16": dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "json lines": "\r\n\n".join(map(dumps, RECORDS)),
    "json wrapper": dumps({"name": "Shop", "links": [{"a": 1}], "data": {"products": RECORDS}}),
    "json with a name": dumps({"title": "Shop", "entries": RECORDS}),
    "json by id": dumps({r["id"]: {k: v for k, v in r.items() if k != "id"} for r in RECORDS}),
    "parquet": parquet(pa.Table.from_pylist(RECORDS)),
    "xlsx": workbook(Items=[HEADER, *ROWS]),
    "xlsx, offset": workbook(
        Notes=[["Read me"]], Items=[["Shop"], [], *([None, *r] for r in (HEADER, *ROWS))]
    ),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_same_items(read, saving):
    items, _ = read(SAVINGS[saving])
    assert items.table.to_pydict() == TABLE
    assert items.attributes.to_pydict() == ATTRIBUTES


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("cp1252", ["Men\u2019s shirt for the café", "Größere Tür", "Piñata with crème fraîche"]),
        ("cp1252", ["Mug £5", "Tea towel"]),
        ("cp1252", ["Men\u2019s shirt", "Socks"]),
        ("cp1252", ["Pâté de campagne", "Gruyère"]),
        ("cp1252", ["Gift card €20", "½ pint glass"]),
        ("cp1250", ["Żółta łódź", "Książka kucharska"]),
        ("cp1250", ["Łyżka", *(f"Canvas bag {number}" for number in range(10))]),
        ("cp1250", ["Pánské boty", "Kožený pásek"]),
        ("cp1251", ["Чайник электрический", "Лампа настольная"]),
        ("cp932", ["電気ケトル", "デスクランプ"]),
        ("utf-8", [*(f"Lamp {number}" for number in range(15_000)), "Café"]),
    ],
)
def test_encodings(read, encoding, titles):
    items, report = read(delimited([("id", "title"), *enumerate(titles)]).encode(encoding))
    assert items.table["title"].to_pylist() == titles
    assert any("is a guess" in note for note in report.notes) == (encoding != "utf-8")


def test_prices_in_pounds_as_excel_saves_them(read):
    items, _ = read("Name,Price\r\nEnamel mug,£3.99\r\nTea towel,£4.50\r\n".encode("cp1252"))
    assert items.attributes["Price"].to_pylist() == [3.99, 4.5]


def test_a_named_encoding(read):
    data = "id,title\n1,Żółta łódź".encode("cp1250")
    assert read(data, encoding="cp1250")[0].table["title"].to_pylist() == ["Żółta łódź"]
    for wrong in ("utf-8", "no-such"):
        with pytest.raises(CatalogError, match="cannot decode"):
            read(data, encoding=wrong)


def test_a_music_library_that_never_quotes(read):
    text = 'Name\tArtist\tYear\r"Open\tAna\t1999\r12" Mix\t"Big" Bo\t\r'
    items, _ = read(text.encode("utf-16"))
    assert items.table["text"].to_pylist() == ['"Open by Ana', '12" Mix by "Big" Bo']


def test_lists_of_titles(read):
    for content in ("title\nSalt, coarse\nPepper", '["Salt, coarse", "Pepper"]'):
        assert read(content)[0].table["title"].to_pylist() == ["Salt, coarse", "Pepper"]


def test_a_single_json_item(read):
    items, _ = read('{"id": 1, "title": "Lamp", "variants": [{"id": 5, "title": "Small"}]}')
    assert items.table["title"].to_pylist() == ["Lamp"]


def test_a_cell_may_hold_lines_of_prose(read):
    items, _ = read('id,title,about\n1,Lamp,"Colours:\nred, green, blue"\n2,Mug,x')
    assert items.attributes["about"].to_pylist() == ["Colours: red, green, blue", "x"]


def test_a_workbook_gives_what_its_cells_show(read):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "title", "added"], [7, "Lamp", 45366]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["C2"].number_format = "000", "d-mmm-yy"
    book.save(out)
    items, _ = read(out.getvalue())
    assert (items.table["id"][0].as_py(), items.attributes["added"][0].as_py()) == ("007", "2024-03-15")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
@pytest.mark.parametrize(("opening", "item"), [("<rss {}><channel>", "item"), ("<feed {}><author>", "entry")])
def test_xml_feeds(read, encoding, opening, item):
    closing = "</channel></rss>" if item == "item" else "</author></feed>"
    feed = (
        f'<?xml version="1.0" encoding="{encoding}"?>'
        + opening.format('xmlns:g="http://base.google.com/ns/1.0"')
        + f"<title>Shop</title><{item}><g:id>07</g:id><title><![CDATA[Café & co]]></title>"
        + f"<g:price>9.50 EUR</g:price><g:shipping><g:price>3 EUR</g:price></g:shipping></{item}>{closing}"
    )
    items, _ = read(feed.encode(encoding))
    assert items.table.to_pylist() == [{"id": "07", "title": "Café & co", "text": "Café & co"}]
    assert items.attributes.to_pylist() == [{"price": 9.5}]


def test_parquet_types(read):
    table = {
        "id": pa.array([2**63 + 1], pa.uint64()),
        "title": pa.array(["Lamp"]).dictionary_encode(),
        "price": [Decimal("12.50")],
        "kg": pa.array([0.1], pa.float32()),
        "at": pa.array([datetime(2024, 3, 15, 9, 30)], pa.timestamp("ns")),
        "size": [{"cm": 4}],
        "extra": pa.array([[("colour", "red")]], pa.map_(pa.string(), pa.string())),
        "photo": [b"\xff\xd8"],
        "nothing": [None],
        "vector": pa.array([[1, 2]], pa.list_(pa.float64(), 2)),
    }
    items, report = read(parquet(pa.table(table)), keep=("kg", "at", "extra.colour"))
    assert items.table["id"].to_pylist() == [str(2**63 + 1)] and items.latents.tolist() == [[1, 2]]
    assert items.attributes.to_pylist() == [
        {"price": 12.5, "kg": 0.1, "at": "2024-03-15 09:30:00", "size.cm": 4, "extra.colour": "red"}
    ]
    assert "'photo'" in report.notes[0]


BROKEN = {
    "row 3 has an unclosed or stray quote": 'id,title\n1,Pen\n2,"Lamp\n3,Mug\n',
    "row 2 has an unclosed or stray quote": 'id,title\n1,"Lamp\n2,"Mug"\n3,Pen\n',
    "row 2 has an unclosed quote that takes in": 'id,title,price\n1,"Lamp,5\n2,Mug,2\n3,Screen 27",9\n',
    "row 2 has an unclosed or stray": 'id,title,size\n1,"Lamp,5\n2,Screen,27"\n',
    "row 1 has an unclosed": 'id,title,"price\n1,Lamp,5\n2,Mug,"2"\n3,Pen,1\n',
    "row 2 has 4 cells and the header 3": "id,title,price\n1,Lamp, black,5\n",
    "not valid JSON.*line 2": '{"title": "Lamp"}\n{"title": "Mu',
    "not valid JSON": "[" * 100_000,
    "record 2 is '5'": '[{"title": "Lamp"}, 5]',
    "surrogate": '[{"title": "\\ud83d"}]',
    "nested more than": '{"title": "a", "x": ' + "[" * 20 + "1" + "]" * 20 + "}",
    "any of the lists 'a', 'b'": '{"a": [{"title": "x"}], "b": [{"title": "y"}]}',
    "any of the sheets 'A', 'B'": workbook(A=[HEADER, *ROWS], B=[HEADER, *ROWS]),
    "lost digits": workbook(A=[["id", "title"], [12345678901234567890.0, "Lamp"]]),
    "as a workbook": SAVINGS["xlsx"][:900],
    "Parquet file": SAVINGS["parquet"][:-20],
    "Parquet file.*UTF8": parquet(pa.table({"title": pa.array([b"\xff"]).view(pa.string())})),
    "cannot unpack": SAVINGS["gzip"][:-9],
    "error message": '{"title": "Forbidden", "status": 403}',
    "a web page": "<!DOCTYPE html><html><body>Log in</body></html>",
    "XML": '<?xml version="1.0"?><rss/>',
    "code fence": f"```csv\n{CSV}```",
    "is empty": "",
    "no items": "[]",
    "more than 2,000 columns": dumps([{"title": "a", str(i): 1} for i in range(2001)]),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_names_the_cause(read, cause):
    with pytest.raises(CatalogError, match=cause):
        read(BROKEN[cause])


def test_a_missing_file(tmp_path):
    with pytest.raises(CatalogError, match=r"gone\.csv: cannot read it: No such file"):
        read_items(tmp_path / "gone.csv")


@pytest.mark.parametrize("saving", ["csv", "short row", "json", "json lines", "parquet", "xlsx"])
def test_the_limit_on_items(read, monkeypatch, saving):
    monkeypatch.setattr(dmsg_catalog.items.table, "MAX_ITEMS", 3)
    assert len(read(SAVINGS[saving])[0]) == 3
    monkeypatch.setattr(dmsg_catalog.items.table, "MAX_ITEMS", 2)
    with pytest.raises(CatalogError, match="more than 2 rows"):
        read(SAVINGS[saving])


def test_too_much_json_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr(dmsg_catalog.items.table, "MAX_ITEMS", 2)
    with pytest.raises(CatalogError, match="more than 2 rows"):
        read("[{not}, {even}, {json}]")
    assert len(read(dumps([{"title": "{a}", "x": {"y": {"z": 1}}}, {"title": "b"}]))[0]) == 2


CELLS = st.text('ab é",;|\t', max_size=6).map(lambda text: f"x{text}x")


@PROPERTY
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"), st.booleans())
def test_any_cells_survive_either_parser(read, cells, separator, ragged):
    rows = [("id", "title", "x"), *((i, f"{i}{title}", x) for i, (title, x) in enumerate(cells))]
    items, _ = read(delimited(rows, delimiter=separator) + " \n" * ragged, keep=("x",))
    found = zip(items.table["title"].to_pylist(), items.attributes["x"].to_pylist(), strict=True)
    assert list(found) == [tuple(" ".join(cell.split()) for cell in row[1:]) for row in rows[1:]]


@PROPERTY
@given(st.lists(st.tuples(st.integers(0, 14), st.booleans()), max_size=3), st.sampled_from(",;\t"))
def test_stray_quotes_never_lose_a_row_in_silence(read, quotes, separator):
    cells = ["id", "title", "size", *(f"{column}{row}" for row in range(4) for column in "abc")]
    for place, opening in quotes:
        cells[place] = '"' + cells[place] if opening else cells[place] + '"'
    with contextlib.suppress(CatalogError):
        items, report = read("\n".join(separator.join(cells[i : i + 3]) for i in range(0, 15, 3)))
        assert len(items) + sum(entry.count for entry in report.skipped) == 4


NAMES = st.sampled_from(
    [
        "id",
        "title",
        "name",
        "artist",
        "tags",
        "vector",
        "sku",
        "attributes",
        "x",
        "",
        "price",
        "size",
        "variants",
        "qty",
        "status",
        "parent",
    ]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text("01,.$[]' -e+a", max_size=5)
VALUES = st.recursive(LEAVES, lambda v: st.lists(v, max_size=3) | st.dictionaries(NAMES, v), max_leaves=4)


@PROPERTY
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=4), max_size=4))
def test_any_records_give_sound_items_or_an_error(records):
    with contextlib.suppress(CatalogError):
        items, _ = items_from_records([{"title": f"t{i}", **record} for i, record in enumerate(records)])
        assert len(set(items.table["id"].to_pylist()) - {None, ""}) == len(items) == len(items.attributes)
        assert items.table["title"].null_count == items.table["text"].null_count == 0
        kinds = {pa.string(), pa.float64(), pa.int64(), pa.bool_(), pa.list_(pa.string())}
        assert set(items.attributes.schema.types) <= kinds
        json.dumps(items.attributes.to_pylist(), allow_nan=False)
