import resource
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dmsg_catalog.scratch import PREFIX
from dmsg_service.deployments import builds, live
from dmsg_service.http import guards
from dmsg_service.settings import MB
from loadtest.server import children_running
from tests.servers import error_of, eventually

SHOP = "Code;Label;Colour;Note\n007;Café mug;red;a\n008;Tea pot;blue;b\n"
UPLOAD_HEAD = (
    b"PUT /catalog HTTP/1.1\r\nHost: localhost\r\n"
    b"Authorization: Bearer admin-secret\r\nContent-Length: %d\r\n\r\n"
)
ADMIN_ROUTES = [
    ("PUT", "/catalog"),
    ("PATCH", "/catalog/items"),
    ("POST", "/catalog/rollback"),
    ("GET", "/catalog/builds/a"),
    *((method, path) for method in ("GET", "PUT", "DELETE") for path in ("/model", "/experiment")),
]


@pytest.fixture
def spool(tmp_path, monkeypatch):
    """Where uploads wait."""
    (folder := tmp_path / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def builders():
    return children_running("dmsg_service.uploads.worker")


def finished(local, reply):
    assert reply.status_code == 202, reply.text
    url = reply.headers["location"]
    return eventually(
        lambda: (build := local.admin.get(url).json())["state"] in ("active", "failed") and build, 60
    )


def test_admin_routes_need_the_token_and_are_off_without_one(shared, start):
    off = start(admin_token=None)
    for method, path in ADMIN_ROUTES:
        error_of(shared.http.request(method, path), 401, "unauthorized")
        error_of(off.admin.request(method, path), 403, "admin_off")
    assert [each.http.get("/stats").json()["admin"] for each in (shared, off)] == [True, False]


def test_an_upload_is_served_once_acknowledged_and_can_be_rolled_back(start, spool, monkeypatch):
    monkeypatch.setattr(live, "POLL", 60)  # the acknowledgement must not rest on polling
    local = start()
    before = local.http.get("/catalog").json()
    options = {
        "id_column": "Code",
        "title_column": "Label",
        "drop_column": "Note",
        "filename": "../../a.csv",
        "wait": 60,
    }
    built = (
        local.admin.put("/catalog", params=options, content=SHOP.encode("cp1252")).raise_for_status().json()
    )
    assert (built["items"], list(built["attributes"])) == (2, ["Colour"])
    assert "Code" in "\n".join(built["report"])
    slate = local.slate(fill=True).json()
    assert {item["id"]: item["title"] for item in slate["items"]} == {"007": "Café mug", "008": "Tea pot"}
    assert slate["catalog"] == built["version"]
    assert not list(spool.iterdir())

    for _ in range(2):
        assert local.admin.post("/catalog/rollback", params={"from": built["version"]}).json() == before
    assert local.slate().json()["catalog"] == before["version"]
    error_of(local.admin.post("/catalog/rollback"), 409, "cannot_roll_back")


def test_long_builds_are_polled_in_order_and_a_bad_file_changes_nothing(start, spool):
    local = start()
    good = local.admin.put("/catalog?wait=0", files={"file": ("a.jsonl", b'{"id": "x", "title": "Tent"}\n')})
    bad = local.admin.put("/catalog?wait=0&filename=twice.csv", content="id,title\n1,Tea\n1,Coffee\n")
    assert bad.json()["state"] == "queued"
    assert finished(local, good)["catalog"]["items"] == 1
    error = finished(local, bad)["error"]
    assert (error["code"], error["request_id"]) == ("invalid_catalog", bad.headers["x-request-id"])
    assert "twice.csv" in error["message"]
    assert str(spool) not in error["message"]
    assert local.ids(fill=True) == {"x"}
    message = error_of(local.admin.put("/catalog", content=SHOP), 422, "invalid_catalog")["message"]
    assert "title_column" in message
    error_of(local.admin.get("/catalog/builds/unknown"), 404, "not_found")


def test_a_build_that_is_killed_fails_alone_and_waiting_uploads_are_bounded(start, spool, monkeypatch):
    monkeypatch.setattr(builds, "MAX_PENDING", 1)
    local = start()
    reply = local.admin.put("/catalog?wait=0", content="id,title\n1,Tea\n")
    [builder] = eventually(builders)
    builder.suspend()
    error_of(local.admin.put("/catalog", content="id,title\n2,Tea\n"), 429, "overloaded")
    builder.kill()
    assert finished(local, reply)["error"]["code"] == "internal_error"
    assert local.slate().is_success
    assert not list(spool.iterdir())


def test_refused_uploads_leave_nothing_behind(start, spool, monkeypatch):
    local = start(max_upload_mb=1)
    with local.connect() as connection:
        connection.sendall(UPLOAD_HEAD % (MB + 1))
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    error_of(local.admin.put("/catalog", content=iter([b"a" * MB, b"a"])), 413, "too_large")
    assert (
        error_of(local.admin.put("/catalog?drop=a", content=SHOP), 422, "invalid_request")["field"] == "drop"
    )
    assert error_of(local.admin.put("/catalog", files={"f": b"a"}), 422, "invalid_request")["field"] == "file"
    error_of(local.admin.put("/catalog?encoding=%00", content=SHOP), 422, "invalid_request")
    error_of(
        local.admin.put("/catalog", content="a", headers={"content-type": "multipart/form-data"}),
        400,
        "bad_request",
    )
    with local.connect() as connection:  # cut short, it must not pass for a shorter catalog
        connection.sendall(UPLOAD_HEAD % 100 + b"id,title\n1,Tea\n")
    monkeypatch.setattr(guards, "STALLED", 0.1)
    with local.connect() as connection:
        connection.sendall(UPLOAD_HEAD % 100 + b"id,title\n1,Tea\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 408")
    eventually(lambda: not list(spool.iterdir()))
    assert len(local.store.versions()) == 1


def test_a_cut_export_is_previewed_and_refused_until_it_is_forced(start, add_version):
    local = start()
    before = local.store.activate(add_version(local.store, "a")).version
    local.service.live.dropped = ("Brand", "absent")  # as --drop-column sets it
    cut = "id,title,Retail,cost,brand\na0,Tent,12,5,Acme\nnew,Lamp,3,1,Acme\nbroken,,,,\n"
    preview = local.admin.put("/catalog?dry_run=true&role=price=Retail&wait=60", content=cut).json()
    assert (preview["changes"], preview["needs_force"]) == ({"added": 1, "changed": 1, "removed": 19}, True)
    columns = {column["name"]: (column["role"], column["public"]) for column in preview["reading"]["columns"]}
    assert (columns["Retail"], columns["cost"], columns["brand"][1]) == (
        ("price", True),
        (None, False),
        False,
    )
    assert [sample["title"] for sample in preview["reading"]["samples"]] == ["Tent", "Lamp"]
    assert "Skipped 1 row" in preview["warnings"][0]
    error = error_of(local.admin.put("/catalog?wait=60", content=cut), 409, "too_many_removed")
    assert "force=true" in error["message"]
    assert (local.store.active(), len(local.store.versions())) == (before, 2)
    built = local.admin.put("/catalog?force=true&role=price=Retail&wait=60", content=cut).json()
    assert built["version"] == preview["version"]


def test_an_edit_that_is_acknowledged_during_an_upload_is_kept(start):
    local = start()
    with ThreadPoolExecutor(1) as pool:

        def body():
            yield b"id,title,price\ncam-01,Camera,100\n"
            eventually(lambda: local.store.ledger().journals)
            edit = {"upsert": [{"id": "cam-01", "price": 80}], "remove": ["x"]}
            pool.submit(local.admin.patch, "/catalog/items", json=edit).result().raise_for_status()
            yield b"x,Tent,50\ny,Lamp,20\n"

        built = local.admin.put("/catalog?wait=60", content=body()).json()
    assert (built["items"], built["not_applied"]) == (2, [])
    assert local.http.get("/catalog/items/cam-01").json()["attributes"] == {"price": 80}


@pytest.mark.parametrize("form", ["content", "files"])
def test_an_upload_to_a_full_disk_is_a_507(start, form):
    local, file = start(), b"a" * 2 * MB
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MB, limits[1]))
    try:
        reply = local.admin.put("/catalog", **{form: file if form == "content" else {"file": file}})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    error_of(reply, 507, "no_space")


def test_an_upload_has_no_file_for_a_kill_to_leave_and_a_start_sweeps_what_a_worker_left(start, spool):
    (spool / f"{PREFIX}killed" / "files").mkdir(parents=True)
    local = start()

    def held_open():
        return [file for file in Path("/proc/self/fd").iterdir() if file.resolve().parent == spool]

    with local.connect() as connection:
        connection.sendall(UPLOAD_HEAD % 100 + b"id,title\n")
        eventually(held_open)
        assert not list(spool.iterdir())
    eventually(lambda: not held_open())


def test_an_item_is_read_by_any_id_and_under_the_api_key(start):
    local = start(api_key="key")
    local.admin.patch(
        "/catalog/items", json={"upsert": [{"id": "a/b é", "title": "Tent", "available": False}]}
    )
    item = local.http.get("/catalog/items/a%2Fb%20%C3%A9", headers={"Authorization": "Bearer key"}).json()
    assert (item["id"], item["title"], item["available"]) == ("a/b é", "Tent", False)
    error_of(local.http.get("/catalog/items/cam-01"), 401, "unauthorized")
    error_of(local.admin.get("/catalog/items/absent"), 404, "not_found")


def test_a_405_names_every_method(shared):
    assert set(shared.admin.post("/catalog").headers["allow"].split(", ")) == {"GET", "PUT"}


def test_an_edit_shows_in_the_very_next_slate(start, monkeypatch):
    monkeypatch.setattr(live, "POLL", 60)
    local = start()
    sold_out = local.ids(seed=1)
    new = {"id": "new-1", "title": "Camera kit", "brand": "Only Ours", "price": 5}
    info = local.admin.patch("/catalog/items", json={"remove": [*sold_out, "typo"], "upsert": [new]}).json()
    assert local.slate().json()["catalog"] == info["version"]
    assert not local.ids(seed=1) & sold_out
    assert info["not_found"] == ["typo"]
    assert local.ids(filter={"brand": "Only Ours"}) == {"new-1"}


def test_concurrent_edits_all_hold(start, sample_catalog):
    local = start()

    def add(number):
        edit = {"upsert": [{"id": f"new-{number}", "title": f"Novelty {number}"}]}
        local.admin.patch("/catalog/items", json=edit).raise_for_status()
        return local.ids(include=[f"new-{number}"], size=1)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(add, range(6))) == [{f"new-{number}"} for number in range(6)]
    assert local.http.get("/catalog").json()["items"] == len(sample_catalog) + 6


@pytest.mark.parametrize(
    "body",
    [
        "{}",
        '{"remove": [7]}',
        '{"delete": ["cam-01"]}',
        '{"remove": ["cam-01"], "upsert": [{"id": "new"}]}',
        '{"upsert": [{"id": "cam-01", "title": "Camera", "price": "a lot"}]}',
        r'{"upsert": [{"id": "\ud800", "title": "Camera"}]}',
    ],
)
def test_a_bad_edit_changes_nothing(shared, sample_catalog, body):
    assert shared.admin.patch("/catalog/items", content=body).status_code == 422
    assert shared.store.active() == sample_catalog.version
