from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dmsg.errors import CatalogError, ModelError, RequestError
from dmsg_catalog.build import build_catalog, catalog_from_keys
from dmsg_catalog.rounding import packing
from dmsg_catalog.rounding.assign import Spread, round_slate
from dmsg_catalog.rounding.controls import resolve
from tests.catalog.toys import KEY, LATENT, NO_SPREAD, SPACE, ids, items_of, query, shop, slate


@pytest.fixture(scope="module")
def catalog():
    return build_catalog(shop(3_000), SPACE)


def by_definition(catalog, latents, shared, included, spread, cap):
    """Joint greedy over every pair, with no shortlist."""
    rows = np.arange(len(catalog))
    keys, brands = catalog.keys(rows).astype(np.float64), rows % 7
    heads, held, chosen = keys[:, :LATENT], list(included), {}
    while len(chosen) < len(latents):
        scores = latents @ heads.T + keys @ shared
        if held:
            scores -= spread.weight * np.maximum(0, (heads @ heads[held].T).max(axis=1) - spread.above)
        scores[:, held] = scores[list(chosen)] = -np.inf
        scores[:, np.bincount(brands[held], minlength=7)[brands] >= cap] = -np.inf
        slot, row = np.unravel_index(scores.argmax(), scores.shape)
        chosen[slot] = row, scores[slot, row]
        held.append(row)
    return zip(*(chosen[slot] for slot in range(len(latents))), strict=True)


@pytest.mark.parametrize("slots", [1, 5, 32])
@pytest.mark.parametrize("spread", [NO_SPREAD, Spread(1, 0.7), Spread(8, 0.1)])
def test_small_catalogs_round_exactly_as_defined(catalog, slots, spread):
    for seed, (include, cap) in enumerate([([], 100), (["i3", "i9"], 100), (["i3"], slots // 7 + 1)]):
        latents, shared = query(seed, slots)
        controls = resolve(catalog, slots + len(include), include=include, max_per={"brand": cap})
        rows, scores = round_slate(catalog, latents, shared, controls, spread)
        right_rows, right_scores = by_definition(catalog, latents, shared, controls.included, spread, cap)
        assert rows.tolist() == list(right_rows)
        np.testing.assert_allclose(scores, right_scores, atol=1e-4)


def test_equal_latents_take_the_next_nearest_and_ties_go_to_the_lower_row(catalog):
    latents, shared = np.zeros((100, LATENT), np.float32), query(0, 1)[1]
    controls = resolve(catalog, 100)
    ranking = np.argsort(-catalog.keys(np.arange(len(catalog))) @ shared, kind="stable")
    assert round_slate(catalog, latents, shared, controls, NO_SPREAD)[0].tolist() == ranking[:100].tolist()
    assert round_slate(catalog, latents, shared * 0, controls, NO_SPREAD)[0].tolist() == list(range(100))


def test_a_flood_of_one_text_gives_it_once_and_still_fills_the_slate():
    texts = ["same"] * 2_000 + ["a", "b", "c", "d"]
    catalog = build_catalog(items_of(texts), SPACE)
    key = catalog.keys(np.array([0]))[0]
    rows, _ = round_slate(catalog, np.tile(key[:LATENT], (5, 1)), key, resolve(catalog, 5), NO_SPREAD)
    assert sorted(texts[row] for row in rows) == ["a", "b", "c", "d", "same"]


def test_too_few_items_give_a_short_slate_and_never_padding(catalog):
    assert sorted(ids(slate(build_catalog(shop(3), SPACE), 10))) == ["i0", "i1", "i2"]
    assert sorted(ids(slate(catalog, filter={"price": [4, 9]}))) == ["i4", "i9"]
    assert slate(catalog, filter={"brand": "nobody"}, max_per={"tags": 1}) == []
    assert len(slate(catalog, 20, max_per={"brand": 2})) == 14
    assert ids(slate(catalog, 2, include=["i5", "i1"])) == ["i5", "i1"]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_latent_or_key_that_is_not_finite_is_an_error(catalog, bad):
    latents, shared = query(0, 5)
    latents[3, 2] = bad
    with pytest.raises(ModelError, match="finite"):
        round_slate(catalog, latents, shared, resolve(catalog, 5), NO_SPREAD)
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
    pin=st.booleans(),
    seed=st.integers(0, 9),
)
@example([("a", "X", 1, []), ("a", "Y", 1, []), ("b", "X", 1, [])], 2, {"brand": 1}, set(), None, False, 0)
def test_every_control_holds_and_the_slate_is_as_full_as_any_can_be(
    rows, size, caps, exclude, top, pin, seed
):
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
            and set(pinned) <= set(chosen)
            and all(n <= caps[name] for (name, _), n in counts.items())
        )

    fields = {"exclude": [f"i{row}" for row in exclude], "include": [f"i{row}" for row in pinned]}
    found = slate(catalog, size, seed, filter={"price": {"max": top}} if top else {}, max_per=caps, **fields)
    chosen = [int(item[1:]) for item in ids(found)]
    assert set(chosen) <= set(eligible)
    assert allowed(chosen)
    assert len(chosen) == size or not any(map(allowed, combinations(eligible, len(chosen) + 1)))


def test_a_dead_end_is_escaped_when_the_way_out_is_two_items_among_thousands():
    count = 3 * packing.MAX_CANDIDATES
    brands, colours = ["A"] * count + ["A", "B"], ["red"] * count + ["blue", "red"]
    catalog = build_catalog(
        items_of([f"t{row}" for row in range(count + 2)], brand=brands, colour=colours), SPACE
    )
    assert sorted(ids(slate(catalog, 2, max_per={"brand": 1, "colour": 1}))) == [f"i{count}", f"i{count + 1}"]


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
