from collections import Counter

from dmsg.api import DMSG
from dmsg.starter import STARTER_MODEL
from dmsg_catalog.store.versions import Store
from loadtest.resilience import models


def test_a_slate_from_another_catalog_than_it_names_counts_as_mixed(model, sample_catalog, tmp_path):
    store = Store(tmp_path)
    store.seed(sample_catalog, model.space)
    slate = DMSG(model, sample_catalog).generate(models.PROMPTS[3], seed=3, fill=True)
    ids = tuple(item.id for item in slate.items)
    edited = store.edit([], ids[:1], model.space).version
    slates = Counter({("m", sample_catalog.version, 3, ids): 5, ("m", edited, 3, ids): 2})
    assert models._mixed(slates, {"m": STARTER_MODEL}, store) == 2
