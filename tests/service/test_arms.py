"""Arms on POST /slate, and what the service records."""

import errno
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pyarrow.parquet as pq
import pytest

from dmsg.inference.generator import generate_one
from dmsg.inference.request import SlateRequest
from dmsg_service.events import stream
from dmsg_service.events.files import LogFiles
from tests.servers import error_of, eventually, metric, serve

ARMS = [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, "model": "search", "defaults": {"size": 3}}]


def records(folder, kind):
    return [row for path in folder.glob(f"*/{kind}/*/*.parquet") for row in pq.read_table(path).to_pylist()]


def click(slate):
    return {"events": [{"slate_id": slate["slate_id"], "item": slate["items"][0]["id"], "type": "click"}]}


@pytest.fixture
def experiment(start, tmp_path):
    local = start(events=str(tmp_path / "events"))
    local.admin.put("/experiment", json={"name": "spring", "arms": ARMS}).raise_for_status()
    return local


def test_each_user_gets_their_arms_slate_even_in_a_mixed_batch(experiment, gate, model, sample_catalog):
    users = [f"user {number}" for number in range(16)]
    arms = [experiment.slate(user=user).json()["arm"] for user in users]
    assert set(arms) == {"a", "b"}
    assert experiment.slate().json()["arm"] == "a"
    assert metric(experiment.http, "dmsg_slates_total", arm="b") == arms.count("b")
    assert metric(experiment.http, "dmsg_request_duration_seconds_count", arm="a") == arms.count("a") + 1
    assert metric(experiment.http, "dmsg_arm_share", experiment="spring", arm="b", model="search") == 0.5

    gate.hold_every_sampler(experiment)
    replies = [gate.clients.submit(experiment.slate, user=user, seed=1) for user in users]
    eventually(lambda: metric(experiment.http, "dmsg_queue_depth") == len(users))
    gate.release()
    asked = {"prompt": "camera kit", "seed": 1}
    expected = {
        "a": generate_one(model, sample_catalog, SlateRequest(**asked)),
        "b": generate_one(model, sample_catalog, SlateRequest(**asked, size=3), search_only=True),
    }
    for arm, reply in zip(arms, replies, strict=True):
        slate = reply.result().json()
        assert (slate["arm"], slate["items"]) == (arm, [vars(item) for item in expected[arm].items])


def test_a_comparison_with_search_is_in_no_arm_and_no_record(experiment, tmp_path, model, sample_catalog):
    asked = {"prompt": "camera kit", "user": "ann", "seed": 1}
    compared = experiment.http.post("/slate?model=search", json=asked).json()
    expected = generate_one(model, sample_catalog, SlateRequest(**asked), search_only=True)
    assert (compared["arm"], compared["items"]) == (None, [vars(item) for item in expected.items])
    assert (
        error_of(experiment.http.post("/slate?model=b", json=asked), 422, "invalid_request")["field"]
        == "model"
    )
    assert [metric(experiment.http, "dmsg_slates_total", arm=arm) for arm in ("a", "b", "(search)")] == [
        0,
        0,
        1,
    ]

    served = experiment.http.post("/slate", json=asked).json()
    eventually(lambda: metric(experiment.http, "dmsg_records_written_total"))
    [row] = records(tmp_path / "events", "slates")
    assert (row["slate_id"], row["experiment"], row["arm"]) == (served["slate_id"], "spring", served["arm"])
    assert row["items"] == [item["id"] for item in served["items"]]
    assert row["user"] not in (None, "ann")


def test_nothing_is_recorded_unless_asked_for(shared):
    first, second = shared.slate(seed=1, user="ann").json(), shared.slate(seed=1).json()
    assert first["slate_id"] != second["slate_id"]
    assert first["arm"] is None
    error_of(shared.http.post("/events", json=click(first)), 404, "events_off")


def test_events_need_the_key_and_are_checked(start, tmp_path):
    local = start(events=str(tmp_path / "events"), api_key="key")
    body = {"events": [{"slate_id": "1", "item": "2", "type": "look"}]}
    error_of(local.http.post("/events", json=body), 401, "unauthorized")
    refused = local.http.post("/events", json=body, headers={"Authorization": "Bearer key"})
    assert error_of(refused, 422, "invalid_request")["field"] == "events.0.type"


def test_a_full_disk_fails_no_slate_and_no_event_is_accepted_in_vain(start, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    local = start(events=str(tmp_path / "events"))
    with monkeypatch.context() as patch:
        patch.setattr(LogFiles, "write", full)
        slate = local.slate().json()
        patch.setattr(stream, "MAX_WAITING_BYTES", 0)
        local.service.events.flush()
        assert local.slate().is_success
        error_of(local.http.post("/events", json=click(slate)), 503, "events_unavailable")
        assert metric(local.http, "dmsg_records_failing") == 1
        assert metric(local.http, "dmsg_records_dropped_total") == 2
    local.service.events.flush()
    assert [row["slate_id"] for row in records(tmp_path / "events", "slates")] == [slate["slate_id"]]


def test_a_drain_under_load_loses_nothing_that_was_answered(tmp_path):
    slates, clicks = [], []

    def shop(server):
        with suppress(httpx.TransportError):
            for _ in range(10_000):
                slate = server.http.post("/slate", json={"prompt": "tea"}).raise_for_status().json()
                slates.append(slate["slate_id"])
                assert server.http.post("/events", json=click(slate)).json() == {"accepted": 1}
                clicks.append(slate["slate_id"])

    with serve("--events", tmp_path) as server, ThreadPoolExecutor(4) as pool:
        shoppers = [pool.submit(shop, server) for _ in range(4)]
        eventually(lambda: len(clicks) > 40)
        server.process.terminate()
        assert server.process.wait(30) == 0
    for shopper in shoppers:
        shopper.result()
    for kind, answered in (("slates", slates), ("events", clicks)):
        assert sorted(row["slate_id"] for row in records(tmp_path, kind)) == sorted(answered)
