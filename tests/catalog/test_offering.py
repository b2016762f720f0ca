"""Which products have a variant that meets a filter, by each of the ways that are taken to find out."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.items.column import MANY_ROWS
from dmsg_catalog.items.records import make_records
from dmsg_catalog.items.table import Items, Variants, owners_of

COUNT = MANY_ROWS + 100
RANDOM = np.random.default_rng(0)
STARTS = np.append(0, RANDOM.integers(1, 4, COUNT).cumsum())
OWNERS = owners_of(STARTS)
STOCKED = RANDOM.random(len(OWNERS)) < 0.8
NUMBERS = {  # 0 stands for no value
    "brand": RANDOM.integers(40, size=COUNT)[OWNERS],
    "size": RANDOM.integers(40, size=len(OWNERS)),
    "price": RANDOM.integers(1, 40, size=len(OWNERS)),
}


@pytest.fixture(scope="module")
def records():
    ids, nothing = [str(row) for row in range(COUNT)], pa.nulls(len(OWNERS), pa.large_string())
    texts = {name: [f"v{n}" if n else None for n in NUMBERS[name]] for name in ("brand", "size")}
    attributes = pa.table({**texts, "price": NUMBERS["price"]})
    variants = Variants(
        STARTS, nothing, nothing, STOCKED | True, STOCKED, attributes, np.zeros(COUNT, np.bool_)
    )
    table = pa.table({"id": ids, "title": ids, "text": ids})
    return make_records(Items(table, attributes.take(STARTS[:-1]), variants=variants))


@given(st.lists(st.tuples(st.sampled_from(list(NUMBERS)), st.integers(1, 39), st.booleans()), max_size=3))
def test_one_variant_must_meet_every_condition(records, limits):
    met, conditions = STOCKED.copy(), set()
    for name, most, negated in limits:
        met &= ((NUMBERS[name] > 0) & (NUMBERS[name] <= most)) ^ negated
        values = None if name == "price" else frozenset(f"v{n}" for n in range(1, most + 1))
        conditions.add(Condition(name, values, high=most, negated=negated))
    wanted, some = np.isin(np.arange(COUNT), OWNERS[met]), np.arange(COUNT)[::-7]
    assert np.array_equal(records.offering(frozenset(conditions)), wanted)
    assert np.array_equal(records.offering(frozenset(conditions), some), wanted[some])
