"""A service that is busy, gone, slow or cut off."""

from playwright.sync_api import expect

from tests.playground.actions import answered, ask, button, ids, settled, shown_ids, toast

OVERLOADED = {"code": "overloaded", "message": "the queue is full", "field": None, "request_id": "1"}


def test_each_fault_is_named_and_keeps_the_cards_until_a_retry_succeeds(page, host):
    faults = {
        "The service is busy": lambda route: route.fulfill(status=429, json={"error": OVERLOADED}),
        "HTTP 502": lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Bad Gateway"),
        "The reply was cut off": lambda route: route.continue_(url=f"{host.url}/slate"),
        "No connection": lambda route: route.abort(),
    }
    for message, fault in faults.items():
        before = shown_ids(page)
        page.route("**/slate", fault)
        page.locator(".dismiss").first.click()
        expect(toast(page)).to_contain_text(message)
        assert shown_ids(page) == before
        page.unroute("**/slate")
        answered(page, button(page, "Try again").click)
        assert before[0] not in shown_ids(page)
        assert shown_ids(page)[1:] == before[1:]
        expect(toast(page)).to_be_empty()


def test_a_hung_service_loses_its_badge_and_the_request_times_out(page):
    page.clock.install()
    held = []
    with page.expect_request("**/stats"):
        for path in ("stats", "slate"):
            page.route(f"**/{path}", lambda route: held.append(route))
        button(page, "Regenerate").click()
    expect(page.get_by_text("Waiting for the service")).to_be_visible()
    page.clock.fast_forward(16_000)
    expect(toast(page)).to_contain_text("took too long")
    expect(page.locator("#live")).to_have_text("Not answering")
    expect(page.locator("#live")).to_have_class("live")

    page.unroute_all(behavior="ignoreErrors")
    answered(page, button(page, "Try again").click)
    page.clock.fast_forward(5_000)
    expect(page.locator("#live")).to_have_class("live up")


def test_a_late_reply_does_not_replace_a_newer_slate(page):
    held = []
    page.route("**/slate", lambda route: route.continue_() if held else held.append(route))
    page.locator("#prompt").fill("umbrella")
    with page.expect_request("**/slate"):
        button(page, "Generate").click()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/slate")):
        _, newer = ask(page, "tools")
    assert shown_ids(page) == ids(newer)
    expect(toast(page)).to_be_empty()


def test_a_page_opened_during_an_outage_starts_once_it_ends(page, server):
    page.route("**/stats", lambda route: route.fulfill(status=502, body="Bad Gateway"))
    page.reload()
    expect(page.locator("#live")).to_have_text("Unavailable")
    expect(page.locator("#welcome")).to_contain_text("The page keeps trying")

    # On loopback catalog changes are always on, so this reply is altered.
    stats = {**server.http.get("/stats").json(), "admin": False}
    page.route("**/stats", lambda route: route.fulfill(json=stats))
    settled(page)
    assert len(shown_ids(page)) == 5
    page.get_by_text("Load your own catalog").click()
    expect(page.get_by_text("Catalog changes are turned off")).to_be_visible()
    expect(page.get_by_label("Admin token")).to_be_hidden()
