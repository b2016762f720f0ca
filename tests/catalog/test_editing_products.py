"""Edits of products that have variants, states and derived attributes."""

import pytest

from dmsg.errors import CatalogError
from dmsg_catalog.build import build_catalog
from dmsg_catalog.reading import items_from_records
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import SPACE

SHOP = [
    {"id": "r", "title": "Scarf - Red", "type": "Knitwear", "price": 20, "status": "active", "qty": 3},
    {"id": "b", "title": "Scarf - Blue", "type": "Knitwear", "price": 22, "status": "active", "qty": 0},
    {"id": "s1", "title": "Boot", "item_group_id": "boot", "size": 41, "brand": "Fell", "price": 90},
    {"id": "s2", "title": "Boot", "item_group_id": "boot", "size": 42, "brand": "Fell", "price": 90},
    {"id": "m", "title": "Mug", "price": 8, "status": "draft", "qty": 5, "cost": 2},
]


@pytest.fixture
def editing(tmp_path):
    def start(records=SHOP):
        store = Store(tmp_path)
        store.build(items_from_records(records)[0], SPACE)

        def edit(*upserts, remove=()):
            store.edit(list(upserts), remove, SPACE)
            return store.open(SPACE)

        return edit

    return start


def on_sale(catalog, item):
    product = catalog.product(item)
    return [each["id"] for each in product["variants"] or [product] if each["available"]]


def values(catalog, item, name):
    product = catalog.product(item)
    return [each["attributes"].get(name) for each in product["variants"] or [product]]


def text(catalog, item):
    records, row = catalog.locate(catalog.rows([item])[0])
    return records.texts[row].as_py()


def test_a_variants_id_changes_it_alone_and_a_products_changes_all(editing):
    edit = editing()
    assert values(edit({"id": "s2", "price": "$95.50"}), "boot", "price") == [90, 95.5]
    assert values(edit({"id": "boot", "price": 80}), "s1", "price") == [80, 80]
    catalog = edit({"id": "boot", "Title": "Hill boot", "category": "Footwear"})
    assert text(catalog, "s2") == "Hill boot. Footwear. Fell"


def test_available_hides_and_restores(editing):
    edit = editing()
    assert on_sale(edit({"id": "s1", "available": False}), "boot") == ["s2"]
    catalog = edit({"id": "boot", "available": False})
    assert (on_sale(catalog, "boot"), catalog.count_for_sale) == ([], 1)
    assert on_sale(edit({"id": "boot", "available": True}), "boot") == ["s2"]
    assert on_sale(edit({"id": "b", "available": True}), "r") == ["r", "b"]
    catalog = edit({"id": "m", "available": True})
    assert (on_sale(catalog, "m"), values(catalog, "m", "status")) == (["m"], [None])


def test_states_and_counts_act_as_in_a_file(editing):
    edit = editing()
    assert on_sale(edit({"id": "m", "status": "active"}), "m") == ["m"]
    catalog = edit({"id": "m", "qty": 0}, {"id": "b", "qty": 7})
    assert (on_sale(catalog, "m"), on_sale(catalog, "b")) == ([], ["r", "b"])
    assert "qty" not in catalog.kinds
    edit({"id": "m", "available": False})
    assert on_sale(edit({"id": "m", "qty": 9}), "m") == []  # new stock does not undo hiding
    with pytest.raises(CatalogError, match="'cost' would not be published"):
        edit({"id": "m", "cost": 3})


def test_removing_a_variant_leaves_the_rest_even_when_repeated(editing):
    edit = editing()
    for _ in range(2):
        catalog = edit(remove=["r", "s2"])
        assert catalog.rows(["r", "s2"]).tolist() == [-1, -1]
        assert (values(catalog, "b", "price"), on_sale(catalog, "boot")) == ([22], ["s1"])
    assert len(edit(remove=["boot", "b"])) == 1


def test_new_items_join_their_products_as_in_a_fresh_build(editing):
    added = [
        {"id": "g", "title": "Scarf - Green", "type": "Knitwear", "price": 21},
        {"id": "s3", "title": "Boot", "item_group_id": "boot", "size": 43, "brand": "Fell", "price": 91},
        {"id": "m2", "title": "Mug - Large", "price": 9},
        {"id": "c1", "title": "Cap - S", "item_group_id": "cap"},
        {"id": "c2", "title": "Cap - M", "item_group_id": "cap"},
        {"id": "t", "title": "Mug tree"},
    ]
    catalog, fresh = editing()(*added), build_catalog(items_from_records(SHOP + added)[0], SPACE)
    assert len(catalog) == len(fresh) == 5
    for item in (record["id"] for record in added):
        assert (catalog.product(item), text(catalog, item)) == (fresh.product(item), text(fresh, item))


def test_a_product_with_nested_variants_can_be_added_and_written_back(editing):
    edit = editing()
    variants = [{"id": "j1", "size": 40, "price": 70}, {"id": "j2", "size": 42, "available": False}]
    catalog = edit({"id": "jacket", "title": "Jacket", "price": 60, "variants": variants})
    assert (values(catalog, "j2", "price"), on_sale(catalog, "jacket")) == ([70, 60], ["j1"])
    assert edit(catalog.product("jacket")).product("jacket") == catalog.product("jacket")


def test_nested_and_untidy_fields_are_applied(editing):
    edit = editing([{"id": "q", "title": "Song", "artists": [{"name": "A"}]}])
    assert text(edit({"id": "q", "artists": [{"name": "B"}, {"name": "C"}]}), "q") == "Song by B, C"
    assert text(edit({"id": "q", "artists": "D"}), "q") == "Song by D"
    assert edit({"id": "q", "size ": "L", "artists": []}).product("q")["attributes"] == {"size": "L"}


def test_the_paid_price_and_the_year_follow_their_sources(editing):
    edit = editing([{"id": "f", "title": "Fog (1999)", "Regular price": 10, "Sale price": 8}])
    assert values(edit({"id": "f", "Sale price": None}), "f", "price") == [10]
    assert values(edit({"id": "f", "title": "Fog (2001)"}), "f", "year") == [2001]
