"""Catalog stores that release 0.1 wrote open whole."""

import numpy as np
import pytest

import dmsg
from dmsg_catalog.space import ItemSpace
from tests.catalog.toys import contents, toy_space

ITEMS = {
    "tea-1": (
        "Sencha Green Tea",
        {"brand": "Leafwell", "price": 7.25, "tags": ["tea", "green"], "warehouse bin": "A1"},
    ),
    "tea-2": (
        "Cast Iron Teapot, 1 litre",
        {"brand": "Ferrum", "price": 39, "tags": ["tea", "kitchen"], "warehouse bin": "A2"},
    ),
    "tent-1": (
        "Two-Person Tent",
        {"brand": "Ridgeway", "price": 129, "tags": ["camping"], "warehouse bin": "B7"},
    ),
    "song-1": (
        "Harbour Lights",
        {"price": 1.2, "tags": ["music"], "warehouse bin": "C1", "artist": "Mara Quell"},
    ),
    "mug-1": ("Enamel Camping Mug", {"brand": "Ferrum", "price": 9, "colour": "green"}),
}


def served(released, store):
    shop = dmsg.load(released / "model", store=released / store)
    ids = [*ITEMS, "lamp-1"]
    held = [id for id, row in zip(ids, shop.catalog.rows(ids), strict=True) if row >= 0]
    slate = shop.generate("camping", size=len(held), include=held)
    return {item.id: (item.title, item.attributes) for item in slate.items}


def test_a_store_has_its_edits_and_its_history(released):
    assert served(released, "store") == ITEMS
    store = dmsg.Store(released / "store")
    assert [info.items for info in store.versions()] == [5, 5, 5]
    store.rollback()
    assert served(released, "store")["tea-2"][0] == "Cast Iron Teapot"
    store.rollback()
    first = served(released, "store")
    assert set(first) == {*ITEMS, "lamp-1"} - {"mug-1"} and first["tea-1"][1]["price"] == 6.5


def keys_by_id(catalog):
    return dict(zip(ITEMS, catalog.keys(catalog.rows(list(ITEMS))), strict=True))


def test_the_old_starters_keys_are_read_as_they_are_and_outlive_a_later_model(released):
    folder = released / "starter-store"
    store, stored = dmsg.Store(folder), (folder / "store.json").read_bytes()
    old = ItemSpace(store.versions()[0].space, 80, 465, embed=None)  # it could not embed anything
    before = keys_by_id(store.open(old))
    assert all(np.linalg.norm(key[:80]) == pytest.approx(1, abs=0.01) for key in before.values())
    assert (folder / "store.json").read_bytes() == stored

    assert contents(store.open(toy_space("later"))) == ITEMS
    assert (folder / "store.json").read_bytes() != stored
    np.testing.assert_equal(keys_by_id(store.open(old)), before)
    for _ in range(2):
        store.rollback()
        assert contents(store.open(toy_space("later"))) == contents(store.open(old))
    assert "lamp-1" in contents(store.open(old))


@pytest.mark.parametrize("store", ["store", "starter-store"])
def test_todays_starter_serves_and_edits_a_store_without_its_file(released, store):
    (released / "shop.csv").unlink()
    shop = dmsg.load(store=released / store)
    assert contents(shop.catalog) == ITEMS
    assert shop.generate("green tea", size=1).items[0].id == "tea-1"
    versions = dmsg.Store(released / store)
    versions.edit([{"id": "tent-1", "price": 99}], ["song-1"], shop.model.space)
    expected = {item: record for item, record in ITEMS.items() if item != "song-1"}
    expected["tent-1"] = (ITEMS["tent-1"][0], ITEMS["tent-1"][1] | {"price": 99})
    assert contents(versions.open(shop.model.space)) == expected
