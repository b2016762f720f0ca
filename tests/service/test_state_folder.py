"""Where the changes to a `--catalog` file are kept, and how a file starts a `--store`."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from dmsg.errors import CatalogError
from dmsg_catalog.reading import Columns
from dmsg_catalog.store.files.parts import checksum
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments import models, state_folder
from dmsg_service.deployments.live import Live
from dmsg_service.deployments.source import Origin
from dmsg_service.errors import ApiError
from dmsg_service.metrics import Metrics
from tests.catalog.toys import contents

SHOP = "id,title,brand\n1,Green tea,Leafwell\n2,Tea pot,Ferrum\n3,Mug,Ferrum\n"
RELEASED = Path(__file__).parents[1] / "released" / "0.1"


@pytest.fixture(autouse=True)
def stores(model, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "load_model", lambda *_, **__: model)
    monkeypatch.setattr(state_folder, "user_state_path", lambda _: tmp_path / "state")
    return tmp_path / "state" / "stores"


@pytest.fixture
def shop(tmp_path):
    (path := tmp_path / "shop.csv").write_text(SHOP)
    return path


@contextmanager
def serving(file, **options):
    live = Live(Origin(catalog=file, **options), Metrics())
    try:
        yield live
    finally:
        live.stop()


def remove(live, item):
    live.change(lambda store: store.edit([], [item], live.current.model.space))


def served(file, **options):
    with serving(file, **options) as live:
        return "".join(sorted(contents(live.current.catalog)))


def test_changes_outlive_another_port_a_blank_line_and_a_move(shop, stores, tmp_path):
    assert served(shop) == "123"
    assert not stores.exists()
    with serving(shop, port=8000) as live:
        remove(live, "2")
    assert served(shop, port=8001) == "13"
    shop.write_text(SHOP + "\n")
    assert served(shop) == "13"
    assert served(shop.rename(tmp_path / "moved.csv")) == "13"
    assert len(list(stores.glob("*/"))) == 1


def test_a_copy_of_the_file_has_changes_of_its_own(shop, tmp_path, caplog):
    with serving(shop) as live:
        remove(live, "2")
    with serving(Path(shutil.copy(shop, tmp_path / "staging.csv"))) as live:
        remove(live, "3")
    assert "another copy" in caplog.text
    assert (served(shop), served(tmp_path / "staging.csv")) == ("13", "12")


def test_a_changed_file_is_a_new_version_that_a_rollback_undoes_for_good(shop, caplog):
    with serving(shop) as live:
        remove(live, "2")
    shop.write_text(SHOP + "4,Spoon,Ferrum\n")
    with serving(shop) as live:
        assert len(live.current.catalog) == 4
        [said] = [record for record in caplog.records if "file has changed" in record.message]
        assert (said.levelname, said.fields["added"]) == ("WARNING", 2)
        live.change(Store.rollback)
    assert served(shop) == "13"


def test_two_services_on_one_file_never_change_each_others_catalog(shop):
    with serving(shop) as second:
        with serving(shop) as first:
            remove(first, "2")
            with pytest.raises(ApiError) as refused:
                remove(second, "3")
            assert (refused.value.code, len(second.current.catalog)) == ("store_in_use", 3)
        remove(second, "3")
        assert list(contents(second.current.catalog)) == ["1"]


def test_a_new_sample_replaces_only_an_untouched_one(shop, monkeypatch):
    monkeypatch.setattr(state_folder, "SAMPLE_CATALOG", shop)
    with serving(None) as live:
        live.writable_store()
    shop.write_text(SHOP + "4,Spoon,Ferrum\n")
    with serving(None) as live:
        remove(live, "1")
    shop.write_text(SHOP)
    assert served(None) == "234"


@pytest.mark.parametrize("moved", [False, True])
def test_a_state_folder_of_release_01_is_found(stores, tmp_path, moved):
    file = Path(shutil.copy(RELEASED / "shop.csv", tmp_path))
    space = Store(RELEASED / "starter-store").versions()[0].space
    columns = "Columns(id=None, title=None, keep=(), drop=(), encoding=None)"
    identity = f"({str(file.resolve())!a}, {checksum(file)!a}, {columns}, {space!a}, 8000)"
    shutil.copytree(RELEASED / "starter-store", stores / hashlib.sha256(identity.encode()).hexdigest()[:16])
    if moved:
        file = file.rename(tmp_path / "moved.csv")
    for _ in range(2):
        assert served(file, port=9000) == "mug-1song-1tea-1tea-2tent-1"


def test_a_damaged_state_folder_is_named(shop, stores):
    with serving(shop) as live:
        remove(live, "2")
    for keys in stores.glob("*/versions/*/keys.f16"):
        keys.write_bytes(b"cut")
    with pytest.raises(CatalogError, match=f"in the store {live.store.location}, .* Build it again"):
        served(shop)


def test_replicas_seed_an_empty_store_once_and_never_undo_a_change(shop, model, tmp_path):
    store = Store(tmp_path / "store")
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda _: served(shop, store=store.location), range(3))) == {"123"}
    assert len(store.versions()) == 1
    store.edit([], ["2"], model.space)
    assert served(shop, store=store.location) == "13"


def test_a_column_to_drop_is_never_published_from_a_store_that_has_it(shop, tmp_path):
    drop = Columns(drop=("Brand",))
    for _ in range(2):
        assert served(shop, store=str(tmp_path / "without"), columns=drop) == "123"
    served(shop, store=str(tmp_path / "with"))
    with pytest.raises(CatalogError, match="publishes that column"):
        served(shop, store=str(tmp_path / "with"), columns=drop)
