"""Stores on a real S3 server, reached directly or through a proxy on loopback that misbehaves."""

import threading
import time
import uuid
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dmsg.errors import CatalogError, StoreError
from dmsg.inference.package.download import KEEP_PACKAGES, local_copy
from dmsg_catalog.store.files import bucket
from dmsg_catalog.store.versions import Store
from dmsg_service.http.admin.bodies import MAX_ARMS
from tests.catalog.toys import SPACE, shop
from tests.s3 import KEY


class Proxy(BaseHTTPRequestHandler):
    """`server.meddle(handler, status)` sees each request once it has taken effect, and gives the status."""

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            content = reply.read()
        self.send_response_only(self.server.meddle(self, reply.status))
        for name, value in reply.getheaders():
            if name.lower() not in ("transfer-encoding", "content-length"):
                self.send_header(name, value)
        if "ETag" not in reply.headers:  # a failure may be passed off as a success
            self.send_header("ETag", '"none"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = forward


@pytest.fixture
def proxy(s3, monkeypatch):
    """Stores that are opened after `proxy(meddle)` go through it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.upstream = s3.endpoint.removeprefix("http://")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def start(meddle):
            server.meddle = meddle
            for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
                monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")

        yield start
        server.shutdown()


def test_a_write_that_lands_but_answers_500_is_applied_once(s3, proxy):
    direct = Store(s3.url(uuid.uuid4()))
    _, second, third = (direct.build(shop(5, prefix), SPACE).version for prefix in "abc")
    overtaken = []

    def meddle(request, status):
        if request.command == "PUT" and request.path.endswith("store.json") and not overtaken:
            overtaken.append(direct.activate(third, verify=False))
            direct.rollback()
            return 500
        return status

    proxy(meddle)
    assert Store(direct.location).rollback().version == second
    assert overtaken
    assert direct.active() == second


def test_an_upload_is_given_time_for_its_bytes(s3, proxy, monkeypatch):
    def meddle(request, status):
        if request.command == "PUT" and request.path.endswith("records.arrow"):
            time.sleep(2.5)
        return status

    Store(s3.url(uuid.uuid4())).build(shop(5), SPACE)  # a new server is slow with its first writes
    monkeypatch.setattr(bucket, "SILENCE_S", 2)
    proxy(meddle)
    assert Store(s3.url(uuid.uuid4())).build(shop(2_000), SPACE).items == 2_000


def test_a_server_that_ignores_conditions_is_not_written_to(s3, proxy):
    direct = Store(s3.url(prefix := uuid.uuid4()))
    version = direct.build(shop(5), SPACE).version
    before = s3.client().list(str(prefix)).collect()
    proxy(lambda _, status: 200 if status == 412 else status)
    careless = Store(direct.location)
    assert careless.open(SPACE).version == version
    with pytest.raises(StoreError, match="ignores If-Match"):
        careless.edit([], ["i1"], SPACE)
    assert s3.client().list(str(prefix)).collect() == before


def test_a_key_may_end_in_a_newline_but_not_hold_one(s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", f"{KEY}\n")
    assert Store(s3.url(uuid.uuid4())).build(shop(5), SPACE).items == 5
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test\nkey")
    with pytest.raises(StoreError, match="AWS_ACCESS_KEY_ID holds"):
        Store(s3.url("any"))


def test_a_misspelt_bucket_is_not_an_empty_store(s3):
    with pytest.raises(StoreError, match="no such bucket"):
        Store("s3://dmsg-tset/catalogs").versions()


def test_s3_damage_and_refusals(s3, monkeypatch):
    store = Store(s3.url("damaged"))
    info = store.build(shop(5), SPACE)
    s3.client().put(f"damaged/versions/{info.base.folder}/records.arrow", b"other bytes")
    with pytest.raises(CatalogError, match="checksum"):
        store.open(SPACE)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(StoreError, match="cannot use s3://") as caught:
        Store(s3.url("damaged")).active()
    assert "wrong-secret" not in str(caught.value)
    with pytest.raises(CatalogError, match="s3://BUCKET/PREFIX") as caught:
        Store("s3://key:hidden@bucket/prefix")
    assert "hidden" not in str(caught.value)


def test_the_package_cache_is_bounded_and_holds_all_that_an_experiment_needs(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def fetched(name):
        s3.client().put(f"{name}/file", b"weights")
        return local_copy(s3.url(name))

    served = fetched("served")
    for number in range(KEEP_PACKAGES - 1):
        fetched(f"retired-{number}")
    assert local_copy(s3.url("served")) == served
    arms = [fetched(f"arm-{number}") for number in range(MAX_ARMS)]
    assert all((folder / "file").is_file() for folder in (served, *arms))
    assert len(list(served.parent.iterdir())) == KEEP_PACKAGES


def test_a_package_on_s3_is_fetched_once_for_each_change(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    s3.client().put("model/graphs/a.onnx", b"one")
    s3.client().put("model-two/other", b"other")
    folder = local_copy(s3.url("model"))
    assert [path.name for path in folder.rglob("*")] == ["graphs", "a.onnx"]
    assert local_copy(s3.url("model")) == folder == local_copy(folder)
    s3.client().put("model/graphs/a.onnx", b"two")
    assert (local_copy(s3.url("model")) / "graphs/a.onnx").read_bytes() == b"two"
    with pytest.raises(StoreError, match="no files under"):
        local_copy(s3.url("absent"))
