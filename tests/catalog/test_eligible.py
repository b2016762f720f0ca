"""Rows that are tested as they are found, in a catalog too large for a mask in each request."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmsg_catalog.index.exact import EXACT_LIMIT
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.nearest import nearest
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import unit
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import KEY, SPACE, shop

COUNT = EXACT_LIMIT + 2_000
ROWS = np.arange(COUNT + 2)


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    """An item's price is its row. Item 0 is removed, and two are added."""
    store = Store(tmp_path_factory.mktemp("edited"))
    store.build(shop(COUNT), SPACE)
    added = [{"id": f"new{row}", "title": f"New {row}", "price": row} for row in ROWS[COUNT:].tolist()]
    store.edit(added, ["i0"], SPACE)
    return store.open(SPACE)


def every(step):
    return ROWS[::step].astype(np.int32)


def from_price(low):
    return [Condition("price", low=low)]


@given(st.integers(0, COUNT + 2), st.integers(1, 9), st.integers(1, 9), st.integers(1, 9))
def test_testing_rows_gives_what_the_mask_holds(catalog, low, barred, spared, among):
    eligible = Eligible(catalog).meeting(from_price(low)).only(every(among))
    eligible = eligible.without(every(barred), every(11), unless=[every(spared)])
    wanted = (max(low, 1) <= ROWS) & (ROWS % among == 0)
    wanted &= (ROWS % barred > 0) & (ROWS % 11 > 0) | (ROWS % spared == 0)
    assert np.array_equal(eligible[ROWS], wanted) and np.array_equal(eligible.mask, wanted)


@pytest.mark.parametrize(
    ("narrow", "needs_mask"),
    [
        (lambda all: all, False),
        (lambda all: all.meeting(from_price(COUNT * 0.8)), False),
        (lambda all: all.without(every(2)), False),
        (lambda all: all.only(every(20)), False),
        (lambda all: all.only(every(500)).meeting(from_price(COUNT / 2)), False),
        (lambda all: all.only(every(20)).meeting(from_price(COUNT * 0.97)), False),
        (lambda all: all.only(every(2)).meeting(from_price(COUNT * 0.5)), False),
        (lambda all: all.only(every(2)).meeting(from_price(COUNT * 0.98)), False),
        (lambda all: all.meeting(from_price(COUNT - 50)), True),
        (lambda all: all.meeting(from_price(COUNT * 0.97)), True),
    ],
)
def test_a_search_finds_the_best_eligible_rows_and_seldom_makes_a_mask(catalog, narrow, needs_mask):
    eligible, allowed = narrow(Eligible(catalog)), np.flatnonzero(narrow(Eligible(catalog)).mask)
    keys, shares = catalog.keys(allowed), []
    for queries in unit(np.random.default_rng(0).standard_normal((10, 2, KEY), np.float32)):
        rows, _ = nearest(catalog, queries, 100, eligible)
        assert np.isin(rows, allowed).all() and len(rows) >= min(100, len(allowed))
        shares.append(np.isin(allowed[np.argsort(-queries @ keys.T)[:, :10]], rows).mean())
    assert np.mean(shares) >= 0.9
    assert ("mask" in vars(eligible)) == needs_mask


def test_the_nearest_rows_may_all_fail_where_half_of_the_catalog_passes(catalog):
    query = unit(np.ones(KEY, np.float32))
    near = np.sort(np.argsort(-catalog.keys(ROWS) @ query)[: COUNT // 2])
    rows, _ = nearest(catalog, query[None], 100, Eligible(catalog).without(near))
    assert len(rows) == 100 and not np.isin(rows, near).any()
