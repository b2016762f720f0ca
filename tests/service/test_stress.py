"""Overload and faults, with the samplers held at a gate so that nothing depends on timing."""

import pytest

from tests.servers import error_of, eventually, metric


def queue_up(gate, local, prompts, **fields):
    replies = [gate.clients.submit(local.slate, prompt, **fields) for prompt in prompts]
    eventually(lambda: metric(local.http, "dmsg_queue_depth") == len(prompts))
    return replies


def test_a_full_queue_refuses_at_once_and_recovers(start, gate, model):
    local = start(max_queue=2)
    accepted = gate.hold_every_sampler(local) + queue_up(gate, local, ["tea"] * 2 * model.samplers)
    refused = local.slate()
    error_of(refused, 429, "overloaded")
    assert int(refused.headers["retry-after"]) >= 1
    assert local.http.get("/livez").is_success
    assert local.http.get("/readyz").is_success
    assert metric(local.http, "dmsg_refusals_total", reason="overloaded") == 1
    gate.release()
    assert {reply.result().status_code for reply in accepted} == {200}
    assert local.slate().is_success


def test_waiting_requests_are_batched_and_each_gets_its_own_answer(start, gate, model):
    local = start()
    fields = [{"prompt": f"gift {n}", "seed": n, "size": 1 + n % 5, "steps": 10 + n % 3} for n in range(24)]
    alone = [local.slate(**each).json() for each in fields]
    assert max(map(len, gate.batches)) == 1
    gate.hold_every_sampler(local)
    together = [gate.clients.submit(local.slate, **each) for each in fields]
    bad = gate.clients.submit(local.slate, include=["no-such-id"])
    eventually(lambda: metric(local.http, "dmsg_queue_depth") == 25)
    gate.release()
    for reply, expected in zip(together, alone, strict=True):
        assert [item["id"] for item in reply.result().json()["items"]] == [
            item["id"] for item in expected["items"]
        ]
    error_of(bad.result(), 422, "invalid_request")
    assert max(map(len, gate.batches)) > 1
    assert metric(local.http, "dmsg_batch_size_count") == len(gate.batches)


def test_large_requests_do_not_stall_small_ones(start, gate):
    local = start()
    large = gate.hold_every_sampler(local, size=100) + queue_up(gate, local, ["tea"], size=100)
    assert local.slate().is_success
    assert not any(reply.done() for reply in large)


def test_small_requests_do_not_starve_a_large_one(start, gate):
    local = start()
    gate.hold_every_sampler(local)
    queue_up(gate, local, ["tea"] * 3)
    assert len(local.ids(size=100, fill=True)) == 100


def test_a_full_queue_refuses_only_requests_of_its_own_kind(start, gate, model):
    local = start(max_queue=1)
    gate.hold_every_sampler(local)
    queue_up(gate, local, ["tea"] * model.samplers)
    error_of(local.slate(), 429, "overloaded")
    assert local.slate(size=100).is_success


@pytest.mark.parametrize(
    "fields",
    [
        {"size": 100, "steps": 1, "max_per": {"brand": 1, "category": 1}},
        {"steps": 1_000},
        {"prompt": "tea " * 500},
        {"exclude": [f"id-{number}" for number in range(10_000)]},
        {"filter": {"brand": [f"brand {number}" for number in range(10_000)]}},
    ],
    ids=lambda fields: "+".join(fields),
)
def test_whatever_makes_a_request_costly_keeps_it_from_the_small_queue(start, gate, fields):
    local = start()
    held = gate.hold_every_sampler(local)
    assert local.slate(**fields).is_success
    assert not any(reply.done() for reply in held)


def test_a_broken_model_is_the_servers_fault(start, gate):
    reply = start().slate("not a number")
    error_of(reply, 500, "internal_error")
    assert "private" not in reply.text


def test_past_its_deadline_a_request_gets_503_and_is_never_run(start, gate):
    local = start(deadline=0.5)
    held = gate.hold_every_sampler(local)
    error_of(local.slate("too late"), 503, "deadline_exceeded")
    error_of(held[0].result(), 503, "deadline_exceeded")
    assert metric(local.http, "dmsg_refusals_total", reason="deadline") == len(held) + 1
    gate.release()
    eventually(lambda: local.slate().is_success)
    assert not any("too late" in batch for batch in gate.batches)


def test_a_body_that_never_ends_meets_the_deadline(start):
    with start(deadline=0.1).connect() as connection:
        connection.sendall(b"POST /slate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20\r\n\r\n{")
        assert connection.recv(4096).startswith(b"HTTP/1.1 503")


def test_no_work_is_done_for_a_client_that_has_left(start, gate):
    local = start()
    gate.hold_every_sampler(local)
    with local.connect() as connection:
        connection.sendall(
            b'POST /slate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 17\r\n\r\n{"prompt":"gone"}'
        )
        eventually(lambda: metric(local.http, "dmsg_queue_depth") == 1)
    eventually(lambda: metric(local.http, "dmsg_requests_total", status="499") == 1)
    assert metric(local.http, "dmsg_refusals_total", reason="client_left") == 1
    gate.release()
    assert local.slate().is_success
    assert not any("gone" in batch for batch in gate.batches)


def test_a_failed_batch_fails_only_its_own_requests(start, gate, caplog):
    local = start()
    others = gate.hold_every_sampler(local, size=100)
    reply = local.slate("fail")
    error = error_of(reply, 500, "internal_error")
    assert "private" not in reply.text
    [record] = [record for record in caplog.records if record.exc_info]
    assert (record.fields["request_id"], str(record.exc_info[1])) == (error["request_id"], "a private detail")
    gate.release()
    assert all(other.result().is_success for other in others)
    assert local.slate().is_success
    assert local.http.get("/livez").is_success
    assert metric(local.http, "dmsg_batch_failures_total") == 1


def test_liveness_notices_a_stuck_sampler(start, gate):
    local = start(stuck_after=0.05)
    gate.hold_every_sampler(local)
    eventually(lambda: local.http.get("/livez").status_code == 503)
    assert "stuck" in error_of(local.http.get("/readyz"), 503, "sampler_failed")["message"]
    gate.release()
    eventually(lambda: local.http.get("/livez").is_success)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_liveness_notices_a_dead_sampler(start, gate):
    local = start(deadline=0.3)
    error_of(local.slate("die"), 503, "deadline_exceeded")
    assert "dead" in error_of(local.http.get("/livez"), 503, "sampler_failed")["message"]
    assert metric(local.http, "dmsg_samplers") - metric(local.http, "dmsg_samplers_healthy") == 1
