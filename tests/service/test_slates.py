import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmsg.inference.generator import generate
from dmsg.inference.request import SlateRequest
from dmsg_service.http.guards import too_deep
from dmsg_service.settings import MAX_NESTING, MAX_SLATE_BODY
from tests.servers import error_of


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": "camera kit", "size": 4, "max_per": {"brand": 1}, "exclude": ["cam-01"]},
        {"prompt": "camra kit under $60", "fields": ["price"], "user": "ann"},
        {"prompt": "camra kit under $60", "literal": True, "fill": True, "size": 50},
        {"prompt": "camera kit", "budget": 30, "filter": {"brand": {"not": ["Acme"]}}},
        {"context": ["cam-01", "no-such-id"]},
    ],
)
def test_the_reply_is_the_generators_slate(shared, model, sample_catalog, fields):
    [slate] = generate(model, sample_catalog, [SlateRequest(**fields, seed=7)])
    expected = {name: value for name, value in asdict(slate).items() if name != "_timings"}
    reply = shared.http.post("/slate", json={**fields, "seed": 7}).json()
    assert reply == {**expected, "slate_id": reply["slate_id"], "arm": None}


def test_server_timing_accounts_for_the_request(shared):
    parts = (part.split(";dur=") for part in shared.slate().headers["server-timing"].split(", "))
    ms = {name: float(value) for name, value in parts}
    assert list(ms) == ["queue", "encode", "sample", "round", "total"]
    assert 0 < ms["sample"] < sum(ms.values()) - ms["total"] <= ms["total"] + 0.05


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
def test_the_body_is_json_whatever_it_is_called(shared, content_type, bom):
    headers = {"content-type": content_type} if content_type else {}
    assert shared.http.post("/slate", content=bom + b'{"prompt": "tea"}', headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b"", "body"),
        (b"[]", "body"),
        (b"\xff\xfe", "body"),
        (b"{}", "prompt"),
        (b'{"prompt": " "}', "prompt"),
        (rb'{"prompt": "\ud800"}', "body"),
        (rb'{"prompt": "a", "exclude": ["\udfff"]}', "body"),
        (b'{"prompt": "a", "sise": 3}', "sise"),
        (b'{"prompt": "a", "size": 101}', "size"),
        (b'{"prompt": "a", "size": 1e400}', "size"),
        (b'{"prompt": "a", "freshness": NaN}', "freshness"),
        (b'{"prompt": "a", "seed": ' + b"9" * 400 + b"}", "seed"),
        (b'{"prompt": "a", "include": ["no-such-id"]}', "include"),
        (b'{"prompt": "a", "filter": {"colour": "red"}}', "filter"),
        (b'{"prompt": "a", "filter": {"price": {"min": NaN}}}', "filter"),
        (b'{"prompt": "a", "filter": ' + b"[" * 100_000, "body"),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_bad_input_is_named_by_field(shared, body, field):
    error = error_of(shared.http.post("/slate", content=body), 422, "invalid_request")
    assert error["field"].partition(".")[0] == field


@pytest.mark.parametrize(
    "prompt", ["🎒⛺🔥", "\0", "\u200b", "露营装备", "word " * 400], ids=lambda text: ascii(text[:5])
)
def test_odd_prompts_get_a_slate(shared, model, prompt):
    assert len(shared.ids(prompt=prompt, fill=True)) == model.length


@pytest.mark.parametrize(
    "number", ["9" * 400, "-" + "9" * 30, "1e400", "-Infinity", "1e-400"], ids=lambda n: n[:9]
)
@pytest.mark.parametrize(
    "control",
    [
        '"filter": {"price": %s}',
        '"filter": {"price": {"max": %s}}',
        '"filter": {"brand": [%s]}',
        '"max_per": {"brand": %s}',
    ],
)
def test_huge_numbers_are_never_the_services_fault(shared, control, number):
    body = '{"prompt": "a", "steps": 1, ' + control % number + "}"
    assert shared.http.post("/slate", content=body).status_code in (200, 422)


def test_a_declared_size_is_refused_before_the_body_is_sent(shared):
    with shared.connect() as connection:
        connection.sendall(
            b"POST /slate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (MAX_SLATE_BODY + 1)
        )
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_chunked_body_has_the_same_limit(shared):
    start = b'{"prompt": "tea"}'
    padding = b" " * (MAX_SLATE_BODY - len(start))
    assert shared.http.post("/slate", content=iter([start, padding])).status_code == 200
    error_of(shared.http.post("/slate", content=iter([start, padding, b" "])), 413, "too_large")


@settings(derandomize=True, deadline=None)
@given(
    st.text('[]{}"\\a', max_size=60),
    st.lists(st.booleans(), min_size=MAX_NESTING - 1, max_size=MAX_NESTING + 2),
)
def test_nesting_counts_brackets_outside_strings(text, levels):
    value = text
    for is_list in levels:
        value = [text, value] if is_list else {text: value}
    assert too_deep(json.dumps(value).encode()) == (len(levels) > MAX_NESTING)


def test_routing_errors_have_the_same_shape(shared):
    for path in ("/nowhere", "/slate/", "/static/..%2Fapp.py", "/static-offline-docs/nothing.js"):
        error_of(shared.http.get(path), 404, "not_found")
    reply = shared.http.get("/slate")
    error_of(reply, 405, "method_not_allowed")
    assert reply.headers["allow"] == "POST"


def test_only_a_plain_request_id_is_passed_on(shared):
    def reply_to(given):
        return shared.http.get("/livez", headers={"X-Request-ID": given}).headers["x-request-id"]

    assert reply_to("trace-1.a") == "trace-1.a"
    assert len(reply_to('"><b>')) == len(reply_to("a" * 200)) == 16


def test_the_api_key_and_the_admin_token_open_different_doors(start):
    local = start(api_key="key")

    def statuses(authorization):
        headers = {"Authorization": authorization} if authorization else {}
        return [
            local.http.post("/slate", headers=headers, json={"prompt": "a"}).status_code,
            local.http.get("/catalog", headers=headers).status_code,
            local.http.post("/catalog/rollback", headers=headers).status_code,
        ]

    assert statuses(b"Bearer key") == statuses(b"bearer key") == [200, 200, 401]
    assert statuses(b"Bearer admin-secret") == [401, 200, 409]
    for wrong in (None, b"Bearer", b"Bearer ke", b"Basic key", b"key", b"Bearer \xff"):
        assert statuses(wrong) == [401, 401, 401]
    error_of(local.slate(), 401, "unauthorized")
    assert all(local.http.get(path).is_success for path in ("/livez", "/readyz", "/metrics", "/stats"))
