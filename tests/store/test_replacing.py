"""A new file takes the place of the active version, and no acknowledged edit is lost."""

import pytest

from dmsg.errors import CatalogError
from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.changes import Changes
from dmsg_catalog.reading import AUTOMATIC
from dmsg_catalog.replacing import read_replacement
from dmsg_catalog.space import silent
from dmsg_catalog.store import journal
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import SPACE, contents, shop


@pytest.fixture
def read(local, tmp_path):
    def read(*rows, header="id,title,in stock"):
        (file := tmp_path / "shop.csv").write_text("\n".join([header, *rows]))
        return read_replacement(local, file, AUTOMATIC)

    return read


def activate(store, replacement):
    store.activate(replacement.add_to(store, [SPACE], silent).version)


MUG, PAN, POT, CUP = "1,Mug,yes", "2,Pan,yes", "3,Pot,yes", "4,Cup,yes"


@pytest.mark.parametrize(
    ("rows", "changes", "loss"),
    [
        ((CUP, POT, PAN, MUG), (0, 0, 0), None),
        ((MUG, "2,Wok,yes", "5,Jug,yes"), (1, 1, 2), None),
        ((MUG,), (0, 0, 3), "remove 3 of the 4"),
        ((MUG, "6,Pan,yes", "7,Pot,yes", "8,Cup,yes"), (3, 0, 3), "remove 3 of the 4"),
        ((MUG, PAN, "3,Pot,no", "4,Cup,no"), (0, 2, 0), None),
        ((MUG, "2,Pan,no", "3,Pot,no"), (0, 2, 1), "take 3 of the 4"),
    ],
)
def test_losing_over_half_of_the_items_needs_force(local, read, rows, changes, loss):
    activate(local, read(MUG, PAN, POT, CUP))
    replacement = read(*rows)
    assert replacement.changes == Changes(*changes)
    assert loss in replacement.loss if loss else replacement.loss is None


def test_rows_that_become_one_products_variants_are_not_lost(local, read):
    rows = [f"t{size},Shirt {size},shirt,{size}" for size in "SML"]
    activate(local, read(*(row.rsplit(",", 2)[0] for row in rows), header="id,title"))
    assert len(local.open(SPACE)) == 3
    grouped = read(*rows, header="id,title,item_group_id,size")
    assert (len(grouped.records), grouped.changes.removed, grouped.loss) == (1, 0, None)


def test_the_sample_needs_no_force_until_it_is_mostly_the_users_own(local, read):
    activate(local, sample := read_replacement(local, SAMPLE_CATALOG, AUTOMATIC))
    local.edit([{"id": "own", "title": "Own"}], [], SPACE)
    assert read(MUG).loss is None
    local.edit([{"id": f"own{n}", "title": f"Own {n}"} for n in range(len(sample.records))], [], SPACE)
    assert "would remove" in read(MUG).loss


def test_edits_made_during_a_build_are_applied_on_top_of_it(store):
    store.build(shop(6), SPACE)
    other = Store(store.location)
    with store.building() as build:
        other.edit([{"id": "i0", "price": 70}, {"id": "new", "title": "New"}], ["i1"], SPACE)
        other.edit([{"id": "i5", "price": 1}], [], SPACE)  # of an item that the new file lacks
        other.edit([{"id": "i2", "price": 2}], [], SPACE)  # changes nothing yet
        other.edit([], ["i3"], SPACE)
        other.rollback()
        items = shop(5)
        prices = items.attributes.set_column(1, "price", [[10, 11, 12, 13, 14]])
        built = store.build(type(items)(items.table, prices, None), SPACE, activate=False)
        _, [not_applied] = store.finish(build, built.version, SPACE)
    served = {item: attributes.get("price") for item, (_, attributes) in contents(store.open(SPACE)).items()}
    assert served == {"i0": 70, "i2": 2, "i3": 13, "i4": 14, "new": None}
    assert "i5" in not_applied
    assert not store.ledger().journals


def test_a_build_fails_rather_than_lose_edits_that_were_too_many_to_note(local, monkeypatch):
    monkeypatch.setattr(journal, "MAX_EDITS", 1)
    local.build(shop(6), SPACE)
    with local.building() as build:
        edited = [local.edit([], [item], SPACE).version for item in ("i0", "i1")]
        with pytest.raises(CatalogError, match="build the file again"):
            local.finish(build, local.build(shop(7), SPACE, activate=False).version, SPACE)
    assert local.active() == edited[-1]


def test_a_rollback_that_names_the_version_to_leave_can_be_repeated(local):
    _, second, third = (local.build(shop(5, prefix), SPACE).version for prefix in "abc")
    assert [local.rollback(leaving=third).version for _ in range(2)] == [second, second]
    with pytest.raises(CatalogError, match="no version 'typo'"):
        local.rollback(leaving="typo")
