from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dmsg.errors import CatalogError, ModelError, RequestError
from dmsg_catalog.build import build_catalog, catalog_from_keys
from dmsg_catalog.rounding import slots
from dmsg_catalog.rounding.controls import resolve
from dmsg_catalog.rounding.slots import Spread, round_slots
from dmsg_catalog.space import unit
from tests.catalog.toys import KEY, LATENT, SPACE, ids, items_of, rounded, shop, slate


@pytest.fixture(scope="module")
def catalog():
    return build_catalog(shop(3_000), SPACE)


def by_definition(scores, vectors, included, spread, cap):
    """Each slot in turn takes its best item, less the penalty, whose brand has room."""
    brands, held = np.arange(len(vectors)) % 7, list(included)
    for slot in scores.copy():
        if held:
            slot -= spread.weight * np.maximum(0, (vectors @ vectors[held].T).max(axis=1) - spread.above)
        slot[held] = slot[np.bincount(brands[held], minlength=7)[brands] >= cap] = -np.inf
        held.append(slot.argmax())
    return held[len(included) :]


@pytest.mark.parametrize("free", [1, 5, 32])
@pytest.mark.parametrize(("weight", "above"), [(0, 1), (1, 0.7), (8, 0.1)])
def test_rounding_is_as_defined(catalog, free, weight, above):
    for seed, (include, cap) in enumerate([([], 100), (["i3", "i9"], 100), (["i3"], free // 7 + 1)]):
        rng = np.random.default_rng(seed)
        scores, vectors = rng.random((free, 200), np.float32), unit(rng.standard_normal((200, 4), np.float32))
        controls = resolve(catalog, free + len(include), include=include, max_per={"brand": cap})
        rows = np.setdiff1d(np.arange(200), controls.included)
        spread = Spread(weight, above, vectors[rows], vectors[controls.included])
        found = round_slots(catalog, controls, rows, scores[:, rows], spread)
        assert found.rows.tolist() == by_definition(scores, vectors, controls.included, spread, cap)


def test_ties_go_to_the_earlier_candidate(catalog):
    rows = np.array([9, 2, 7, 4])
    found = round_slots(catalog, resolve(catalog, 3), rows, np.zeros((3, 4), np.float32))
    assert found.rows.tolist() == [9, 2, 7]


@pytest.mark.parametrize("seed", range(4))
def test_a_flood_of_one_text_gives_it_once_and_still_fills_the_slate(seed):
    catalog = build_catalog(items_of(["same"] * 2_000 + ["a", "b", "c", "d"]), SPACE)
    assert sorted(title for _, title, _ in slate(catalog, seed=seed)) == ["a", "b", "c", "d", "same"]


def test_too_few_items_give_a_short_slate_and_never_padding(catalog):
    assert sorted(ids(slate(build_catalog(shop(3), SPACE), 10))) == ["i0", "i1", "i2"]
    assert sorted(ids(slate(catalog, filter={"price": [4, 9]}))) == ["i4", "i9"]
    assert slate(catalog, filter={"brand": "nobody"}, max_per={"tags": 1}) == []
    assert len(slate(catalog, 20, max_per={"brand": 2})) == 14
    assert ids(slate(catalog, 2, include=["i5", "i1"])) == ["i5", "i1"]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_score_or_key_that_is_not_finite_is_an_error(catalog, bad):
    scores = np.ones((5, 9), np.float32)
    scores[3, 2] = bad
    with pytest.raises(ModelError, match="finite"):
        round_slots(catalog, resolve(catalog, 5), np.arange(9), scores)
    with pytest.raises(CatalogError, match=r"'i1'.*finite"):
        catalog_from_keys(shop(2), np.array([[0] * KEY, [bad] * KEY], np.float32), "toy", LATENT)


ITEM = st.tuples(
    st.sampled_from("abcdefg"),
    st.sampled_from(["X", "x", "Y", "Z", None]),
    st.sampled_from([1, 2, 3, None]),
    st.lists(st.sampled_from("pqrs"), max_size=3),
)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(ITEM, min_size=1, max_size=10),
    size=st.integers(1, 6),
    caps=st.dictionaries(st.sampled_from(["brand", "price", "tags"]), st.integers(1, 2)),
    exclude=st.sets(st.integers(1, 12), max_size=2),
    top=st.sampled_from([None, 2]),
    budget=st.sampled_from([None, None, 3, 6]),
    pin=st.booleans(),
    seed=st.integers(0, 9),
)
@example(
    [("a", "X", 1, []), ("a", "Y", 1, []), ("b", "X", 1, [])], 2, {"brand": 1}, set(), None, None, False, 0
)
def test_every_control_holds_and_no_item_could_be_added(rows, size, caps, exclude, top, budget, pin, seed):
    texts, brands, prices, tags = map(list, zip(*rows, strict=True))
    columns = (
        pa.array(brands, pa.string()),
        pa.array(prices, pa.int64()),
        pa.array(tags, pa.list_(pa.string())),
    )
    catalog = build_catalog(
        items_of(texts, **dict(zip(("brand", "price", "tags"), columns, strict=True))), SPACE
    )
    eligible = [
        row for row in range(len(rows)) if row not in exclude and (not top or (prices[row] or 9) <= top)
    ]
    budget = budget if any(prices) else None
    eligible = [row for row in eligible if budget is None or prices[row]]
    pinned = eligible[:1] if pin else []
    values = {
        "brand": [[b.lower()] if b else [] for b in brands],
        "price": [[p] if p else [] for p in prices],
    }
    values["tags"] = [set(members) for members in tags]

    def allowed(chosen):
        counts = Counter((name, value) for name in caps for row in chosen for value in values[name][row])
        distinct = len({texts[row] for row in chosen}) == len(chosen)
        return (
            distinct
            and (budget is None or sum(prices[row] for row in chosen) <= budget)
            and set(pinned) <= set(chosen)
            and all(n <= caps[name] for (name, _), n in counts.items())
        )

    fields = {"exclude": [f"i{row}" for row in exclude], "include": [f"i{row}" for row in pinned]}
    fields |= {"filter": {"price": {"max": top}} if top else {}, "max_per": caps, "budget": budget}
    found = slate(catalog, size, seed, **fields)
    chosen = [int(item[1:]) for item in ids(found)]
    assert set(chosen) <= set(eligible)
    assert allowed(chosen)
    assert len(chosen) == size or not any(allowed([*chosen, row]) for row in eligible)


def test_a_short_slate_under_caps_is_nearly_always_as_full_as_any_can_be():
    rng, shortfalls = np.random.default_rng(0), []
    for seed in range(100):
        values = rng.integers(5, size=(10, 2))
        columns = {name: values[:, at].astype(str).tolist() for at, name in enumerate(["brand", "colour"])}
        catalog = build_catalog(items_of([f"t{row}" for row in range(10)], **columns), SPACE)
        most = max(
            size
            for size in range(1, 6)
            for chosen in combinations(values.tolist(), size)
            if all(len(set(column)) == size for column in zip(*chosen, strict=True))
        )
        shortfalls.append(most - len(slate(catalog, 5, seed, max_per={"brand": 1, "colour": 1})))
    assert max(shortfalls) <= 1
    assert np.mean(shortfalls) <= 0.05


def test_a_cap_that_the_shortlist_cannot_meet_is_met_from_the_rest():
    brands = ["A"] * 3_000 + ["B", "C"]
    catalog = build_catalog(items_of([f"t{row}" for row in range(len(brands))], brand=brands), SPACE)
    found = rounded(catalog, resolve(catalog, 5, max_per={"brand": 1}))
    assert sorted(brands[row] for row in found.rows) == ["A", "B", "C"]
    assert found.stopped_by == "max_per"


def test_the_hardest_caps_take_a_bounded_number_of_passes(monkeypatch):
    rng, count, passes = np.random.default_rng(0), 3_000, []
    catalog = build_catalog(
        items_of(
            [f"t{row}" for row in range(count)],
            brand=[f"b{n}" for n in rng.integers(110, size=count)],
            colour=[f"c{n}" for n in rng.integers(110, size=count)],
            tags=[[f"t{n}" for n in rng.choice(200, 3, replace=False)] for _ in range(count)],
        ),
        SPACE,
    )
    fill = slots._fill
    monkeypatch.setattr(
        slots, "_fill", lambda scores, *rest: passes.append(scores.size) or fill(scores, *rest)
    )
    found = slate(catalog, 100, max_per={"brand": 1, "colour": 1, "tags": 1})
    tags = [tag for _, _, attributes in found for tag in attributes["tags"]]
    assert len(set(tags)) == len(tags)
    assert 55 <= len(found) <= 66  # 200 tags leave room for 66 at most
    assert len(passes) <= 10 and sum(passes) < 1_500_000


def priced(*prices):
    return build_catalog(items_of([f"t{row}" for row in range(len(prices))], price=list(prices)), SPACE)


@pytest.mark.parametrize(
    ("prices", "budget", "taken", "stopped_by"),
    [
        ((0.1, 0.2, 0.3), 0.6, [0, 1, 2], None),  # in floating point they add up to more
        ((99, 30, 30, 30, 1), 100, [1, 2, 3], None),  # the first choice would leave room for little else
        ((60, 40, 1, 1, 1, 1), 62, [0, 2, 3], None),
        ((50, 50, 50), 100, [0, 1], "budget"),
    ],
)
def test_a_budget_goes_to_the_first_choices(prices, budget, taken, stopped_by):
    catalog, rows = priced(*prices), np.arange(len(prices))
    scores = np.tile(-rows.astype(np.float32), (3, 1))
    found = round_slots(catalog, resolve(catalog, 3, budget=budget), rows, scores)
    assert (sorted(found.rows.tolist()), found.stopped_by) == (taken, stopped_by)


def test_a_budget_counts_included_items_and_passes_over_those_with_no_price():
    catalog = priced(8, None, 2, 3)
    assert ids(slate(catalog, include=["i0"], budget=10)) == ["i0", "i2"]
    for include, message in [(["i0", "i3"], "alone cost 11"), (["i1"], "has no price")]:
        with pytest.raises(RequestError, match=message):
            resolve(catalog, 5, include=include, budget=10)
    with pytest.raises(RequestError, match="catalog has no prices"):
        resolve(build_catalog(items_of(["a"]), SPACE), 5, budget=10)


@pytest.mark.parametrize(
    ("wanted", "holds"),
    [
        ({"BRAND": "brand 3"}, lambda item: item["brand"] == "Brand 3"),
        ({"price": ["5", 6.0, 7, 8, 9, 10**30]}, lambda item: 5 <= item["price"] <= 9),
        ({"price": {"min": "10", "max": 14.5}}, lambda item: 10 <= item["price"] <= 14),
        ({"price": {"min": 2_995, "max": None}}, lambda item: item["price"] >= 2_995),
        ({"tags": ["U1", "absent"], "new": "true"}, lambda item: "u1" in item["tags"] and item["new"]),
        ({"new": False}, lambda item: not item["new"]),
    ],
)
def test_filters_forgive_what_is_plain(catalog, wanted, holds):
    found = slate(catalog, filter=wanted)
    assert len(found) == 5
    assert all(holds(attributes) for _, _, attributes in found)


def test_exclusions_ignore_unknown_ids_and_do_not_stick_to_a_cached_filter(catalog):
    wanted = {"new": True}
    first = ids(slate(catalog, filter=wanted))
    exclude = [*first, "\ud800", *(f"gone{number}" for number in range(9_000))]
    assert not set(first) & set(ids(slate(catalog, filter=wanted, exclude=exclude)))
    assert ids(slate(catalog, filter=wanted)) == first


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"filter": {"colour": "red"}}, "filter: .*no attribute 'colour'; it has brand, price"),
        ({"max_per": {"colour": 1}}, "max_per: .*no attribute 'colour'"),
        ({"max_per": {"brand": 0}}, "1 or more"),
        ({"filter": {"price": "cheap"}}, "price takes a number, not 'cheap'"),
        ({"filter": {"price": float("nan")}}, "price takes a number"),
        ({"filter": {"price": {"max": 10**400}}}, "price takes a number"),
        ({"filter": {"price": {"min": 5, "max": 1}}}, "min of price is above its max"),
        ({"filter": {"price": {"below": 5}}}, "takes min, max or both"),
        ({"filter": {"price": {}}}, "takes min, max or both"),
        ({"filter": {"brand": {"min": 1}}}, "does not hold numbers"),
        ({"filter": {"brand": []}}, "empty"),
        ({"filter": {"brand": None}}, "takes text"),
        ({"filter": {"brand": [["a"]]}}, "takes text"),
        ({"filter": {"new": "perhaps"}}, "true or false"),
        ({"include": ["nothing"]}, "include: .*no item with the id 'nothing'"),
        ({"include": ["i1"], "exclude": ["i1"]}, "both included and excluded"),
        ({"include": ["i1"], "filter": {"new": True}}, "does not pass the filter"),
        ({"include": ["i0", "i7"], "max_per": {"brand": 1}}, "2 items have brand 'brand 0'"),
        ({"include": [f"i{row}" for row in range(6)]}, "6 items do not fit in a slate of 5"),
    ],
)
def test_bad_controls_name_their_cause(catalog, fields, message):
    with pytest.raises(RequestError, match=message):
        resolve(catalog, 5, **fields)


def test_info_describes_the_attributes(catalog):
    attributes = catalog.info()["attributes"]
    assert attributes["price"] == {"type": "integer", "min": 0, "max": 2_999}
    assert attributes["tags"] == {"type": "list", "values": ["t0", "t1", "t2", "u0", "u1", "u2", "u3", "u4"]}
    assert attributes["new"] == {"type": "boolean", "values": [False, True]}
    many = build_catalog(items_of(["a"] * 200, code=[str(row) for row in range(200)]), SPACE)
    assert many.info()["attributes"] == {"code": {"type": "string"}}
