import re
from collections import Counter

import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = {"POST /slate": 60, "PATCH /catalog/items": 25, "PUT /catalog": 1}  # each upload starts a process


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(start, tmp_path):
    local = start(deadline=60, events=str(tmp_path / "events"))
    schema = schemathesis.openapi.from_dict(local.http.get("/openapi.json").json())
    seen = Counter()

    def fuzz(operation, mode):
        @settings(
            max_examples=EXAMPLES.get(operation.label, 3),
            derandomize=True,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode))
        def check(case):
            reply = case.call_and_validate(local.url, headers=dict(local.admin.headers), checks=CHECKS)
            seen[operation.label, reply.status_code] += 1

        check()

    for result in schema.get_all_operations():
        operation = result.ok()
        fuzz(operation, GenerationMode.POSITIVE)
        if operation.label in EXAMPLES:
            fuzz(operation, GenerationMode.NEGATIVE)
    assert seen["POST /slate", 200]
    assert seen["POST /slate", 422]
    assert len({label for label, _ in seen}) == 18


def test_the_documented_examples_work(start):
    local = start()
    document = local.http.get("/openapi.json").json()
    paths = document["paths"]
    for method, path in [("post", "/slate"), ("patch", "/catalog/items")]:
        [example] = paths[path][method]["requestBody"]["content"]["application/json"]["schema"]["examples"]
        assert local.admin.request(method, path, json=example).status_code == 200
    documented, real = (
        paths["/slate"]["post"]["responses"]["200"]["content"]["application/json"]["example"],
        local.slate().json(),
    )
    assert list(document["components"]["schemas"]["SlateReply"]["properties"]) == list(real)
    assert (list(documented), list(documented["items"][0])) == (list(real), list(real["items"][0]))


def test_operations_have_plain_ids_of_their_own(shared):
    paths = shared.http.get("/openapi.json").json()["paths"]
    ids = [operation["operationId"] for path in paths.values() for operation in path.values()]
    assert len(set(ids)) == len(ids)
    assert "make_slate" in ids
    assert [name for name in ids if not re.fullmatch("[a-z]+_[a-z]+", name)] == []


def test_the_pages_load_everything_from_the_service(shared):
    for path in ("/", "/docs"):
        links = re.findall(r'<(?:script|link)[^>]*(?:src|href)="([^"]+)"', shared.http.get(path).text)
        assert links
        for link in links:
            assert "//" not in link
            assert shared.http.get(link).is_success
    assert "default-src 'self'" in shared.http.get("/").headers["content-security-policy"]
