"""Helper processes: the same slates from more cores, and no harm when one fails."""

import math
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import psutil
import pytest

from dmsg.inference.generator import generate
from dmsg.inference.request import SlateRequest
from dmsg.inference.runtime.cores import usable_cores
from dmsg_service.helpers import pool
from dmsg_service.helpers.messages import Errand, read_order, read_slates, write_order, write_slates
from dmsg_service.process import memory
from loadtest import shoppers
from loadtest.server import children_running
from tests.servers import error_of, eventually, metric, serve

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="one core gets no helper")

KIT = {"prompt": "camera kit for travel", "seed": 0}
REQUESTS = [
    KIT,
    *({"prompt": prompt, "seed": 1} for prompt in islice(shoppers.prompts(), 7)),
    {"prompt": "cofee and snacks for under $20 in total, not nuts", "seed": 2, "fields": ["price"]},
    {"context": ["sna-02"], "seed": 3, "order": "shuffle", "filter": {"price": {"max": 10}}},
    {"prompt": "th\u00e9 vert \U0001f375\nand a pot", "seed": 4, "size": 8, "fill": True},
]


def helpers():
    return children_running(pool.__package__)


def wait_until_ready(local):
    eventually(lambda: metric(local.http, "dmsg_helpers_ready") == 1, 60)


def answer(local, request, query=""):
    slate = local.http.post("/slate" + query, json=request).raise_for_status().json()
    del slate["slate_id"]
    return slate


@pytest.fixture
def helped(start, gate):
    """A service whose own sampler is held, so that every other request is offered to its helper."""
    local = start(max_processes=2, deadline=120)
    wait_until_ready(local)
    local.alone = [answer(local, request) for request in REQUESTS]
    local.searched = answer(local, KIT, "?model=search")
    held = gate.clients.submit(local.slate, "hold")
    eventually(lambda: gate.batches[-1] == ["hold"])
    gate.batches.clear()
    yield local
    gate.release()
    held.result()


def test_a_helper_gives_the_same_slates_and_the_service_gives_the_errors(helped, gate):
    assert [answer(helped, request) for request in REQUESTS] == helped.alone
    assert answer(helped, KIT, "?model=search") == helped.searched != helped.alone[0]
    assert not gate.batches
    assert error_of(helped.slate(include=["no such id"]), 422, "invalid_request")["field"] == "include"
    assert gate.batches == [["camera kit"]]


def test_a_helper_follows_swaps_and_edits_and_never_serves_an_old_version(helped, gate, add_version):
    version = add_version(helped.store, "spring")
    helped.store.activate(version)
    eventually(lambda: helped.http.get("/catalog").json()["version"] == version)
    assert helped.slate("spring thing").json()["catalog"] == version
    edit = {"upsert": [{"id": "new", "title": "Folding kayak"}]}
    helped.admin.patch("/catalog/items", json=edit).raise_for_status()
    assert "new" in helped.ids(prompt="kayak")
    wait_until_ready(helped)
    gate.batches.clear()
    assert "new" in helped.ids(prompt="kayak")
    assert not gate.batches


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "stuck"])
def test_a_failed_helper_costs_no_request_and_is_replaced(helped, gate, fault, monkeypatch, caplog):
    monkeypatch.setattr(pool, "PATIENCE", 0.3)
    [first] = helpers()
    first.send_signal(fault)
    assert answer(helped, REQUESTS[0]) == helped.alone[0]
    assert len(gate.batches) == 1
    monkeypatch.setattr(pool, "PATIENCE", 60)
    eventually(lambda: not first.is_running())
    wait_until_ready(helped)
    assert answer(helped, REQUESTS[0]) == helped.alone[0]
    assert len(gate.batches) == 1
    assert "a helper process failed" in caplog.text


def test_a_helper_is_dismissed_when_memory_grows_short(start, monkeypatch):
    local = start(max_processes=2)
    wait_until_ready(local)
    monkeypatch.setattr(memory, "limit", lambda: 3 * memory.peak())
    eventually(lambda: not helpers())
    assert metric(local.http, "dmsg_helpers") == 0
    assert local.slate().status_code == 200


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("memory.max", "4096\n", 4096),
        ("memory/memory.limit_in_bytes", "8192\n", 8192),
        ("memory.max", "max\n", None),
    ],
)
def test_the_memory_limit_is_the_containers(tmp_path, name, content, expected):
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text(content)
    assert memory.limit(tmp_path) == (expected or psutil.virtual_memory().total)


def test_a_file_is_served_by_helpers_too_and_they_end_with_a_killed_service():
    with serve("--max-processes", "2") as server, ThreadPoolExecutor(8) as clients:
        server.wait_for_helpers()
        [helper] = server.helpers()
        alone, woken = [answer(server, request) for request in REQUESTS], helper.num_ctx_switches().voluntary
        assert list(clients.map(lambda request: answer(server, request), 10 * REQUESTS)) == 10 * alone
        assert helper.num_ctx_switches().voluntary > woken
        os.kill(server.process.pid, signal.SIGKILL)
        eventually(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)


def test_messages_lose_nothing(model, sample_catalog):
    requests = [SlateRequest(**request) for request in REQUESTS]
    odd = SlateRequest(prompt="tea", filter={"price": {"max": math.inf}, "id": 2**70})
    errand = Errand(("model", "catalog"), True, [*requests, odd])
    assert read_order(write_order(errand)) == errand
    slates = generate(model, sample_catalog, requests)
    *copies, failed = read_slates(write_slates([*slates, ValueError()]))
    assert (copies, failed) == (slates, None)
    assert [copy.timings for copy in copies] == [slate.timings for slate in slates]
