"""The page over the sample catalog."""

import re

import pytest
from playwright.sync_api import expect

from tests.playground.actions import (
    answered,
    ask,
    button,
    copied_curl,
    enter,
    ids,
    open_filter,
    run_in_shell,
    scrolls_sideways,
    shown_ids,
)
from tests.servers import serve


@pytest.fixture(scope="module")
def server(browser):
    with serve() as running:
        yield running


@pytest.fixture
def page(visit, server):
    page = visit(server)
    expect(page.locator(".card")).to_have_count(5)
    return page


def test_an_example_shows_its_slate_and_where_the_time_went(page):
    expect(page.get_by_text("model-written")).to_be_visible()
    request, slate = answered(page, button(page, "taco night").click)
    assert request["prompt"] == "taco night"
    expect(page.locator(".card h3")).to_have_text([item["title"] for item in slate["items"]])
    for value in slate["items"][0]["attributes"].values():
        expect(page.locator(".card").first).to_contain_text(str(value))
    expect(page.locator("#stages dt")).to_have_text(["queue", "encode", "sample", "round", "other"])
    expect(page.locator("#stages dd")).to_have_text([re.compile(r"^[\d.]+\sms$")] * 5)
    expect(page.locator("#live")).to_have_text(re.compile(r"^P99 [\d.]+\sms$"))


def test_regenerating_marks_exactly_the_new_items(page):
    assert shown_ids(page, ".card:has(.new:visible)") == []
    answered(page, lambda: page.get_by_label("Freshness").fill("1"))
    _, before = answered(page, lambda: page.locator("#size-slider").fill("30"))
    assert len(ids(before)) == 30
    _, after = answered(page, button(page, "Regenerate").click)
    new = [each for each in ids(after) if each not in ids(before)]
    assert 0 < len(new) < 30
    assert shown_ids(page, ".card:has(.new:visible)") == new


def test_pinned_items_stay_and_dismissed_ones_go_until_that_is_undone(page):
    keep, drop, *_ = shown_ids(page)
    page.locator(".pin").first.click()
    answered(page, page.locator(".dismiss").nth(1).click)
    request, _ = ask(page, "pasta dinner")
    assert (request["include"], request["exclude"]) == ([keep], [drop])
    assert shown_ids(page, ".card:has([aria-pressed=true])") == [keep]

    answered(page, page.get_by_role("button", name="Restore").click)
    request, _ = answered(page, page.get_by_role("button", name="Unpin").click)
    assert not {"include", "exclude"} & request.keys()


def test_filters_and_the_cap_shape_the_slate(page):
    open_filter(page, "category")
    answered(page, page.get_by_label("Cameras", exact=True).check)
    answered(page, page.get_by_label("Tea", exact=True).check)
    open_filter(page, "price")
    answered(page, lambda: enter(page.get_by_label("price max"), "99.5"))
    request, slate = answered(page, lambda: page.get_by_label("One item per").select_option("category"))
    assert request["filter"] == {"category": ["Cameras", "Tea"], "price": {"max": 99.5}}
    assert sorted(page.locator(".kind").all_text_contents()) == ["Cameras", "Tea"]
    assert shown_ids(page) == ids(slate)
    expect(page.locator("#remarks")).to_contain_text("Only 2 items of the 5 asked for qualified")

    answered(page, lambda: enter(page.get_by_label("price max"), "0"))
    expect(page.locator("#remarks")).to_contain_text("No item qualified. For more, loosen the filters")
    request, _ = answered(page, button(page, "Clear filters").click)
    assert "filter" not in request
    expect(page.locator(".card")).to_have_count(5)


def test_a_refusal_gives_its_cause_and_a_way_out(page):
    page.locator(".pin").nth(0).click()
    page.locator(".pin").nth(1).click()
    _, reply = answered(page, lambda: enter(page.get_by_label("Size"), "1"))
    expect(page.get_by_role("alert")).to_contain_text(reply["error"]["message"])
    expect(page.locator(".card")).to_have_count(0)
    answered(page, page.get_by_role("button", name="Unpin").first.click)
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator("#problem")).to_be_empty()


def test_a_cut_prompt_is_pointed_out(page):
    ask(page, "a b " * 450)
    expect(page.locator("#remarks")).to_contain_text("longer than the model reads")


def test_the_page_recovers_from_a_lost_connection(page):
    page.context.set_offline(True)
    button(page, "Regenerate").click()
    expect(page.get_by_role("alert")).to_contain_text("The service did not answer")
    expect(page.locator("#live")).to_have_text("Offline")
    page.context.set_offline(False)
    answered(page, button(page, "Try again").click)
    expect(page.locator(".card")).to_have_count(5)


def test_it_says_when_catalog_changes_are_off(page, server):
    # On loopback they are always on, so this one reply is altered.
    stats = {**server.http.get("/stats").json(), "admin": False}
    page.route("**/stats", lambda route: route.fulfill(json=stats))
    answered(page, button(page, "Regenerate").click)
    page.get_by_text("Swap the catalog").click()
    expect(page.get_by_text("Catalog changes are off")).to_be_visible()
    expect(page.get_by_label("Admin token")).to_be_hidden()


def test_a_late_reply_does_not_replace_a_newer_slate(page):
    held = []
    page.route("**/slate", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request("**/slate"):
        button(page, "taco night").click()
    _, newer = ask(page, "running shoes")
    held[0].continue_()
    page.wait_for_timeout(300)
    assert shown_ids(page) == ids(newer)


def test_the_copied_command_repeats_the_slate_in_a_shell(page):
    prompt = """mum's "café" $HOME `echo x` \\n 100% ! ☕"""
    request, slate = ask(page, prompt)
    assert request["prompt"] == prompt
    assert run_in_shell(copied_curl(page)) == slate


def test_it_works_by_keyboard_alone(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab")
    page.keyboard.type("green tea")
    request, slate = answered(page, lambda: press("Enter"))
    assert request["prompt"] == "green tea"
    press(*["Tab"] * 10, "Space")  # past Generate, six examples, Regenerate and Details
    expect(page.locator(".pin").first).to_have_attribute("aria-pressed", "true")
    request, _ = answered(page, lambda: press(*["Tab"] * 4, "Enter"))
    assert request["exclude"] == [ids(slate)[1]]
    expect(page.locator(".dismiss").nth(1)).to_be_focused()


def test_it_fits_a_small_phone_and_follows_the_colour_scheme(visit, server):
    page = visit(server, viewport={"width": 320, "height": 640}, has_touch=True, color_scheme="dark")
    expect(page.locator(".card")).to_have_count(5)
    page.locator(".pin").first.tap()
    page.get_by_text("Swap the catalog").tap()
    assert not scrolls_sideways(page)

    def brightness(colour):
        value = page.locator("body").evaluate("(body, name) => getComputedStyle(body)[name]", colour)
        return sum(map(int, re.findall(r"\d+", value)))

    assert brightness("backgroundColor") < brightness("color")
    page.emulate_media(color_scheme="light")
    assert brightness("backgroundColor") > brightness("color")
