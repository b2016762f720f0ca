"""Real Chromium, pointed at the real service."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import program

expect.set_options(timeout=20_000)


# Not for the session: Playwright holds an event loop, which would stop other tests from running theirs.
@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[loopback_only])


@pytest.fixture
def visit(browser):
    """Open a server's page. A script error, a CSP violation or a request to elsewhere fails the test."""
    faults, contexts = [], []

    def open_page(server, **options):
        def check_message(message):
            # Chromium logs each 4xx reply too, and tests ask for those.
            refused_call = "Failed to load" in message.text and "/static/" not in message.location["url"]
            if message.type == "error" and not refused_call:
                faults.append(message.text)

        def check_request(request):
            if not request.url.startswith(f"{server.url}/"):
                faults.append(request.url)

        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", check_message)
        page.on("request", check_request)
        page.add_init_script("let draws = 0; Math.random = () => ++draws / 1000")  # repeatable seeds
        page.goto(server.url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
