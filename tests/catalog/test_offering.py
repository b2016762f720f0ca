"""Which products have a variant that meets a filter, by each of the ways that are taken to find out."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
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
    "fit": RANDOM.integers(8, size=len(OWNERS)),  # it takes every bit of a byte
    "colour": RANDOM.integers(64, size=len(OWNERS)),
    "style": RANDOM.integers(65, size=len(OWNERS)),  # one value too many for bits
    "price": RANDOM.integers(40, size=len(OWNERS)),
}


@pytest.fixture(scope="module")
def records():
    ids, nothing = [str(row) for row in range(COUNT)], pa.nulls(len(OWNERS), pa.large_string())
    texts = {name: [f"v{n}" if n else None for n in NUMBERS[name]] for name in NUMBERS}
    attributes = pa.table({**texts, "price": [n or None for n in NUMBERS["price"].tolist()]})
    variants = Variants(
        STARTS, nothing, nothing, STOCKED | True, STOCKED, attributes, np.zeros(COUNT, np.bool_)
    )
    table = pa.table({"id": ids, "title": ids, "text": ids})
    return make_records(Items(table, attributes.take(STARTS[:-1]), variants=variants))


LEAST, MOST = st.sampled_from([-np.inf, 0, 1, 2, 20]), st.integers(1, 64) | st.just(np.inf)


@given(st.lists(st.tuples(st.sampled_from(list(NUMBERS)), LEAST, MOST, st.booleans()), max_size=3))
@example([("price", 20, np.inf, False)])
@example([("price", 20, 39, False)])
@example([("price", 20, 21, False)])
@example([("price", 0, 5, False)])
@example([("colour", 2, 62, True)])
@example([("fit", 1, 2, False), ("colour", 1, 20, False)])
def test_one_variant_must_meet_every_condition(records, limits):
    met, conditions = STOCKED.copy(), set()
    for name, least, most, negated in limits:
        met &= ((NUMBERS[name] >= max(least, 1)) & (NUMBERS[name] <= most)) ^ negated
        values = None if name == "price" else frozenset(f"v{n}" for n in range(1, 65) if least <= n <= most)
        conditions.add(Condition(name, values, least, most, negated))
    wanted, some = np.isin(np.arange(COUNT), OWNERS[met]), np.arange(COUNT)[::-7]
    assert np.array_equal(records.offering(frozenset(conditions)), wanted)
    assert np.array_equal(records.offering(frozenset(conditions), some), wanted[some])
