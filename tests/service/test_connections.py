"""What one client can make a connection hold, and HTTP's corners on the slate's own path."""

import json
import socket
import sys
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest

from dmsg_service.process import connection, server
from dmsg_service.process.connection import MAX_HEAD, MAX_HEADERS, MAX_PIPELINED
from dmsg_service.settings import MAX_RESERVED, MAX_SLATE_BODY
from loadtest.server import running
from tests.servers import error_of, eventually, free_port, metric

PROBE = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"
START = b"POST /slate HTTP/1.1\r\nHost: localhost\r\n"


def slate(*headers, **fields):
    body = json.dumps({"prompt": "tea", **fields}).encode()
    return START + b"".join(headers) + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def reply_on(client):
    with HTTPResponse(client) as reply:
        reply.begin()
        return reply.status, reply.read()


def until_closed(client):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := client.recv(65536):
            received += chunk
    return received


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"GET /", b"a"),
        (START + b"Cookie: ", b"a"),
        (START, b"a: b\r\n"),
        (START + b"Transfer-Encoding: chunked\r\n\r\n0\r\nTrailer: ", b"a"),
    ],
    ids=["path", "one header", "many headers", "trailer"],
)
def test_a_head_that_never_ends_is_cut_off(shared, start, filler):
    with shared.connect() as client, pytest.raises(ConnectionError):
        client.sendall(start)
        for _ in range(32):
            client.sendall(filler * (2**20 // len(filler)))
    assert shared.slate().is_success


def test_a_whole_head_past_a_limit_gets_431_and_one_within_it_a_slate(shared):
    assert shared.http.get("/livez", headers={"Cookie": "a" * MAX_HEAD}).status_code == 431
    assert shared.http.get("/livez", headers={f"x-{n}": "a" for n in range(MAX_HEADERS)}).status_code == 431
    with shared.connect() as client:  # the body arrives with the head, and is not counted as part of it
        client.sendall(slate(b"Cookie: %b\r\n" % (b"a" * (MAX_HEAD - 200)), exclude=["x" * 50] * 2_000))
        assert reply_on(client)[0] == 200


def test_connections_that_keep_the_service_waiting_are_closed(start, gate, monkeypatch):
    monkeypatch.setattr(connection, "HEAD_SECONDS", 0.2)
    monkeypatch.setattr(server, "TICKS_A_SECOND", 1)
    local = start()
    with ExitStack() as stack:
        answered, waiting = stack.enter_context(local.connect()), stack.enter_context(local.connect())
        waiting.sendall(slate(prompt="hold"))
        answered.sendall(PROBE)
        assert reply_on(answered)[0] == 200
        slow_again = stack.enter_context(local.connect())
        slow_again.sendall(PROBE)
        assert reply_on(slow_again)[0] == 200
        silent, slow = stack.enter_context(local.connect()), stack.enter_context(local.connect())
        for client in (slow, slow_again):
            client.sendall(START)
        assert [until_closed(client) for client in (silent, slow, slow_again)] == [b""] * 3

        monkeypatch.setattr(connection, "IDLE_SECONDS", 0.2)
        answered.sendall(PROBE)  # it outlived those, since it was only idle
        assert until_closed(answered).startswith(b"HTTP/1.1 200")
        gate.release()
        assert reply_on(waiting)[0] == 200


def test_more_idle_connections_than_open_files_stop_neither_probes_nor_slates():
    port = free_port()
    command = ["sh", "-c", f'ulimit -n 256 && exec "$0" -m dmsg serve --port {port}', sys.executable]
    with running(command, f"http://127.0.0.1:{port}") as service, ExitStack() as stack:
        for number in range(400):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=20))
            client.sendall([b"", START, slate()[:-1]][number % 3])
        for request in (PROBE, slate()):
            with socket.create_connection(("127.0.0.1", port), timeout=20) as client:
                client.sendall(request)
                assert reply_on(client)[0] == 200
        assert metric(service.http, "dmsg_connections") <= 128


def test_pipelined_requests_are_answered_in_order(shared):
    requests = [slate(seed=1), PROBE, slate(size=0), slate(seed=2), slate(b"Connection: close\r\n", seed=3)]
    with shared.connect() as client:
        client.sendall(b"".join(requests))
        replies = until_closed(client).split(b"HTTP/1.1 ")[1:]
    assert [int(reply[:3]) for reply in replies] == [200, 200, 422, 200, 200]
    assert [json.loads(reply.partition(b"\r\n\r\n")[2]).get("seed") for reply in replies] == [
        1,
        None,
        None,
        2,
        3,
    ]


def test_a_client_that_asks_without_reading_is_cut_off(shared, caplog):
    for request in (PROBE, slate(size=0)):
        with shared.connect() as client, pytest.raises(ConnectionError):
            for _ in range(5_000):
                client.sendall(request * 2 * MAX_PIPELINED)
    assert shared.slate().is_success
    assert not [record for record in caplog.records if record.exc_info]


def test_a_slate_may_arrive_a_byte_at_a_time_or_after_a_100_continue(shared):
    head, _, body = slate(b"Expect: 100-continue\r\n").partition(b"\r\n\r\n")
    with shared.connect() as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in slate():
            client.sendall(bytes([byte]))
        assert reply_on(client)[0] == 200
        client.sendall(head + b"\r\n\r\n")
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(body)
        assert reply_on(client)[0] == 200


def test_a_connection_outlives_a_refusal_that_came_before_the_body(start):
    with start(api_key="key").connect() as client:
        request = slate()
        client.sendall(request[:-5])
        assert reply_on(client)[0] == 401
        client.sendall(request[-5:] + slate(b"Authorization: Bearer key\r\n"))
        assert reply_on(client)[0] == 200


def test_an_offer_of_http_2_is_passed_over(shared):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    with shared.connect() as client:
        for request in (slate(offer), PROBE.replace(b"Host", offer + b"Host"), slate()):
            client.sendall(request)
            assert reply_on(client)[0] == 200


@pytest.mark.parametrize(
    "request_", [b"hello\r\n\r\n", b"CONNECT / HTTP/1.1\r\n\r\n", START + b"Content-Length: -1\r\n\r\n"]
)
def test_what_is_not_a_request_gets_400(shared, request_):
    with shared.connect() as client:
        client.sendall(request_)
        assert until_closed(client).startswith(b"HTTP/1.1 400")


def test_http_1_0_gets_its_reply_and_then_the_end(shared):
    with shared.connect() as client:
        client.sendall(slate().replace(b"HTTP/1.1\r\nHost: localhost", b"HTTP/1.0"))
        assert json.loads(until_closed(client).partition(b"\r\n\r\n")[2])["items"]


@pytest.mark.parametrize("route", [b"/slate", b"/events"])
def test_unfinished_large_bodies_share_a_bound_and_leave_small_ones_alone(start, tmp_path, route):
    local = start(events=str(tmp_path / "events"), deadline=60)
    head = START.replace(b"/slate", route) + b"Content-Length: %d\r\n\r\n" % MAX_SLATE_BODY
    large = {"exclude": ["x" * 50] * 2_000}
    with ExitStack() as stack:
        for _ in range(count := MAX_RESERVED // MAX_SLATE_BODY):
            stack.enter_context(local.connect()).sendall(head + b" " * (MAX_SLATE_BODY - 1))
        eventually(lambda: local.service.reserved_bytes == MAX_RESERVED - count)
        error_of(local.slate(**large), 429, "overloaded")
        assert local.slate().is_success
    eventually(lambda: local.service.reserved_bytes == 0)
    assert local.slate(**large).is_success
