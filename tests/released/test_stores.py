"""Catalog stores that release 0.1 wrote open whole."""

import dmsg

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
