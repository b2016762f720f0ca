import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmsg.errors import RequestError
from dmsg.inference import draft as drafts
from dmsg.inference.generator import generate
from dmsg.inference.request import SlateRequest
from dmsg_catalog.build import build_catalog
from dmsg_catalog.reading import items_from_records

PROMPTS = ["camera kit for travel", "pasta night", "baby shower gift", "build a gaming pc", "green tea", "🎸"]

requests = st.builds(
    SlateRequest,
    prompt=st.sampled_from(PROMPTS),
    size=st.integers(1, 12),
    seed=st.integers(0, 2**63 - 1),
    steps=st.sampled_from([1, 7, 33, 50, 60]),
    freshness=st.floats(0, 1),
    order=st.sampled_from(["centroid", "model", "shuffle"]),
    fill=st.just(True),
    exclude=st.just([]),
    include=st.sampled_from([[], ["cam-01"]]),
    filter=st.just({}),
    max_per=st.just({}),
)


@pytest.fixture
def ask(model, sample_catalog):
    def ask(prompt, catalog=sample_catalog, **fields):
        [slate] = generate(model, catalog, [SlateRequest(prompt=prompt, **fields)])
        return slate

    return ask


def ids(slate):
    return [item.id for item in slate.items]


@pytest.mark.parametrize("which", ["model", "float_model"])
def test_a_seeded_slate_ignores_its_batch_mates(request, which, sample_catalog):
    model = request.getfixturevalue(which)

    @settings(max_examples=25 if which == "model" else 5)
    @given(st.lists(requests, min_size=2, max_size=10))
    def check(batch):
        alone = [generate(model, sample_catalog, [one])[0] for one in batch]
        assert generate(model, sample_catalog, batch) == alone
        assert [len(set(ids(slate))) for slate in alone] == [one.size for one in batch]

    check()


def test_a_bad_request_fails_alone(model, sample_catalog):
    good, bad = SlateRequest(prompt="tea", seed=1), SlateRequest(prompt="tea", include=["nothing"])
    first, error, last = generate(model, sample_catalog, [good, bad, good])
    assert isinstance(error, RequestError) and error.field == "include"
    assert first == last and len(first.items) == model.length


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("camera kit for travel", ["camera", "lens", "tripod"]),
        ("green tea", ["tea", "matcha"]),
        ("halloween costume", ["costume", "halloween", "witch"]),
    ],
)
def test_slates_suit_their_prompts(ask, prompt, words):
    titles = [item.title.lower() for seed in range(5) for item in ask(prompt, seed=seed).items]
    assert np.mean([any(word in title for word in words) for title in titles]) >= 0.8


def test_a_kit_is_not_five_cameras(ask):
    kinds = [
        len({i.attributes["category"] for i in ask("camera kit for travel", seed=s).items}) for s in range(10)
    ]
    assert np.mean(kinds) >= 2


def test_freshness_rises_from_one_fixed_slate(ask):
    def distinct(freshness):
        slates = [
            [ask(prompt, seed=seed, freshness=freshness, fill=True) for seed in range(5)]
            for prompt in PROMPTS
        ]
        return sum(len({i for slate in five for i in ids(slate)}) for five in slates)

    counts = [distinct(freshness) for freshness in (0, 0.25, 0.5, 0.75, 1)]
    assert counts[0] == 5 * len(PROMPTS)
    assert counts == sorted(set(counts))


def test_an_unseeded_slate_names_the_seed_that_repeats_it(ask):
    first, second = ask("pasta night"), ask("pasta night")
    assert first.seed != second.seed
    assert ask("pasta night", seed=first.seed) == first


def test_orders_arrange_the_same_items(ask):
    centroid, sampled, shuffled = (
        ask("snacks", size=12, seed=3, order=o) for o in ("centroid", "model", "shuffle")
    )
    scores = [item.score for item in centroid.items]
    assert scores == sorted(scores, reverse=True)
    assert set(ids(centroid)) == set(ids(sampled)) == set(ids(shuffled))
    assert len({tuple(ids(slate)) for slate in (centroid, sampled, shuffled)}) == 3


@pytest.mark.parametrize("size", [1, 33, 100])
def test_sizes_past_the_models_length(ask, size):
    assert len(set(ids(ask("snacks", size=size, steps=5, fill=True)))) == size


def test_a_slate_of_included_items_alone(ask):
    assert ids(ask("tea", size=2, include=["ita-02", "cam-01"], order="model")) == ["ita-02", "cam-01"]


def test_identical_text_is_a_duplicate_and_a_small_catalog_gives_a_short_slate(ask, model):
    records = [{"id": str(i), "title": title} for i, title in enumerate(["Green tea", "Green tea", "Mug"])]
    catalog = build_catalog(items_from_records(records)[0], model.space)
    assert sorted(item.title for item in ask("tea", catalog, fill=True).items) == ["Green tea", "Mug"]


def test_the_reply_says_when_the_prompt_was_cut(ask):
    assert ask("tea " * 400).truncated
    assert not ask("tea " * 100).truncated


def test_an_items_key_ignores_the_other_items(model):
    texts = ["Green tea", "A very long title about a waterproof camera bag " * 3, "Mug"]
    together = model.space.embed(["a", "b", "c"], texts, None)
    for row, text in enumerate(texts):
        np.testing.assert_array_equal(model.space.embed(["z"], [text], None)[0], together[row])


@pytest.mark.parametrize(
    ("prompt", "word"), [("barbecue", "Barbecue"), ("podcast starter kit", "Microphone")]
)
def test_a_good_match_comes_first_when_few_items_suit_the_prompt(model, sample_catalog, prompt, word):
    for seed in range(10):
        [slate] = generate(model, sample_catalog, [SlateRequest(prompt=prompt, seed=seed)])
        assert word in slate.items[0].title


def test_an_unforeseen_fault_in_one_request_spares_its_batch(model, sample_catalog, monkeypatch):
    def read_prompt(prompt, *args, real=drafts.read_prompt, **options):
        if prompt == "unreadable":
            raise KeyError(prompt)
        return real(prompt, *args, **options)

    monkeypatch.setattr(drafts, "read_prompt", read_prompt)
    good, bad = SlateRequest(prompt="camera kit", seed=1), SlateRequest(prompt="unreadable")
    fault, slate = generate(model, sample_catalog, [bad, good])
    assert isinstance(fault, KeyError)
    assert [slate] == generate(model, sample_catalog, [good])
