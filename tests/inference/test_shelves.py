"""The items of each kind in a large catalog, where they are searched for roughly."""

import numpy as np
import pytest

from dmsg.inference.fast.abroad.stock import Stock
from dmsg_catalog.index.exact import EXACT_LIMIT
from dmsg_catalog.store.versions import Store
from loadtest.synthetic import build_synthetic


@pytest.fixture(scope="module")
def large(model, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("large"))
    build_synthetic(store, model.space, EXACT_LIMIT + 1)
    return store.open(model.space)


@pytest.mark.parametrize("noun", ["headphone", "tripod", "keyboard"])
def test_a_shelf_holds_its_kind_and_the_near_anchors_nearly_always_suffice(model, large, noun):
    kinds = model.denoiser.kinds
    kind = [name.lower().removesuffix("s") for name in kinds.names].index(noun)
    rows = Stock(model, kinds, large).shelf(kind).rows
    surest = [f"{title} {attributes['category']}".lower() for _, title, attributes in large.records(rows[:6])]
    assert len(surest) == 6 and all(noun in text for text in surest)
    texts = large.keys(rows)[:, model.space.layout.text]
    same = np.isclose(kinds.best_cosines_of_alike(texts), kinds.best_cosines(texts), atol=1e-4)
    assert same.mean() >= 0.9
