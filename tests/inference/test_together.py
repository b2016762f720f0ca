"""The starter, on the sample catalog that it never saw: kits, complements, and one kind of thing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmsg
from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.reading import read_items

SHOP = [
    ("tent-1", "Ridge Two-Person Tent", "Tents", 120),
    ("tent-2", "Summit Solo Tent", "Tents", 150),
    ("tent-3", "Family Dome Tent", "Tents", 210),
    ("tent-4", "Festival Pop-Up Tent", "Tents", 45),
    ("tent-5", "Four Season Tunnel Tent", "Tents", 320),
    ("bag-1", "Down Sleeping Bag", "Sleeping Bags", 90),
    ("bag-2", "Summer Sleeping Bag", "Sleeping Bags", 40),
    ("mat-1", "Inflatable Sleeping Mat", "Sleeping Mats", 50),
    ("mat-2", "Foam Sleeping Pad", "Sleeping Mats", 15),
    ("lamp-1", "Rechargeable Headlamp", "Headlamps", 25),
    ("lamp-2", "Trail Headlamp 400", "Headlamps", 35),
    ("stove-1", "Pocket Gas Stove", "Stoves", 30),
    ("ink-1", "Black Printer Ink", "Ink", 20),
    ("rouge-1", "Matte Red Lipstick", "Lipsticks", 12),
]
COLUMNS = ("id", "title", "category", "price")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "shop.csv").write_text("\n".join(",".join(map(str, row)) for row in [COLUMNS, *SHOP]))
    return dmsg.load(catalog=folder / "shop.csv")


def kinds(slate):
    return [item.id.split("-")[0] for item in slate.items]


@pytest.mark.parametrize("seed", range(5))
def test_a_kit_gets_one_of_each_thing(shop, seed):
    found = kinds(shop.generate("everything for a first camping trip", size=4, seed=seed))
    assert len(set(found)) == 4 and set(found) <= {"tent", "bag", "mat", "lamp", "stove"}


def test_one_kind_gets_several_of_that_kind(shop):
    assert kinds(shop.generate("a tent", size=4, seed=0)) == ["tent"] * 4


@pytest.mark.parametrize("prompt", ["", "camping trip"])
def test_context_and_include_get_complements(shop, prompt):
    for seed in range(5):
        beside = kinds(shop.generate(prompt, context=["tent-1"], size=3, seed=seed))
        around = kinds(shop.generate(prompt, include=["tent-1"], size=4, seed=seed, order="model"))
        assert around[0] == "tent"
        for found in (beside, around[1:]):
            assert len(set(found)) == 3 and set(found) <= {"bag", "mat", "lamp", "stove"}


def test_complements_follow_edits(model, tmp_path):
    store = dmsg.Store(tmp_path / "store")
    (tmp_path / "shop.csv").write_text("\n".join(",".join(map(str, row)) for row in [COLUMNS, *SHOP[:7]]))
    store.build(read_items(tmp_path / "shop.csv")[0], model.space)
    added = dict(zip(COLUMNS, SHOP[7], strict=True))
    store.edit([added, {"id": "bag-1", "price": 80}], ["bag-2"], model.space)
    slate = dmsg.load(store=tmp_path / "store").generate(context=["tent-1"], size=2, seed=0)
    assert {item.id for item in slate.items} == {"bag-1", "mat-1"}


def test_a_gaming_computer_has_one_of_each_part():
    shop = dmsg.load(catalog=SAMPLE_CATALOG)
    slates = [shop.generate("build a gaming pc", seed=seed).items for seed in range(10)]
    assert all(len(slate) == 5 for slate in slates)
    assert np.max([sum("graphics card" in item.title.lower() for item in slate) for slate in slates]) == 1


def test_a_short_kit_says_that_few_suit_and_limits_alone_fill_the_slate(shop):
    kit = shop.generate("everything for a first camping trip", size=len(SHOP), seed=0)
    assert kit.short_because == "few_suit" and not {"ink", "rouge"} & set(kinds(kit))
    cheap = shop.generate("under $36", size=len(SHOP), seed=0)
    assert {item.id for item in cheap.items} == {row[0] for row in SHOP if row[3] < 36}
    assert cheap.short_because == "few_eligible"


def test_a_kit_of_which_the_shop_has_nothing_is_empty(tmp_path):
    titles = ["Black Armchair", "Metal Mug", "Striped Couch", "Floor Lamp", "Round Table", "Wooden Shelf"]
    (tmp_path / "shop.csv").write_text("\n".join(["title", *titles]))
    slate = dmsg.load(catalog=tmp_path / "shop.csv").generate("outfit for a cold day")
    assert (slate.items, slate.short_because) == ([], "nothing_suits")


def test_a_need_in_other_words_is_met_and_a_thing_that_is_not_sold_is_not():
    shop = dmsg.load(catalog=SAMPLE_CATALOG)
    titles = " ".join(item.title for item in shop.generate("the wifi barely reaches upstairs", seed=0).items)
    assert "Wi-Fi" in titles
    assert shop.generate("lawn mower", seed=0).short_because == "nothing_suits"


@settings(max_examples=150)
@given(
    prompt=st.sampled_from(
        ["", "outfit for a wedding", "camping kit", "a tent", "no ink", "telly", "under $20"]
    ),
    ids=st.lists(st.sampled_from([row[0] for row in SHOP]), min_size=1, max_size=10, unique=True),
    size=st.integers(1, 16),
    category=st.sampled_from([None, "Tents", "Ink", "Kayaks"]),
    fill=st.booleans(),
    as_context=st.booleans(),
)
def test_any_request_gets_eligible_items_and_fill_gets_them_all(
    shop, prompt, ids, size, category, fill, as_context
):
    fields = {"context" if as_context or not prompt else "exclude": ids, "size": size, "fill": fill}
    slate = shop.generate(
        prompt, **fields, filter={"category": category} if category else {}, literal=True, seed=0
    )
    eligible = {row[0] for row in SHOP if row[0] not in ids and category in (None, row[2])}
    found = [item.id for item in slate.items]
    assert len(set(found)) == len(found) and set(found) <= eligible
    assert (slate.short_because is None) == (len(found) == size)
    assert not fill or len(found) == min(size, len(eligible))
