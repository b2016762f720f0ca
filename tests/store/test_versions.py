import gc
import json
import resource
import shutil
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog import build
from dmsg_catalog.build import build_catalog
from dmsg_catalog.reading import Columns
from dmsg_catalog.scratch import DiskFull
from dmsg_catalog.store import ledger
from dmsg_catalog.store.cache import open_file
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import SPACE, contents, ids, items_of, shop, slate, toy_space

ROOT = Path(__file__).parents[2]
PARTS = 2  # folders that a version writes: its items, and its keys


def folders(store):
    return set(store._files.written())


def stored_file(store, version, name):
    [path] = Path(store.location).glob(f"versions/{version}-*/{name}")
    return path


def python(code, *args):
    imports = "import sys; from dmsg import Store; from tests.catalog.toys import *\n"
    return [sys.executable, "-c", imports + code, *args]


def test_build_activate_rollback_and_prune(store):
    assert store.active() is None
    with pytest.raises(CatalogError, match="holds no catalog"):
        store.open(SPACE)
    a, b = (store.build(shop(20, prefix), SPACE).version for prefix in "ab")
    c = store.build(shop(30, "c"), SPACE, activate=False).version
    assert (store.active(), [info.version for info in store.versions()]) == (b, [a, b, c])
    assert store.activate(c).items == len(store.open(SPACE)) == 30
    assert [store.rollback().version, store.rollback(SPACE).version] == [b, a]
    with pytest.raises(CatalogError, match="no earlier version"):
        store.rollback()
    with pytest.raises(CatalogError, match="no version 'nope'"):
        store.activate("nope")

    serving = store.open(SPACE, b)
    assert store.prune(1) == [b]
    assert {name[:12] for name in folders(store)} == {a, c}
    assert slate(serving) == slate(build_catalog(shop(20, "b"), SPACE))


def test_a_version_is_named_by_its_items(local):
    items = shop(50)
    version = local.build(items, SPACE).version
    pieces = pa.concat_tables([items.attributes[:7], items.attributes[7:]])
    assert local.build(replace(items, attributes=pieces), SPACE).version == version
    assert build_catalog(items, SPACE).version == version
    assert build_catalog(items, toy_space("other")).version == version
    assert len(folders(local)) == PARTS
    others = [
        replace(items, attributes=items.attributes.take([1, 0, *range(2, 50)]).select([n])) for n in range(4)
    ]
    others += [replace(items, attributes=items.attributes.select([n])) for n in range(4)]
    others.append(replace(items, table=items.table.set_column(1, "title", items.table["id"])))
    assert len({version} | {build_catalog(other, SPACE).version for other in others}) == 10


def test_a_rebuild_embeds_only_what_changed(store):
    embedded = []
    store.build(items_of(["a", "b", "c"]), SPACE)
    items = items_of(["a", "B", "c", "d"], price=[1, 2, 3, 4])
    store.build(items, toy_space(embedded=embedded))
    assert embedded == ["B", "d"]
    assert slate(store.open(SPACE)) == slate(build_catalog(items, SPACE))


def test_unusable_items_are_refused(local, monkeypatch):
    before = local.build(shop(5), SPACE).version
    twice = replace(shop(2), table=shop(2).table.take([0, 0]))
    with pytest.raises(CatalogError, match="'i0' is given to two items"):
        local.build(twice, SPACE)
    monkeypatch.setattr(build, "MAX_ITEMS", 4)
    with pytest.raises(CatalogError, match="from 1 to 4 items"):
        local.build(shop(5), SPACE)
    assert local.active() == before


@pytest.mark.parametrize("name", ["keys.f16", "records.arrow"])
@pytest.mark.parametrize("damage", ["truncate", "alter", "swap", "delete"])
def test_a_damaged_version_is_refused_until_it_is_built_again(local, name, damage):
    bad, good = (local.build(shop(20, prefix), SPACE) for prefix in "ab")
    serving = local.open(SPACE, bad.version)
    before = slate(serving)
    path, other = (stored_file(local, info.version, name) for info in (bad, good))
    data = path.read_bytes()
    path.unlink()
    if damage != "delete":
        altered = data[:400] + bytes([data[400] ^ 1]) + data[401:]
        path.write_bytes({"truncate": data[:-9], "alter": altered, "swap": other.read_bytes()}[damage])
    for attempt in (
        lambda: local.open(SPACE, bad.version),
        lambda: local.activate(bad.version),
        local.rollback,
    ):
        with pytest.raises(StoreError, match=f"damaged.*{name}"):
            attempt()
    assert (local.active(), slate(serving)) == (good.version, before)
    local.build(shop(20, "a"), SPACE)
    assert slate(local.open(SPACE)) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 3}, "upgrade"), ({"history": ["unknown"]}, "damaged"), ({"versions": 3}, "damaged")],
)
def test_an_unreadable_ledger_is_never_overwritten(local, change, message):
    local.build(shop(5), SPACE)
    path = Path(local.location, "store.json")
    path.write_text(text := json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(StoreError, match=message):
        local.build(shop(6), SPACE)
    assert path.read_text() == text


def test_writers_at_once_lose_nothing(store):
    def write(name):
        own = Store(store.location)
        own.seed(build_catalog(shop(5), SPACE), SPACE)
        for number in range(4):
            own.edit([{"id": f"{name}{number}", "title": name}], [], SPACE)
        return own.build(shop(5, name), SPACE, activate=False).version

    with ThreadPoolExecutor(3) as pool:
        built = set(pool.map(write, "xyz"))
    assert len(store.open(SPACE)) == 5 + 12
    assert built < {info.version for info in store.versions()}
    assert folders(store) == store.ledger().folders()


def test_a_kill_at_any_write_leaves_the_old_version_or_the_new(local, monkeypatch):
    local.build(shop(5), SPACE)
    # Each forked child dies at one more of its calls that change the disk.
    code = """
import itertools, os
store = Store(sys.argv[1])
store.edit([{"id": "i0", "price": 9}], [], SPACE)
edit, build = lambda: store.edit([], ["i1"], SPACE), lambda: store.build(shop(9), SPACE)
for work in (edit, build, lambda: store.prune(0)):
    for fatal in itertools.count():
        before = len(store.open(SPACE))
        if work is build and before == 4:
            store.prune(0)  # or the next child would skip what the last one stored
        if not os.fork():
            calls = itertools.count()
            def die(event, args):
                if event in ("open", "os.rename", "os.remove", "os.rmdir") and next(calls) == fatal:
                    os._exit(1)
            sys.addaudithook(die)
            work()
            os._exit(0)
        killed = os.wait()[1]
        for info in store.versions():
            store.open(SPACE, info.version)
        print(before, len(store.open(SPACE)), bool(killed))
        if not killed:
            break
"""
    done = subprocess.run(python(code, local.location), cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    outcomes = set(done.stdout.splitlines())
    assert {"5 5 True", "5 4 True", "4 4 True", "4 9 True", "9 9 False"} <= outcomes
    assert len(folders(local)) > PARTS
    later = time.time() + 2 * 3_600
    monkeypatch.setattr(time, "time", lambda: later)
    local.prune(0)
    assert len(folders(local)) == PARTS


@pytest.mark.parametrize("room", [100, 1_500, 9_000])
def test_a_full_disk_changes_nothing(local, room):
    for size in range(2, 9):
        local.build(shop(size), SPACE)
    before = local.versions(), folders(local)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(DiskFull, match="too large"):
            local.build(shop(500), SPACE) if room > 2_000 else local.rollback()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (local.versions(), folders(local), len(local.open(SPACE))) == (*before, 8)


def test_many_edits_neither_fill_the_store_nor_lose_the_way_back(local, monkeypatch):
    monkeypatch.setattr(ledger, "KEEP_EDITS", 3)
    monkeypatch.setattr(ledger, "MAX_HISTORY", 4)
    first, second = (local.build(shop(30, prefix), SPACE).version for prefix in "ab")
    edits = [local.edit([], [f"b{row}"], SPACE).version for row in range(12)]
    assert len(folders(local)) == (2 + 3) * PARTS
    assert [local.rollback().version for _ in range(4)] == [edits[-2], edits[-3], second, first]


def test_a_catalog_is_freed_with_its_last_reference(local):
    local.build(shop(50), SPACE)
    gc.disable()
    try:
        catalog = local.open(SPACE)
        slate(catalog, filter={"new": True}, max_per={"brand": 1}), catalog.info()
        base = weakref.ref(catalog.segments[0])
        local.edit([], ["i1"], SPACE)
        catalog = local.open(SPACE)
        assert catalog.segments[0] is base()
        del catalog
        assert base() is None
    finally:
        gc.enable()


def test_files_are_cached_by_content(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(ledger, "KEEP_BUILDS", 2)
    embedded, path = [], tmp_path / "items.csv"
    space = toy_space(embedded=embedded)
    path.write_text("id,title,label\n1,Mug,Cup\n2,Pan,Wok\n")
    version = open_file(path, space).version
    with monkeypatch.context() as patch:
        patch.setattr("dmsg_catalog.store.cache.read_items", None)
        assert open_file(path, space).version == version
    assert contents(open_file(path, space, Columns(title="label")))["1"][0] == "Cup"
    path.write_text("id,title\n1,Cup\n2,Pot\n")
    assert contents(open_file(path, space))["2"][0] == "Pot"
    assert embedded == ["Mug", "Pan", "Cup", "Wok", "Pot"]
    [cache] = (tmp_path / "cache").glob("*/catalogs-*")
    assert len(folders(Store(cache))) == 2 * PARTS

    path.write_text("id,title,price\n1,Cup,2\n2,Pot,3\n3,,4\n")
    for _ in range(2):  # read, then found in the cache
        caplog.clear()
        open_file(path, space)
        assert "Skipped 1 row" in caplog.text

    (cache / "store.json").write_text("{")
    assert len(open_file(path, space)) == 2
    shutil.rmtree(cache.parent)
    cache.parent.touch()  # nothing can be written under a file, even by root
    assert sorted(ids(slate(open_file(path, space)))) == ["1", "2"]
    with pytest.raises(CatalogError, match=r"cannot read .*absent\.csv"):
        open_file(tmp_path / "absent.csv", space)
