import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmsg.inference.prompt.reading import read_prompt
from dmsg_catalog.words.lexicon import Lexicon


def read(loaded, prompt):
    return read_prompt(prompt, Lexicon(loaded.catalog))


def limits(loaded, prompt):
    return [(limit.understood.kind, limit.understood.value) for limit in read(loaded, prompt).limits]


@pytest.mark.parametrize(
    ("words", "low", "high"),
    [
        ("under $30", None, 30),
        ("below 150", None, 150),
        ("for less than 25 dollars", None, 25),
        (", $50 max", None, 50),
        ("up to 15 bucks", None, 15),
        (", no more than €19,99", None, 19.99),
        ("£40 or less", None, 40),
        ("that cost under forty five quid", None, 45),
        ("<$1,299.50", None, 1299.5),
        (", I don't want to spend more than 60", None, 60),
        (", my budget is 80", None, 80),
        (", nothing over $20", None, 20),
        ("under $2k", None, 2000),
        ("over $100", 100, None),
        ("at least 20 euros", 20, None),
        ("between 20 and 40 dollars", 20, 40),
        ("$20-$40", 20, 40),
        ("around $40", 30, 50),
    ],
)
def test_prices(shop, words, low, high):
    prompt = f"shorts {words}".replace(" ,", ",")
    assert limits(shop, prompt) == [("price", {k: v for k, v in [("min", low), ("max", high)] if v})]
    assert read(shop, prompt).subject.text == "shorts"


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a camping kit under $100 in total", [("budget", 100)]),
        ("snacks, 20 dollars altogether", [("budget", 20)]),
        ("an outfit for under 200", [("budget", 200)]),
        ("camping gear on a budget of $300", [("budget", 300)]),
        ("an outfit, under $50 each", [("price", {"max": 50})]),
        ("men's shorts", [("audience", "men")]),
        ("a jacket for my wife", [("audience", "women")]),
        ("a jacket for my 40-year-old brother", [("audience", "men")]),
        ("a jacket for a 6 year old", [("audience", "children")]),
        ("kids jacket under $40", [("price", {"max": 40}), ("audience", "children")]),
        ("snacks without nuts", [("not", "nuts")]),
        ("snacks, but not peanuts", [("not", "peanuts")]),
        ("shorts other than cargo shorts", [("not", "cargo shorts")]),
        ("a jacket, I don't like leather", [("not", "leather")]),
        ("I'm allergic to nuts, what snacks are there?", [("not", "nuts")]),
        ("snacks for someone with a nut allergy", [("not", "nut")]),
        ("gluten-free snacks", [("not", "gluten")]),
        ("snacks with no nuts, dairy or eggs", [("not", "nuts, dairy, eggs")]),
        ("shorts that aren't black", [("not", "black")]),
        ("shorts, anything but Under Armour", [("not", "Under Armour")]),
        ("socks except for wool ones", [("not", "wool ones")]),
        ("snacks that aren't about nuts", [("not", "nuts")]),
        ("a snack that doesn't contain nuts", [("not", "nuts")]),
        ("a snack for my son that has no nuts", [("not", "nuts")]),
        ("snacks that don't have nuts", [("not", "nuts")]),
        ("a jacket that is not black", [("not", "black")]),
        ("snacks made without using any nuts", [("not", "nuts")]),
        ("my budget for a tent is 400", [("price", {"max": 400})]),
        ("our budget for camping gear is about $400", [("budget", 400)]),
        ("I've got 15 dollars, any socks?", [("price", {"max": 15})]),
        ("I've got a 15 dollar gift card and I like socks", [("price", {"max": 15})]),
        ("vegetarian snacks", [("not", "meat, seafood")]),
    ],
)
def test_limits_in_a_shop(shop, prompt, expected):
    assert limits(shop, prompt) == expected


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("80s rock", [("year", {"min": 1980, "max": 1989})]),
        ("jazz from the sixties", [("year", {"min": 1960, "max": 1969})]),
        ("late 1990s pop", [("year", {"min": 1995, "max": 1999})]),
        ("pop released after 2010", [("year", {"min": 2011})]),
        ("rock since 1990", [("year", {"min": 1990})]),
        ("jazz before 1960", [("year", {"max": 1959})]),
        ("20th century jazz", [("year", {"min": 1900, "max": 1999})]),
        ("rock 1975-1985", [("year", {"min": 1975, "max": 1985})]),
        ("rock, nothing before 1990", [("year", {"min": 1990})]),
        ("rock, but no Queen", [("not", "Queen")]),
        ("no more No Doubt please", [("not", "No Doubt")]),
        ("we have enough Queen for now", [("not", "Queen")]),
        ("let's switch from Queen to jazz", [("not", "Queen")]),
        ("no Queen today", [("not", "Queen")]),
        ("less Queen, more jazz", [("not", "Queen")]),
        ("I'm not a fan of jazz. Try pop", [("not", "jazz")]),
    ],
)
def test_limits_on_music(songs, prompt, expected):
    assert limits(songs, prompt) == expected


@pytest.mark.parametrize(
    ("catalog", "prompt"),
    [
        ("shop", "Under Armour"),
        ("shop", "under armour leggings"),
        ("shop", "no-show socks"),
        ("shop", "no show socks"),
        ("shop", "a kettlebell under 5 kg"),
        ("shop", "a tent for up to 4 people"),
        ("shop", "not sure, maybe a tent"),
        ("shop", "why not a tent"),
        ("shop", "baby spinach"),
        ("shop", "a $50 gift card"),
        ("shop", "my budget for a kettlebell is 4 kg"),
        ("shop", "our friend leaves next month and has no socks at all"),
        ("shop", "I have no tent"),
        ("shop", "a light to read by without bothering anyone"),
        ("shop", "snacks to share with the kids"),
        ("shop", "shorts for men and women"),
        ("shop", "a 2024 diary"),
        ("songs", "No Doubt"),
        ("songs", "some no doubt please"),
        ("songs", "No, more rock please"),
        ("songs", "no thanks, just jazz"),
        ("songs", "nothing but Queen"),
        ("songs", "not bad! now some jazz"),
        ("songs", "I can't get enough of Queen"),
        ("songs", "there isn't enough jazz"),
        ("songs", "I don't have any Queen yet"),
        ("songs", "a party isn't complete without Queen"),
        ("songs", "why is there no jazz?"),
        ("songs", "play Without Me"),
        ("songs", "songs I loved in my 20s"),
        ("songs", "jazz under $10"),
        ("films", "No Road Home"),
    ],
)
def test_words_that_only_look_like_limits(request, catalog, prompt):
    assert limits(request.getfixturevalue(catalog), prompt) == []


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("nice, can you add some of mina holt", [("maker", "mina holt")]),
        ("Thanks! Can I get some Queen?", [("maker", "Queen")]),
        ("got any ACDC or guns and roses", [("maker", "ACDC"), ("maker", "guns and roses")]),
        ("more zoe marchetti", [("maker", "zoe marchetti")]),
        ("how about marchetti", [("maker", "marchetti")]),
        ("add Hello by Queen", [("title", "Hello"), ("maker", "Queen")]),
        ("I like Queen", [("maker", "Queen")]),
        ("I feel like Queen today", [("maker", "Queen")]),
        ("something like Queen", [("like", "Queen")]),
        ("in the style of Queen", [("like", "Queen")]),
        ("a different style of Queen", [("maker", "Queen")]),
        ("Hello, I need music for my workout", []),
        ("thanks", []),
    ],
)
def test_names(songs, prompt, expected):
    assert [(name.role, name.text.removeprefix("the ")) for name in read(songs, prompt).names] == expected


@pytest.mark.parametrize(
    ("prompt", "corrected"),
    [
        ("jakcet", ["jacket"]),
        ("felside sneekers", ["fellside", "sneakers"]),
        ("pretzle", ["pretzel"]),
        ("sause", ["sauces"]),  # the catalog has only the plural
        ("a rent", []),  # English, though one slip from "tent"
        ("xqzzy", []),
    ],
)
def test_spelling(shop, prompt, corrected):
    assert [each.value for each in read(shop, prompt).corrections] == corrected


@pytest.mark.parametrize(
    ("prompt", "phrases", "kit"),
    [
        ("hi, I'm looking for a red jacket for skiing", [["red", "jacket"]], False),
        ("socks and a pair of shorts", [["sock"], ["short"]], False),
        ("can you show me a watch", [["watch"]], False),
        ("something to keep me dry", [], False),
        ("camping essentials", [["camping", "essential"]], True),
        ("a gift for a hiker", [["gift"]], True),
    ],
)
def test_what_is_asked_for(shop, prompt, phrases, kit):
    subject = read(shop, prompt).subject
    assert (subject.phrases, subject.kit) == (phrases, kit)


@pytest.mark.parametrize(
    ("prompt", "kit"),
    [
        ("I'm baking cookies and the cupboard is bare", True),
        ("setting up a home office", True),
        ("backyard cookout on Saturday", True),
        ("off to the lakes, what should I pack?", True),
        ("tech to pack for a flight", True),
        ("I'm going camping and need a tent", False),
        ("we're making dinner rolls, do you have milk?", False),
        ("a tent that is easy to set up", False),
        ("an easy to set up tent", False),
        ("a jacket to pack for a flight", False),
    ],
)
def test_a_task_needs_a_kit_unless_it_names_its_thing(shop, prompt, kit):
    assert read(shop, prompt).subject.kit == kit


@pytest.mark.parametrize(
    ("catalog", "prompt", "text"),
    [
        ("songs", "love songs", "love"),
        ("songs", "play some love songs", "love"),
        ("songs", "songs about love", "love"),
        ("songs", "I love songs with horns", "horns"),
        ("songs", "play songs with horns", "horns"),
        ("songs", "what has come out since 2020?", ""),
        ("films", "love stories", "love stories"),
        ("shop", "my budget for a tent is 400", "tent"),
    ],
)
def test_what_is_left_of_a_prompt(request, catalog, prompt, text):
    assert read(request.getfixturevalue(catalog), prompt).subject.text == text


def test_a_slip_in_another_spelling_and_an_everyday_name_find_the_thing(opened):
    shop = opened("id,title,category\n1,Plain Yogurt,Dairy\n2,Smart TV,TVs\n3,Studio One,Microphones\n")
    for prompt, expected in [("yoghrut", "1"), ("telly", "2"), ("microfone", "3"), ("a mic", "3")]:
        assert [item.id for item in shop.generate(prompt, seed=0).items] == [expected]


def test_a_flood_of_limits_is_read_only_so_far(shop):
    assert len(limits(shop, "under $1, no wool, " * 100)) <= 40


PIECES = """no not without under over $ € 5 1,5 1990s 2k - , . " ' like by and or for the a Queen Doubt nuts
    free shorts Hello SH-100 total between kids İ ß 🎸 ٣ ² non watch less black 99999999999 year old n &"""


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from(PIECES.split()), st.sampled_from(" " * 4 + "-\n")), min_size=1, max_size=9
    )
)
def test_any_jumble_gives_a_slate_and_quotes_only_its_own_words(shop, songs, pieces):
    prompt = "".join(piece + gap for piece, gap in pieces)
    for loaded in (shop, songs):
        assert all(each.words in prompt for each in loaded.generate(prompt, seed=0, steps=1).understood)


def test_a_brand_that_starts_with_and_does_not_claim_every_and(opened):
    shop = opened("id,title,brand\n1,Silk Scarf,& Other Stories\n2,Shell,And Wander\n3,Wool Hat,Marlin\n")
    assert read(shop, "Scarf And Hat").names == []
    assert [item.id for item in shop.generate("And Wander", seed=0).items] == ["2"]


@pytest.mark.parametrize(
    "prompt", ["S\u0130XT\u0130ES ROCK", "rock under f\u0131ve dollars", "\uff9e", "\uff9e" * 4]
)
def test_letters_that_fold_oddly_are_plain_words(shop, songs, prompt):
    for loaded in (shop, songs):
        assert loaded.generate(prompt, seed=0, steps=1).understood == []
