"""Filters over products, and the variant that a reply shows."""

import tracemalloc

import numpy as np
import pytest

from dmsg.errors import RequestError
from dmsg_catalog.build import build_catalog
from dmsg_catalog.filters import conditions_of
from dmsg_catalog.reading import items_from_records
from tests.catalog.toys import SPACE, ids, slate

NAMES = (
    "id",
    "title",
    "Color",
    "Our price",
    "Categories",
    "Maker",
    "in stock",
    "Performer",
    "Released",
    "Cost",
)
ROWS = [
    ("blue", "Hoodie", "Blue", 30, "Clothing > Hoodies", "Acme", True, None, None, 9),
    ("red", "Hoodie", "Red", 45, "Clothing > Hoodies", "Acme", True, None, None, 9),
    ("tan", "Hoodie", "Tan", 10, "Clothing > Hoodies", "Acme", False, None, None, 9),
    ("cap", "Cap", "Red", 12, "Clothing > Hats", "Lux", True, None, None, 3),
    ("gone", "Scarf", "Red", 12, "Clothing", "Lux", False, None, None, 3),
    ("duet", "Fog", None, 1, "Music", None, True, "Ann feat. Bo", "2001-05-01", 0),
    ("solo", "Sun", None, 1, "Music", None, True, "Ann & the Owls", "2010-01-31", 0),
]


@pytest.fixture(scope="module")
def catalog():
    return build_catalog(items_from_records([dict(zip(NAMES, row, strict=True)) for row in ROWS])[0], SPACE)


def chosen(catalog, filter, words=""):
    conditions = conditions_of(catalog, filter)
    choice = catalog.choose(np.flatnonzero(catalog.matching(conditions)), conditions, words)
    return ids(choice.records(range(len(choice))))


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({}, ["blue", "cap", "duet", "solo"]),
        ({"colour": "red"}, ["red", "cap"]),
        ({"colour": "tan"}, []),
        ({"colour": "red", "price": {"max": 40}}, ["cap"]),
        ({"category": "clothing"}, ["blue", "cap"]),
        ({"category": "Clothing > Hats"}, ["cap"]),
        ({"brand": {"not": ["acme"]}}, ["cap", "duet", "solo"]),
        ({"artist": "Bo"}, ["duet"]),
        ({"artist": "Ann"}, ["duet"]),
        ({"date": {"min": "2001-05", "max": 2009}}, ["duet"]),
        ({"year": {"min": 2005}}, ["solo"]),
    ],
)
def test_a_product_passes_if_a_variant_on_sale_does(catalog, filter, expected):
    assert chosen(catalog, filter) == expected


def test_the_prompts_words_pick_among_the_variants_on_sale(catalog):
    assert chosen(catalog, {"brand": "Acme"}, "a red hoodie") == ["red"]
    assert chosen(catalog, {"brand": "Acme"}, "a tan hoodie") == ["blue"]


def test_a_word_picks_the_variant_whose_title_adds_it_in_every_product():
    def product(name, *editions):
        variants = [{"id": f"{name}-{each}", "title": f"{name} {each}"} for each in editions]
        return {"id": name, "title": name, "variants": variants}

    products = [
        product("Fog", "live", "demo"),
        product("Sun", "demo", "live"),
        product("Demo", "mono", "live"),
    ]
    catalog = build_catalog(items_from_records(products)[0], SPACE)
    assert chosen(catalog, {}, "live") == ["Fog-live", "Sun-live", "Demo-live"]
    assert chosen(catalog, {}, "demo") == ["Fog-demo", "Sun-demo", "Demo"]


def test_the_last_variant_for_sale_is_named():
    variants = [{"id": "r", "available": False}, {"id": "t", "available": True}]
    items, _ = items_from_records([{"id": "vest", "title": "Vest", "variants": variants}])
    assert chosen(build_catalog(items, SPACE), {}) == ["t"]


def test_flags_match_however_the_file_spells_them_and_a_name_comes_before_a_synonym():
    names = ("id", "title", "vegan", "organic", "Category", "Genre")
    rows = [("a", "Oats", "Yes", 0, "Food", "Cereal"), ("b", "Ham", "No", 1, "Food", "Meat")]
    catalog = build_catalog(
        items_from_records([dict(zip(names, row, strict=True)) for row in rows])[0], SPACE
    )
    assert chosen(catalog, {"vegan": True}) == chosen(catalog, {"organic": False}) == ["a"]
    assert chosen(catalog, {"genre": "meat"}) == ["b"]


def test_a_slate_holds_each_product_once_and_any_variants_id_excludes_it(catalog):
    assert sorted(ids(slate(catalog, 10))) == ["blue", "cap", "duet", "solo"]
    assert sorted(ids(slate(catalog, 10, exclude=["tan"]))) == ["cap", "duet", "solo"]


def test_a_filter_on_a_private_column_says_how_to_publish_it(catalog):
    with pytest.raises(RequestError, match=r"'Cost' is private.*--keep-column 'Cost'"):
        conditions_of(catalog, {"cost": {"max": 5}})


def test_long_filters_are_not_kept(catalog):
    chosen(catalog, {"brand": "Acme"})
    tracemalloc.start()
    try:
        for request in range(10):
            chosen(catalog, {"brand": [f"{request} {number}" * 100 for number in range(1_000)]})
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 500_000  # one such filter is larger
