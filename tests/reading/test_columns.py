"""Columns, ids, attributes and vectors: the rules that every format shares."""

import dataclasses
import json
import re

import numpy as np
import pyarrow as pa
import pytest

from dmsg.errors import CatalogError
from dmsg_catalog.reading import Columns, items_from_records, with_flags


def ids(items):
    return items.table["id"].to_pylist()


def skipped(report):
    return {entry.reason: entry.rows for entry in report.skipped}


@pytest.mark.parametrize(
    ("header", "key", "title", "artist"),
    [
        ("Title,URL handle,Vendor,SKU,Option1 name,SEO title", "URL handle", "Title", None),
        ("sku,store_view_code,product_type,name,meta_title,url_key", "sku", "name", None),
        ("item-name,item-description,listing-id,seller-sku,product-id", "seller-sku", "item-name", None),
        ("id,title,description,gtin,item_group_id", "id", "title", None),
        ("TITLE,DESCRIPTION,TAGS,VARIATION 1 NAME,SKU", "SKU", "TITLE", None),
        ("handleId,fieldType,name,sku", "handleId", "name", None),
        ("Product ID [Non Editable],Name *,Reference #", "Product ID [Non Editable]", "Name *", None),
        ("Item number,Title,Custom label (SKU)", "Item number", "Title", None),
        ("Artikelnummer,Bezeichnung,Preis", "Artikelnummer", "Bezeichnung", None),
        ("Référence,Désignation", "Référence", "Désignation", None),
        ("Item #,Description,UPC", "Item #", "Description", None),
        ("Part No.,Description", "Part No.", "Description", None),
        ("movieId,movie_title,director_id_list,genre_id", "movieId", "movie_title", None),
        ("Track URI,Track Name,Album Name,Artist Name(s),ISRC", "Track URI", "Track Name", "Artist Name(s)"),
        ("Name,Album Artist,Artist,Album,Track Number", None, "Name", "Artist"),
        ("#,Track Title,Artist,BPM", None, "Track Title", "Artist"),
        ("Catalog#,Artist,Title,Label,release_id", "release_id", "Title", "Artist"),
        ("id,artist", "id", "artist", None),
    ],
)
def test_usual_headers_need_no_options(read, header, key, title, artist):
    names = header.split(",")
    items, report = read(
        "\n".join([header, *(",".join(f"r{r}c{c}" for c in range(len(names))) for r in "12")])
    )
    assert (report.id_column, report.title_column, report.roles.get("artist")) == (key, title, artist)
    text = f"r1c{names.index(title)}" + (f" by r1c{names.index(artist)}" if artist else "")
    assert items.table["text"][0].as_py().split(". ")[0] == text


def test_text_is_the_title_and_what_describes_it(read):
    items, _ = read("id,title,artist,genre,tags,cost\n1,Halo,Ana Vey,pop,calm|slow,3\n2,Rain,,field,,4")
    assert items.table["text"].to_pylist() == ["Halo by Ana Vey. pop. calm, slow", "Rain. field"]
    assert items.table["title"].to_pylist() == ["Halo", "Rain"]
    assert read("title,description\nLamp,<p>Bright</p>")[0].table["text"].to_pylist() == ["Lamp. Bright"]
    assert items.table.schema.types == [pa.string()] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,Product", "among 'a', 'b'; name one with --title-column"),
        ("1,Lamp\n2,Mug", "--title-column"),
        ("id,category_name\n1,Lamps", "--title-column"),
        ("id,title,description\n1,,Bright", "no row has a title in 'title'"),
        ("id,Title (en),Title (de)\n1,Lamp,Lampe", "could be the title; name one with --title-column"),
        ("id,title,title\n1,Lamp,Lampe", "--title-column"),
        ("item_id,product_id,title\n1,7,Lamp", "could be the id; name one with --id-column"),
        ("id,title\n7,Lamp\n\n7,Mug", "'7' in 'id' is 'Lamp' in row 2 but 'Mug' in row 4.*--id-column"),
        ("id,title,artist\n7,Halo,A\n7,Halo,B", "'Halo by A' in row 2 but 'Halo by B'"),
        ("id,title\n4.00638E+12,Lamp", "lost digits"),
        ("id,title\n", "no items"),
    ],
)
def test_doubt_stops_with_the_cause(read, text, message):
    with pytest.raises(CatalogError, match=r"^upload: ") as refusal:
        read(text)
    assert re.search(message, with_flags(str(refusal.value)))


def test_options_settle_doubt(read):
    assert len(read("Details,Values\nthing,price\nLamp,5", title="thing")[0]) == 1
    items, _ = read("Report\nA,B,id\nx,Lamp,1\ny,Mug,1", id="a", title="b")
    assert items.table.to_pydict() == {"id": ["x", "y"], "title": ["Lamp", "Mug"], "text": ["Lamp", "Mug"]}
    with pytest.raises(CatalogError, match=r"no column is named 'z', as the id-column option.*are 'id'"):
        read("id,title\n1,Lamp", id="z")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["007", "7", "NA", "null", "1e5", "a&amp;b"], ["007", "7", "NA", "null", "1e5", "a&amp;b"]),
        (["7.0", "8.0"], ["7", "8"]),
        (['="007"'], ["007"]),
        (["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"]),
        ([7.0, 4006381333931.0], ["7", "4006381333931"]),
        ([2**80 + 1, "x", 7.0], [str(2**80 + 1), "x", "7"]),
    ],
)
def test_ids_stay_text(read, given, expected):
    records = [{"id": value, "title": f"Lamp {place}"} for place, value in enumerate(given)]
    assert ids(items_from_records(records)[0]) == ids(read(json.dumps(records))[0]) == expected


def test_content_ids_outlast_order_price_and_format(read):
    before, report = read("#,title,brand,price\n1,Lamp,Acme,5\n2,Lamp,Lux,6\n3,Mug,Acme,2")
    records = [
        {"Title": "Mug", "Brand": "Acme", "cheap": True},
        {"Title": "Pen", "Brand": "Acme"},
        {"Title": "Lamp", "Brand": "Acme", "price": 9},
    ]
    after = ids(items_from_records(records)[0])
    assert report.id_column is None and len(set(ids(before))) == 3
    assert [after[2], after[0]] == [ids(before)[0], ids(before)[2]]
    assert ids(before)[2] == "cf658ea3e41db95c"  # users store these


def test_content_ids_tell_namesakes_apart_and_merge_copies(read):
    items, report = read("title,size\nShirt,S\nShirt,M\nShirt,S")
    reordered, _ = read("size,title\nM,Shirt\nS,Shirt")
    assert items.variants.ids.to_pylist() == reordered.variants.ids.to_pylist()[::-1]
    assert len(set(items.variants.ids.to_pylist())) == 2
    assert skipped(report) == {"repeating an earlier item": [4]}


def test_an_empty_id_column_gives_way_and_a_missing_sku_is_made_up(read):
    items, report = read("ID,SKU,Name\n,a,Lamp\n,b,Mug\n,,Pen")
    assert report.id_column == "SKU" and ids(items)[:2] == ["a", "b"] and len(ids(items)[2]) == 16
    assert "got an id from their content: 1" in report.notes[0]


def test_skipped_rows_are_reported_by_number(read):
    items, report = read(
        "Stock list\nid,title,price\n1,Lamp,5\n1,,6\n,,\n,Pen,1\nid,title,price\n1,Lamp,7\n2,Mug,2\n,Total,21"
    )
    assert ids(items) == ["1", "2"] and items.attributes["price"].to_pylist() == [5, 2]
    assert skipped(report) == {
        "blank": [5],
        "repeating a variant": [4],
        "repeating the header": [7],
        "a total": [10],
        "with no id": [6],
        "repeating an earlier item": [8],
    }


def test_picture_rows_are_reported_but_are_no_warning(read):
    healthy = (
        "Handle,Title,Option1 Value,Variant Price,Image Src\ntee,Tee,S,9,a.jpg\ntee,,M,9,\ntee,,,,b.jpg\n"
    )
    _, report = read(healthy)
    assert "Skipped 1 row, with only a picture or a rule: 4" in report.lines()
    assert report.warnings() == []
    assert read(healthy + "tee,,M,11,c.jpg")[1].warnings() == ["Skipped 1 row, repeating a variant: 5"]


def test_an_item_may_be_called_total(read):
    assert len(read("id,title\n1,Title\n2,Total")[0]) == 2
    assert len(read("title,brand\nLamp,Acme\nTotal,Fage")[0]) == 2


def test_the_report_is_bounded_plain_text(read):
    _, report = read("id,title,\x1b[2Jx\n1,Lamp,a\n" + "2,,\n" * 5000)
    assert "Skipped 5,000 rows, with no title: 3, 4, 5, 6, 7, ..." in report.lines()
    assert all(line.isprintable() for line in report.lines())
    assert len(json.dumps(dataclasses.asdict(report))) < 1_000


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("Salt &amp; pepper &#8211; 12&quot;", 'Salt & pepper \N{EN DASH} 12"'),
        ("Tom &amp;amp; Jo", "Tom & Jo"),
        ("R&D ?a=1&copy=2 &notes;", "R&D ?a=1&copy=2 &notes;"),
        (" Cafe\u0301\xa0 \x1b[1mmug\0\n2", "Café mug 2"),
        ("<Untitled> 👩\u200d🔬", "<Untitled> 👩\u200d🔬"),
        ("None", "None"),
        (1989, "1989"),
    ],
)
def test_titles_are_tidied(given, expected):
    assert items_from_records([{"title": given}])[0].table["title"].to_pylist() == [expected]


def attribute(values, name="x"):
    records = [{"id": i, "title": f"t{i}", name: v} for i, v in enumerate(values)]
    items, report = items_from_records(records, Columns(keep=(name,)))
    return items.attributes[name], report


@pytest.mark.parametrize(
    ("given", "expected", "kind"),
    [
        (["$1,299.00", "$5.50", "-$2", ""], [1299, 5.5, -2, None], "double"),
        (["$1,299", "$5"], [1299, 5], "int64"),
        (["1.299 €", "5 €"], [1299, 5], "int64"),
        (["12,50", "1.299,00", "1\xa0000,5"], [12.5, 1299, 1000.5], "double"),
        (["15.00 USD", "USD 1.25"], [15, 1.25], "double"),
        (["1,234,567", "1,250"], [1234567, 1250], "int64"),
        (["1.250", ".5", "1.5E+01"], [1.25, 0.5, 15], "double"),
        (["1.5e3", "\uff11\uff12"], [1500, 12], "int64"),
        (["1.5", "2,5"], [1.5, 2.5], "double"),
        (["0.125", 1.125], [0.125, 1.125], "double"),
        ([12.0, "13", 14], [12, 13, 14], "int64"),
        ([1.5, float("nan"), float("inf"), "n/a", "#REF!", "1e+999"], [1.5, *[None] * 5], "double"),
        (["TRUE", False, "Falsch", None], [True, False, False, None], "bool"),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"], "string"),
        (["1/31/2024", "1/2/2024"], ["2024-01-31", "2024-01-02"], "string"),
        (["1/31/2024, 9:30", "1/2/2024"], ["2024-01-31 9:30", "2024-01-02"], "string"),
        (['["a", "b"]', "['it\\'s']", "[]"], [["a", "b"], ["it's"], None], "list<item: string>"),
        ([["a", 1, None, " "], "b", []], [["a", "1"], ["b"], None], "list<item: string>"),
    ],
)
def test_attributes_get_types(given, expected, kind):
    column, _ = attribute(given)
    assert (column.to_pylist(), str(column.type)) == (expected, kind)


@pytest.mark.parametrize(
    "values", [["02134", "10001"], ["12345678901234567"], ["12E3"], ["+4912345"], ["None", "NA"], ["S", "8"]]
)
def test_codes_and_words_stay_text(values):
    assert attribute(values)[0].to_pylist() == values


def test_some_names_are_always_text():
    assert attribute(["311"], "artist")[0].to_pylist() == ["311"]
    assert attribute([4006381333931.0], "Barcode")[0].to_pylist() == ["4006381333931"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1,250", "3"], "'1,250' may hold thousands or decimals"),
        (["5", "6", "on request"], "'on request' is not a plain number"),
        (["$5", "€5"], "not all in one currency"),
        (["5 kg", "500 g"], "'5 kg' is not a plain number"),
        (["01/02/2024"], "day or the month first"),
    ],
)
def test_doubtful_values_stay_text_and_the_report_says_why(values, cause):
    column, report = attribute(values)
    assert column.to_pylist() == values and cause in report.notes[0]


def test_other_columns_settle_the_decimal_mark(read):
    assert read("title;price;width\nLamp;12,5;1.200")[0].attributes["width"].to_pylist() == [1200]
    assert read("title;price;depth\nLamp;12.5;1.200")[0].attributes["depth"].to_pylist() == [1.2]
    assert read("title\twidth\nLamp\t1.200")[0].attributes["width"].to_pylist() == ["1.200"]
    assert read("title;width\nLamp;1.200")[0].attributes["width"].to_pylist() == ["1.200"]
    items, _ = items_from_records([{"title": "Lamp", "price": "12,5", "width": "1.200"}])
    assert items.attributes["width"].to_pylist() == ["1.200"]


def test_a_stray_cell_does_not_turn_a_column_into_text():
    column, report = attribute(["$5", "on request", "$7.50"], "price")
    assert column.to_pylist() == [5, None, 7.5] and "1, such as 'on request'" in report.notes[0]
    days = [f"{month}/{day}/2024" for month in (1, 3, 5) for day in range(1, 32)]
    column, report = attribute([*days, "11/31/2024"])
    assert column.to_pylist()[-2:] == ["2024-05-31", None] and "no date were left empty: 1" in report.notes[0]


def test_plural_columns_are_lists(read):
    items, _ = read('title,Tags,genres,category\nLamp,"a, b\\, c",x|y,"Pots, Pans"')
    expected = {"Tags": ["a", "b, c"], "genres": ["x", "y"], "category": "Pots, Pans"}
    assert items.attributes.to_pylist() == [expected]


def test_long_values_are_cut():
    page = "<style>p {}</style><p>A <b>bright</b>&nbsp;lamp.</p><p>" + "word " * 500
    column, _ = attribute([page], "Body (HTML)")
    text = column[0].as_py()
    assert text.startswith("A bright lamp. word") and len(text) == 300 and text.endswith("…")
    assert len(attribute(["é" * 9000])[0][0].as_py()) == 2000
    assert len(attribute([list(range(500))])[0][0]) == 100


def test_no_attributes_still_has_the_rows(read):
    assert read("id,title,empty\n1,Lamp,\n2,Mug,")[0].attributes.shape == (2, 0)


def test_nested_records():
    track = {"id": "t1", "name": "Halo", "artists": [{"name": "A"}, {"name": "B"}], "album": {"year": 2001}}
    items, _ = items_from_records(
        [{"track": track, "attributes": {"mood": "calm"}, "grid": [[1], [2, 3]]}], Columns(keep=("grid",))
    )
    assert items.table.to_pylist() == [{"id": "t1", "title": "Halo", "text": "Halo by A, B. calm"}]
    assert items.attributes.to_pylist() == [
        {
            "track.artists.name": ["A", "B"],
            "track.album.year": 2001,
            "mood": ["calm"],
            "grid": ["1", "2", "3"],
        }
    ]


@pytest.mark.parametrize("vector", [[1, 0.5], np.array([1, 0.5]), "[1, 5e-1]", "[ 1.   0.5]", "1;.5"])
def test_supplied_vectors(vector):
    records = [{"id": 0}, {"id": 1, "title": "a"}, {"id": 1, "title": "a"}]
    items, report = items_from_records([*records, {"id": 2, "title": "b", "Embedding": vector}])
    np.testing.assert_array_equal(
        items.latents, np.array([[np.nan, np.nan], [1, 0.5]], np.float32), strict=True
    )
    assert report.roles["vector"] == "Embedding" and not items.attributes.column_names


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1, 2, 3], "has 3 numbers, but record 1 has 2"),
        ([1, float("nan")], "must be finite"),
        ([1, None], "must be finite"),
        ([0, 0], "not all zero"),
        (["a", "b"], "not a list of finite numbers"),
    ],
)
def test_bad_vectors_name_their_record(vector, message):
    with pytest.raises(CatalogError, match=f"record 2: 'vector' .*{message}"):
        items_from_records([{"title": "a", "vector": [1, 2]}, {"title": "b", "vector": vector}])
