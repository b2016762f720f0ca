import pytest

import dmsg
from dmsg.inference.generator import generate_one, work
from dmsg.inference.request import SlateRequest
from dmsg_catalog.reading import read_items


def ids(slate):
    return {item.id for item in slate.items}


@pytest.mark.parametrize(
    ("catalog", "prompt", "expected"),
    [
        ("shop", "shorts", "SH-100 SH-101 SH-102 SH-103"),
        ("shop", "shorts under $30", "SH-100 SH-101"),
        ("shop", "shorts up to $30 for her", "SH-101 SH-102"),
        ("shop", "red shorts", "SH-101"),
        ("shop", "shorts, but not Fellside", "SH-100 SH-103"),
        ("shop", "anything by Under Armour?", "SH-100 lg"),
        ("shop", "marlin jackets", "j1 j2"),
        ("shop", "do you have SH-101 or sh103?", "SH-101 SH-103"),
        ("shop", "a tent", "t1 t2"),
        ("shop", "a watch", "w1 w2"),
        ("shop", "trainers", "sn"),
        ("shop", "dairy-free milk", "m1"),
        ("shop", "a rear light", "l2"),
        ("shop", "olive oil", "o1"),
        ("shop", "jakcet without leather", "j3"),
        ("shop", "snacks without nuts", "n3 n4 n5"),
        ("shop", "vegetarian snacks", "n1 n2 n3 n4"),
        ("songs", "great, now add some queen", "q1 q2 q3"),
        ("songs", "Oakfield", "y1 y2 b2"),
        ("songs", "80s rock, no Queen", "a1"),
        ("songs", "No Doubt", "d1 d2"),
        ("songs", "play Without Me", "m1 m2 m3"),
        ("films", "Star Harbour", "1 2 3"),
        ("films", "something scary", "4 5"),
        ("films", "comedy without romance", "6"),
        ("films", "sci-fi from this century, after 2000", "3 9"),
    ],
)
@pytest.mark.parametrize("search_only", [False, True])
def test_a_slate_holds_what_suits_and_stops_there(request, catalog, prompt, expected, search_only):
    loaded = request.getfixturevalue(catalog)
    for seed in range(3):
        asked = SlateRequest(prompt=prompt, size=6, seed=seed, freshness=1)
        slate = generate_one(loaded.model, loaded.catalog, asked, search_only=search_only)
        assert ids(slate) == set(expected.split())
        assert slate.short_because in ("few_suit", "few_eligible")


@pytest.mark.parametrize(
    "prompt", ["dog food", "laptop charger", "violin", "zxcv qwfp", "qx7000", "a tent under $10"]
)
def test_nothing_suits(shop, prompt):
    slate = shop.generate(prompt)
    assert (slate.items, slate.short_because) == ([], "nothing_suits")


def test_fill_pads_after_what_suits_and_keeps_the_limits(shop):
    assert len(shop.generate("violin", size=5, fill=True).items) == 5
    slate = shop.generate("snacks without nuts, under $25", size=9, fill=True, order="model")
    assert {item.id for item in slate.items[:3]} == {"n3", "n4", "n5"}
    assert len(slate.items) == 9 and not ids(slate) & {"n1", "n2"}
    assert all(item.attributes["price"] < 25 for item in slate.items)


@pytest.mark.parametrize(
    ("catalog", "prompt", "first"),
    [("shop", "sh102", "SH-102"), ("shop", "fl200x", "l1"), ("songs", "Hello by Queen", "q3")],
)
def test_a_named_item_comes_first(request, catalog, prompt, first):
    loaded = request.getfixturevalue(catalog)
    assert {loaded.generate(prompt, seed=seed).items[0].id for seed in range(5)} == {first}


def test_like_means_neighbours(songs, films):
    artists = [item.attributes["artist"] for item in songs.generate("rock like Queen", size=3, seed=0).items]
    assert len(artists) == 3 and artists.count("Queen") <= 1
    found = ids(films.generate("films like Orbit", size=2, seed=0))
    assert len(found) == 2 and found <= {"1", "2", "3", "4"}


def test_a_prompt_of_limits_alone_takes_any_eligible_item(shop):
    slate = shop.generate("something for my boyfriend, under $30", size=8)
    assert len(slate.items) == 8 and "SH-101" not in ids(slate)


def test_cheap_leans_to_the_cheaper(shop):
    assert shop.generate("a cheap watch", size=1, freshness=0).items[0].id == "w2"


def test_a_requests_own_fields_win(shop):
    slate = shop.generate("shorts under $25", filter={"price": {"min": 40}})
    assert (ids(slate), slate.understood) == ({"SH-103"}, [])
    assert ids(shop.generate("shorts, not Marlin", filter={"brand": "Marlin"})) == {"SH-103"}
    slate = shop.generate("shorts, $25 in total", budget=60, seed=0)
    assert len(slate.items) == 2 and slate.short_because == "budget"


def test_literal_takes_no_limit_and_no_correction(shop):
    prompt = "shorts under $25, not blakc"
    assert [each.kind for each in shop.generate(prompt).understood] == ["spelling", "price", "not"]
    slate = shop.generate(prompt, literal=True)
    assert slate.understood == [] and any(item.attributes["price"] > 25 for item in slate.items)


def test_a_budget_in_the_prompt_holds_for_every_seed(shop):
    for seed in range(20):
        slate = shop.generate("a camping kit under $250 in total", seed=seed)
        assert slate.items and sum(item.attributes["price"] for item in slate.items) <= 250


def test_context_steers_and_never_appears(shop):
    slate = shop.generate("a tent", context=["t1", "no such id"], filter={"brand": "Marlin"})
    assert ids(slate) == {"t2"}
    alone = shop.generate(context=["t1"], seed=0)
    assert alone.items and "t1" not in ids(alone)


def test_fields_choose_the_attributes(shop):
    assert {tuple(item.attributes) for item in shop.generate("a tent", fields=["price"]).items} == {
        ("price",)
    }


def test_words_follow_edits(model, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("id,title,brand\na,Desk Lamp,Lumo\nb,Floor Lamp,Brightside\n")
    store = dmsg.Store(tmp_path / "store")
    store.build(read_items(path)[0], model.space)
    store.edit(
        [{"id": "c", "title": "Wall Lamp", "brand": "Quillon"}, {"id": "a", "brand": "Quillon"}],
        [],
        model.space,
    )
    loaded = dmsg.DMSG(model, store.open(model.space))
    assert ids(loaded.generate("anything from quilon")) == {"a", "c"}
    assert ids(loaded.generate("a lamp, not Quillon")) == {"b"}


def test_a_brand_in_titles_alone_is_found_and_a_shops_own_slip_is_mended(opened):
    titles = [f"Zorvik Bracelet {size}" for size in range(11)] + [
        "Charm by Zorvik",
        "Zorvik",
        "Pearl Braclet",
    ]
    loaded = opened("id,title\n" + "".join(f"i{row},{title}\n" for row, title in enumerate(titles)))
    assert len(loaded.generate("zorvik", size=20).items) == 13
    assert [each.value for each in loaded.generate("braclet").understood] == ["bracelet"]


def test_caps_and_a_budget_count_in_a_requests_cost(model):
    plain, capped = (
        SlateRequest(prompt="x", size=100, max_per=caps) for caps in ({}, {"a": 1, "b": 1, "c": 1})
    )
    assert work(model, capped) > 2 * work(model, plain)


def test_a_rare_tag_gives_way_to_its_genre(opened):
    books = opened(
        "id,title,author,genre,tags,year\n1,Cold Case,Ann Roe,Mystery,police detective,2010\n"
        "2,The Vicarage,Bea Lowe,Mystery,village,1935\n3,Elf Road,Cy Lund,Fantasy,quest,1936\n"
    )
    assert ids(books.generate("detective stories from the 1930s", seed=0)) == {"2"}
