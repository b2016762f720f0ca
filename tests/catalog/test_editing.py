import random
from dataclasses import replace

import numpy as np
import pytest

from dmsg.errors import CatalogError
from dmsg_catalog.build import build_catalog
from dmsg_catalog.reading import items_from_records
from dmsg_catalog.store import editing
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import LATENT, SPACE, contents, ids, shop, slate, toy_space


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store.build(shop(40), SPACE)
    return store


def edited(store, upserts, removals=(), space=SPACE):
    info = store.edit(upserts, removals, space)
    catalog = Store(store.location).open(space)
    assert (catalog.version, len(catalog)) == (info.version, info.items)
    return catalog


def test_a_removed_item_is_gone_and_cannot_be_included(store):
    gone = ids(slate(store.open(SPACE)))
    catalog = edited(store, [], [*gone, "never there"])
    assert len(found := ids(slate(catalog, 100))) == 35
    assert not set(gone) & set(found)
    assert catalog.rows(gone).tolist() == [-1] * 5
    assert slate(edited(store, [], found), max_per={"brand": 1}) == []


def test_an_upsert_changes_only_the_fields_given_and_embeds_only_new_text(store):
    embedded = []
    upserts = [
        {"id": "i1", "Price": "9.5", "new": None, "tags": "solo"},
        {"id": "i2", "title": "Salt &amp; pepper", "attributes": {"brand": "1.10"}},
        {"id": 7, "title": "Seven", "size": {"cm": 3}},
    ]
    catalog = edited(store, upserts, space=toy_space(embedded=embedded))
    items = contents(catalog)
    assert items["i1"] == ("i thing 1", {"brand": "Brand 1", "price": 9.5, "tags": ["solo"]})
    assert items["i2"] == ("Salt & pepper", {"brand": "1.10", "price": 2, "tags": ["t2", "u2"], "new": True})
    assert items["7"] == ("Seven", {"size.cm": 3})
    assert embedded == ["Salt & pepper", "Seven"]
    assert sorted(ids(slate(catalog, filter={"price": {"min": 9, "max": 9.9}}))) == ["i1", "i9"]
    assert ids(slate(catalog, filter={"size.cm": 3})) == ["7"]
    assert catalog.info()["attributes"]["size.cm"] == {"type": "integer", "min": 3, "max": 3}
    assert edited(store, upserts).version == catalog.version


def test_a_track_keeps_its_artist_and_an_item_its_supplied_vector(tmp_path):
    store, embedded, vector = Store(tmp_path), [], np.eye(LATENT)[2].tolist()
    store.build(
        items_from_records([{"id": "t", "title": "Blue", "artist": "Ann", "vector": vector}])[0], SPACE
    )
    space = toy_space(embedded=embedded)
    edited(store, [{"id": "t", "title": "Red"}], space=space)
    catalog = edited(store, [{"id": "t", "artist": "Bo"}], space=space)
    assert embedded == ["Red by Ann", "Red by Bo"]
    assert catalog.keys(catalog.rows(["t"]))[0, :LATENT].tolist() == vector
    catalog = edited(store, [{"id": "t", "vector": None}])
    assert catalog.keys(catalog.rows(["t"]))[0, :LATENT].tolist() != vector


@pytest.mark.parametrize(
    ("upsert", "message"),
    [
        ({"title": "No id"}, "upsert 2 needs an id"),
        ({"id": "new"}, "'new' needs a title"),
        ({"id": "i1", "title": None}, "'i1' needs a title"),
        ({"id": "i1", "price": "cheap"}, "'i1': price takes a number"),
        ({"id": "i1", "brand": ["a", "b"]}, "'i1': brand takes text"),
        ({"id": "i1", "cost": 3}, "'cost' would not be published"),
        ({"id": "i1", "vector": [1.0, 2.0]}, "2 numbers each"),
        ({"id": "i1", "brand": "\ud800"}, "surrogate"),
        ({"id": "x" * 1001, "title": "Long"}, "1 to 1,000 characters"),
        ({"id": "\ud800", "title": "Half"}, "surrogate"),
        ({"id": "i1", "price": 1, "Price": 2}, "gives 'price' twice"),
        ({"id": "i1", "available": "perhaps"}, "available takes true or false"),
        ({"id": "i1", "group": "i2"}, "not in the group 'i2'"),
        ({"id": "i1", "description": "ann@example.com"}, "would not be published"),
        ({"id": "i1", "\x1b[2Jcost": 1}, "the field 'cost' would"),
        ({"id": "i1", **{f"f{n}": 1 for n in range(2000)}}, "at most 2,000 attributes"),
        ({"id": "i9", "price": 1}, "both upserted and removed"),
    ],
)
def test_a_bad_edit_changes_nothing(store, upsert, message):
    before = store.versions()
    with pytest.raises(CatalogError, match=message):
        store.edit([{"id": "i0", "title": "Fine"}, upsert], ["i9"], SPACE)
    assert store.versions() == before


def test_one_text_is_not_a_list_of_ids(store):
    with pytest.raises(CatalogError, match="as a list"):
        store.edit([], "12", SPACE)


@pytest.mark.parametrize("limit", [editing.MAX_EDITED, 6])
def test_any_run_of_edits_serves_like_a_fresh_build(store, monkeypatch, limit):
    monkeypatch.setattr(editing, "MAX_EDITED", limit)
    rng, expected, folds = random.Random(0), contents(store.open(SPACE)), 0
    for step in range(15):
        *changed, gone = (f"i{row}" for row in rng.sample(range(60), 4))
        upserts = [{"id": item, "title": f"{item} {step}", "brand": f"Brand {step}"} for item in changed]
        for upsert in upserts:
            attributes = expected.get(upsert["id"], ("", {}))[1]
            expected[upsert["id"]] = upsert["title"], {**attributes, "brand": upsert["brand"]}
        expected.pop(gone, None)
        catalog = edited(store, upserts, [gone])
        folds += store.versions()[-1].edits is None
        assert contents(catalog) == expected
    records = [{"id": item, "title": title, **attributes} for item, (title, attributes) in expected.items()]
    items = items_from_records(records)[0]
    titles_only = items.table.set_column(2, "text", items.table["title"])  # as the toy shop embeds
    fresh = build_catalog(replace(items, table=titles_only), SPACE)
    for fields in ({}, {"max_per": {"brand": 1, "tags": 2}}, {"filter": {"brand": ["Brand 1", "Brand 14"]}}):
        assert slate(catalog, 8, **fields) == slate(fresh, 8, **fields)
    assert bool(folds) == (limit == 6)
