"""The service follows its store."""

import gc
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.index.keys import KeyFile
from dmsg_catalog.segment import KEYS, read_segment
from dmsg_catalog.store.files import parts
from loadtest import traffic
from tests.servers import error_of, eventually, metric


def served(local):
    return local.http.get("/catalog").json()


def swap_to(local, version):
    local.store.activate(version)
    eventually(lambda: served(local)["version"] == version)


def keys_file(store, version):
    [file] = Path(store.location).glob(f"versions/{version}-*/keys.f16")
    return file


def test_no_reply_fails_or_mixes_versions_while_they_swap(start, add_version):
    local = start()
    prefixes = {add_version(local.store, prefix): prefix for prefix in "ab"}
    swap_to(local, next(iter(prefixes)))
    replies, stop = [], threading.Event()
    with ThreadPoolExecutor() as pool:
        load = pool.submit(
            traffic.send,
            local.url,
            traffic.bodies(fill=True),
            seconds=60,
            connections=4,
            stop=stop,
            on_reply=lambda _, body: replies.append(json.loads(body)),
        )
        try:
            for version in list(prefixes) * 5:
                swap_to(local, version)
                eventually(lambda version=version: replies and replies[-1]["catalog"] == version)
        finally:
            stop.set()
    assert load.result().statuses() == {200: len(replies)}
    for reply in replies:
        prefix = prefixes[reply["catalog"]]
        assert {(item["id"][0], item["title"][0]) for item in reply["items"]} == {(prefix, prefix)}
    assert metric(local.http, "dmsg_catalog_swaps_total", result="ok") == 10
    assert (
        metric(local.http, "dmsg_catalog_info")
        == metric(local.http, "dmsg_catalog_info", version=version)
        == 1
    )
    assert metric(local.http, "dmsg_catalog_items") == 20


@pytest.mark.parametrize("fault", ["truncated", "altered", "mismatched", "missing"])
def test_a_bad_version_is_refused_and_reported_while_the_old_one_serves(start, add_version, fault, caplog):
    local = start()
    before, good = served(local)["version"], add_version(local.store, "a")
    bad = add_version(local.store, "b")
    file = keys_file(local.store, bad)
    whole = file.read_bytes()
    match fault:
        case "truncated":
            file.write_bytes(whole[:-8])
        case "altered":
            file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        case "mismatched":
            file.write_bytes(keys_file(local.store, good).read_bytes())
        case "missing":
            file.unlink()
    local.store.activate(bad, verify=False)

    refused = eventually(lambda: served(local)["refused"])
    assert refused["version"] == bad
    assert "damaged" in refused["reason"]
    assert local.slate().json()["catalog"] == before
    assert local.http.get("/readyz").is_success
    assert metric(local.http, "dmsg_catalog_swaps_total", result="refused") == 1
    assert metric(local.http, "dmsg_catalog_stale") == 1
    assert [record.fields["version"] for record in caplog.records if record.levelname == "ERROR"] == [bad]

    if fault == "missing":  # as on a volume where the pointer arrives before the files
        file.write_bytes(whole)
        eventually(lambda: served(local)["version"] == bad)
    else:
        assert local.admin.post("/catalog/rollback").json()["version"] == before
    eventually(lambda: metric(local.http, "dmsg_catalog_stale") == 0)


def test_an_old_version_is_freed_when_its_last_request_ends(start, gate, add_version):
    local = start()
    old, version = weakref.ref(local.service.live.current.catalog), served(local)["version"]
    gc.disable()  # freeing must not wait for a collection
    try:
        assert local.slate(include=["no-such-id"]).status_code == 422
        assert local.slate("fail").status_code == 500
        held = gate.hold_every_sampler(local)
        swap_to(local, add_version(local.store, "a"))
        assert old() is not None
        gate.release()
        assert {reply.result().json()["catalog"] for reply in held} == {version}
        eventually(lambda: old() is None, seconds=5)
    finally:
        gc.enable()


def test_it_serves_on_without_its_store_and_catches_up(start, add_version, tmp_path):
    local = start()
    newer = add_version(local.store, "a")
    away = (tmp_path / "store").rename(tmp_path / "away")
    eventually(lambda: metric(local.http, "dmsg_store_up") == 0)
    assert local.slate().is_success
    assert local.http.get("/readyz").is_success
    assert not served(local)["store_up"]
    error_of(local.admin.patch("/catalog/items", json={"remove": ["cam-01"]}), 503, "store_unavailable")
    error_of(local.admin.put("/catalog", content="id,title\n1,Tea\n"), 503, "store_unavailable")
    assert not (tmp_path / "store").exists()

    type(local.store)(away).activate(newer)
    away.rename(tmp_path / "store")
    eventually(lambda: served(local)["version"] == newer and served(local)["store_up"])


def test_keys_that_are_cut_while_serving_are_a_logged_fault_that_an_upload_mends(start, monkeypatch, caplog):
    def as_if_large(folder, listing, space):  # which reads its keys from disk at each request
        return replace(read_segment(folder, listing, space), keys=KeyFile(folder / KEYS, space.key_dim))

    monkeypatch.setattr(parts, "read_segment", as_if_large)
    local = start()
    version = served(local)["version"]
    keys_file(local.store, version).write_bytes(b"cut")
    reply = local.slate()
    assert reply.status_code >= 500
    assert local.store.location not in reply.text
    eventually(lambda: local.http.get("/readyz").status_code == 503)
    assert any(KEYS in str(getattr(record, "fields", "")) for record in caplog.records)

    assert (
        local.admin.put("/catalog?wait=90", content=SAMPLE_CATALOG.read_bytes()).json()["version"] == version
    )
    assert local.ids()
    assert local.http.get("/readyz").is_success


def test_a_damaged_ledger_is_the_servers_fault_and_a_new_store_in_its_place_is_followed(start, add_version):
    local = start()
    (ledger := Path(local.store.location, "store.json")).write_text("{")
    for reply in (
        local.admin.patch("/catalog/items", json={"remove": ["cam-01"]}),
        local.admin.post("/catalog/rollback"),
        local.admin.put("/catalog", content="id,title\n1,Tea\n"),
    ):
        assert local.store.location not in error_of(reply, 503, "store_unavailable")["message"]
    assert local.ids()
    ledger.unlink()
    swap_to(local, add_version(local.store, "a"))
