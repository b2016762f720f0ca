"""The Host check, and CORS."""

import pytest

from dmsg.cli.serve import allowed_hosts, command
from dmsg_service.http.origins import is_allowed
from tests.servers import error_of, serve

SHOP = "https://shop.example"


def parsed(*args):
    return command.make_context("serve", list(args)).params


@pytest.mark.parametrize(
    ("host", "allowed"),
    [
        *(
            (host, True)
            for host in ("localhost", "LocalHost.:8000", "app.localhost", "127.0.0.1:80", "[::1]:8000")
        ),
        *((host, True) for host in ("10.0.0.7", "dmsg", "DMSG:80", "a.shop.example", "a.b.shop.example")),
        *(
            (host, False)
            for host in ("", "other.example", "localhost.other.example", "127.0.0.1.other.example")
        ),
        *(
            (host, False)
            for host in ("shop.example", "ashop.example", "localhost:80@other.example", "\xff", "[a]")
        ),
    ],
)
def test_which_hosts_are_allowed(host, allowed):
    assert is_allowed(host.encode("latin-1"), ("dmsg", "*.shop.example")) == allowed


def test_by_default_a_loopback_service_answers_no_other_name_on_any_route():
    with serve() as server:
        for method, path in [("POST", "/slate"), ("GET", "/catalog"), ("GET", "/"), ("GET", "/metrics")]:
            asked = {"method": method, "url": path, "json": {"prompt": "tea"}}
            refused = server.http.request(**asked, headers={"Host": "other.example"})
            assert "--allowed-host" in error_of(refused, 400, "unknown_host")["message"]
            assert server.http.request(**asked, headers={"Host": "localhost:8000"}).is_success


def test_elsewhere_names_are_checked_once_some_are_given():
    assert allowed_hosts((), "0.0.0.0") is None
    assert allowed_hosts(("dmsg",), "0.0.0.0") == ("dmsg",)


def test_options_are_read_as_people_type_them(monkeypatch):
    monkeypatch.setenv("DMSG_ALLOWED_HOST", "Shop.example:8080, *.shop.example")
    options = parsed("--cors-origin", "HTTPS://Shop.example:443/", "--cors-origin", "http://localhost:443")
    assert options["allowed_host"] == ("shop.example", "*.shop.example")
    assert options["cors_origin"] == (SHOP, "http://localhost:443")


def preflight(local, origin, method="POST"):
    asks = {"Access-Control-Request-Method": method, "Access-Control-Request-Headers": "authorization"}
    return local.http.options("/slate", headers={"Origin": origin, **asks})


def test_no_page_may_read_replies_by_default(shared):
    error_of(preflight(shared, SHOP), 403, "unknown_origin")
    reply = shared.http.post("/slate", json={"prompt": "tea"}, headers={"Origin": SHOP})
    assert "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize("given", [SHOP, "*"])
def test_a_named_origin_may_read_slates_items_and_errors(start, given):
    local = start(cors_origins=(given,), api_key="key")
    granted = preflight(local, SHOP)  # which carries no key
    assert granted.status_code == 204
    assert granted.headers["access-control-allow-headers"] == "authorization"
    assert granted.headers["access-control-allow-methods"] == "GET, POST"

    headers = {"Origin": SHOP, "Authorization": "Bearer key"}
    replies = [
        local.http.post("/slate", json={"prompt": "tea"}, headers=headers),
        local.http.post("/slate", json={"prompt": "tea"}, headers={"Origin": SHOP}),
        local.http.get("/catalog/items/cam-01", headers=headers),
        local.http.get("/catalog/items/none", headers=headers),
    ]
    assert [reply.status_code for reply in replies] == [200, 401, 200, 404]
    for reply in (granted, *replies):
        assert (reply.headers["access-control-allow-origin"], reply.headers["vary"]) == (given, "Origin")
    assert "Retry-After" in replies[0].headers["access-control-expose-headers"]


def test_other_origins_may_not(start):
    local = start(cors_origins=(SHOP,))
    for origin in ("http://shop.example", f"{SHOP}.other.example", f"{SHOP}:8443", "null"):
        for reply in (preflight(local, origin), local.http.get("/catalog", headers={"Origin": origin})):
            assert "access-control-allow-origin" not in reply.headers
