"""Real Chromium, pointed at the real service."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.playground import shop
from tests.playground.actions import settled
from tests.programs import program
from tests.servers import serve

expect.set_options(timeout=20_000)

ELSEWHERE = re.compile(r"^(?!http://127\.0\.0\.1:)")


# Not for the session: Playwright holds an event loop, which would stop other tests from running theirs.
@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[loopback_only])


@pytest.fixture(scope="module")
def host():
    with shop.host() as running:
        yield running


@pytest.fixture(scope="module")
def server(browser, host, tmp_path_factory):
    """Serves the small shop, which no test changes."""
    file = tmp_path_factory.mktemp("shop") / "shop.json"
    file.write_bytes(shop.export(host.url))
    with serve("--catalog", file) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Open an address. A script error, a CSP violation or a request to elsewhere fails the test."""
    faults, contexts = [], []

    def check_message(message):
        # Chromium logs each failed call too, and tests ask for those.
        failed_call = "Failed to load" in message.text and "/static/" not in message.location["url"]
        if message.type == "error" and not failed_call:
            faults.append(message.text)

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def open_page(url, **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        contexts[-1].route(ELSEWHERE, refuse)
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", check_message)
        page.add_init_script("let draws = 0; Math.random = () => ++draws / 1000")  # repeatable seeds
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visit, server):
    """Five of the shop's twelve teas."""
    page = visit(f"{server.url}/#prompt=tea&size=5")
    settled(page)
    expect(page.locator("#cards .card")).to_have_count(5)
    return page
