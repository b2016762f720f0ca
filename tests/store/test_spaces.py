"""A store embeds its own items for any model that opens it."""

from dataclasses import replace

import numpy as np
import pytest

from dmsg.errors import StoreError
from dmsg_catalog.space import ItemSpace, unit
from dmsg_catalog.store import ledger
from dmsg_catalog.store.files.folder import Folder
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import LATENT, SPACE, contents, items_of, shop, toy_space


def narrow_space(embedded):
    """Of other widths than the toy space."""
    toy = toy_space(embedded=embedded)
    return ItemSpace("narrow", 4, 10, lambda ids, texts, _: toy.embed(ids, texts, None)[:, -10:])


def key_of(catalog, item):
    return catalog.keys(catalog.rows([item]))[0]


def test_items_and_edits_are_embedded_once_for_each_space(store):
    store.build(items_of(["a", "b", "c"]), SPACE)
    version = store.edit([{"id": "i0", "title": "A"}], ["i1"], SPACE).version
    embedded = []
    narrow = narrow_space(embedded)
    catalog = store.open(narrow)
    assert (catalog.version, contents(catalog)) == (version, contents(store.open(SPACE)))
    assert sorted(embedded) == ["A", "a", "b", "c"]
    assert key_of(catalog, "i0") == pytest.approx(narrow_space([]).embed(["i0"], ["A"], None)[0], abs=1e-3)

    del catalog
    embedded.clear()
    store.edit([{"id": "new", "title": "d"}], [], narrow)
    for space in (narrow, toy_space(embedded=embedded)):
        assert len(Store(store.location).open(space)) == 3
    assert embedded == ["d", "d"]


def test_supplied_vectors_pass_to_a_space_that_they_fit(local, caplog):
    latents = unit(np.arange(2 * LATENT, dtype=np.float32).reshape(2, LATENT))
    local.build(items_of(["a", "b"], latents=latents), SPACE)
    assert key_of(local.open(toy_space("other")), "i1")[:LATENT] == pytest.approx(latents[1], abs=1e-3)
    assert not caplog.records
    assert len(local.open(narrow_space([]))) == 2
    assert "do not fit this model" in caplog.text


def test_a_store_that_cannot_be_written_is_embedded_in_memory(local, monkeypatch):
    def refuse(*_):
        raise StoreError("read-only")

    local.build(shop(5), SPACE)
    monkeypatch.setattr(Folder, "create", refuse)
    assert contents(local.open(narrow_space([]))) == contents(local.open(SPACE))


def test_only_the_latest_spaces_keep_their_keys(local, monkeypatch):
    monkeypatch.setattr(ledger, "KEEP_SPACES", 2)
    local.build(shop(5), SPACE)
    for name in "abc":
        local.open(replace(SPACE, id=name))
    assert [keys.space for keys in local.ledger().keys] == [SPACE.id, "b", "c"]
