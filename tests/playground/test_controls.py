"""The controls, the address, the keyboard and a phone."""

import re

from playwright.sync_api import expect

from tests.playground.actions import (
    PHONE,
    answered,
    ask,
    button,
    card,
    enter,
    open_filter,
    scrolls_sideways,
    settled,
    shown_ids,
    toast,
)

TYPED_NUMBERS = {
    "19,99": 19.99,
    "19.99": 19.99,
    "$20": 20,
    "1,299": 1299,
    "1,299.50": 1299.5,
    "1.299,50 €": 1299.5,
    "1 299,5": 1299.5,
    "0,5": 0.5,
    "0,125": 0.125,
    "-3": -3,
    "1,2,3": None,
    "12abc": None,
    "-": None,
}


def test_numbers_are_read_as_people_write_them(page, visit, server):
    read = "texts => import('./static/numbers.js').then(m => texts.map(m.readNumber).map(n => n || null))"
    assert page.evaluate(read, list(TYPED_NUMBERS)) == list(TYPED_NUMBERS.values())
    assert visit(server.url, locale="de-DE").evaluate(read, ["1.299", "1,299", "19.99"]) == [
        1299,
        1.299,
        19.99,
    ]


def test_a_typed_value_shows_once_it_applies_and_costs_no_click(page):
    open_filter(page, "Price")
    held = []
    page.route("**/slate", lambda route: held.append(route))
    with page.expect_request(lambda request: '"price":{"max":19.99}' in (request.post_data or "")):
        page.get_by_label("Price up to").press_sequentially("19,99")
    expect(page.locator("#limits")).to_be_empty()

    page.locator(".pin").first.hover()
    page.mouse.down()  # the reply comes in the middle of the click
    with page.expect_event("requestfinished", lambda request: request.url.endswith("/slate")):
        page.unroute("**/slate")  # which lets the request go on
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.mouse.up()
    expect(page.locator("#limits button")).to_have_text(["Price: up to 19.99"])
    expect(page.locator("#pinned button")).to_have_count(1)

    request, _ = answered(page, page.locator("#limits button").click)
    assert "filter" not in request
    expect(page.get_by_label("Price up to")).to_have_value("")


def test_a_value_that_cannot_be_used_is_marked_and_not_sent(page):
    sent = []
    page.on("request", lambda request: request.url.endswith("/slate") and sent.append(request))
    open_filter(page, "Price")
    page.get_by_label("Price from").fill("9")
    page.get_by_label("Price up to").fill("cheap")
    page.get_by_label("Size").fill("2.5")
    expect(page.locator(".fault:visible")).to_have_text([re.compile("whole number"), re.compile("a number")])
    sent.clear()
    page.get_by_label("Price up to").fill("5")
    button(page, "Regenerate").click()
    expect(page.get_by_label("Size")).to_be_focused()
    expect(page.get_by_text("The second value is below the first")).to_be_visible()
    assert sent == []


def test_a_budget_shows_the_total_and_a_short_slate_says_why(page):
    _, slate = enter(page, "Total budget", "12,50")
    total = sum(item["attributes"]["price"] for item in slate["items"])
    expect(page.locator("#summary")).to_contain_text(f"total {total:.2f} of 12.50")
    expect(page.locator("#remarks")).to_contain_text("the budget")
    answered(page, button(page, "Remove Budget: 12.50").click)
    open_filter(page, "Category")
    answered(page, page.get_by_label("Tea", exact=True).check)
    answered(page, lambda: page.get_by_label("One item per").select_option("brand"))
    expect(page.locator("#remarks")).to_have_text("Only 2 items fit, with one for each brand.")


def test_a_conflict_with_a_pin_is_told_in_the_pages_terms_and_keeps_the_cards(page):
    open_filter(page, "Price")
    page.locator(".pin").first.click()
    before, title = shown_ids(page), page.locator("#cards h3").first.text_content()
    enter(page, "Price up to", "3")
    expect(toast(page)).to_contain_text(f"“{title}” is pinned, but the filters rule it out.")
    expect(page.get_by_text("from before your last change")).to_be_visible()
    assert shown_ids(page) == before
    enter(page, "Price up to", "")
    enter(page, "Total budget", "3")
    expect(toast(page)).to_contain_text("costs more than the budget of 3.00")
    enter(page, "Total budget", "")

    page.locator(".pin[aria-pressed=false]").first.click()
    answered(page, lambda: page.get_by_label("One item per").select_option("category"))
    expect(toast(page)).to_contain_text("Pinned items share a category")
    enter(page, "Size", "1")
    expect(toast(page)).to_contain_text("You have pinned 2 items, and Size is 1.")
    answered(page, button(page, "Unpin them").click)
    expect(toast(page)).to_be_empty()
    assert len(shown_ids(page)) == 1


def test_reload_back_and_a_link_keep_the_prompt_and_the_settings(page, visit):
    open_filter(page, "Brand")
    answered(page, page.get_by_label("Leaf").check)
    request, _ = enter(page, "Size", "3")
    linked = visit(page.url)
    settled(linked)
    assert shown_ids(linked) == shown_ids(page)

    page.locator(".pin").first.click()
    answered(page, page.locator(".dismiss").last.click)
    teas = shown_ids(page)
    answered(page, page.reload)
    assert shown_ids(page) == teas
    ask(page, "umbrella")
    again, _ = answered(page, page.go_back)
    assert request.items() <= again.items()
    assert shown_ids(page) == teas
    expect(page.locator("#prompt")).to_have_value("tea")
    expect(card(page, teas[0]).locator(".pin")).to_have_attribute("aria-pressed", "true")

    damaged = '#prompt=tea&seed=x&size=900&order=odd&max_per=7&filter={"gone":1,"price":{"ma'
    request, _ = answered(page, lambda: page.evaluate("hash => location.hash = hash", damaged))
    assert request.keys() == {"prompt", "seed", "size", "freshness"}


def test_it_works_by_keyboard_alone(page):
    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {target}")

    tab_to(page.locator("#prompt"))
    page.keyboard.type("herbal tea")
    request, _ = answered(page, lambda: page.keyboard.press("Enter"))
    assert request["prompt"] == "herbal tea"
    first = shown_ids(page)[0]
    tab_to(page.locator(".dismiss").first)
    answered(page, lambda: page.keyboard.down("Enter"))
    expect(page.locator(".dismiss").first).to_be_focused()
    page.keyboard.down("Enter")  # held, so it repeats
    page.keyboard.up("Enter")
    assert first not in shown_ids(page)
    expect(page.locator("#dismissed button")).to_have_count(1)


def test_on_a_phone_the_controls_stay_put_and_messages_are_in_view(visit, server):
    page = visit(f"{server.url}/#prompt=tea&size=2", color_scheme="dark", **PHONE)
    settled(page)
    expect(page.locator("#cards .card").first).to_be_in_viewport()
    page.get_by_text("Controls and filters").tap()
    place = page.get_by_label("Size").bounding_box()
    enter(page, "Size", "30")
    assert page.get_by_label("Size").bounding_box() == place
    expect(toast(page)).to_contain_text("Only")
    expect(toast(page)).to_be_in_viewport(ratio=1)

    ask(page, "umbrella")
    page.get_by_label("Compare with search").tap()
    page.get_by_text("Load your own catalog").tap()
    assert not scrolls_sideways(page)
    cut = (
        "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1).map(node => node.textContent)"
    )
    assert page.locator(".card :is(h3, p), .chip").evaluate_all(cut) == []

    def brightness(colour):
        value = page.locator("body").evaluate("(body, name) => getComputedStyle(body)[name]", colour)
        return sum(map(int, re.findall(r"\d+", value)))

    assert brightness("backgroundColor") < brightness("color")
    page.emulate_media(color_scheme="light")
    assert brightness("backgroundColor") > brightness("color")
