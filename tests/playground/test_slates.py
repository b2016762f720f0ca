"""Cards, and the buttons on and above them."""

import re

from playwright.sync_api import expect

from tests.playground.actions import (
    answered,
    ask,
    button,
    card,
    copied_curl,
    enter,
    ids,
    open_filter,
    run_in_shell,
    shown_ids,
    toast,
)
from tests.playground.shop import MARKUP


def test_regenerate_brings_something_new_until_it_says_why_not(page):
    enter(page, "Freshness", "0")  # where a new seed alone changes least
    card(page, pinned := shown_ids(page)[2]).locator(".pin").click()
    seen = set(shown_ids(page))
    for _ in range(22):  # the shop's size
        before = shown_ids(page)
        answered(page, button(page, "Regenerate").click)
        if (after := shown_ids(page)) == before:
            break
        assert len(after) == 5
        assert pinned in after
        assert set(after) - seen
        assert shown_ids(page, ".card:has(.new:visible)") == [each for each in after if each not in before]
        seen |= set(after)
    assert len(seen) > 5
    expect(toast(page)).to_contain_text("Nothing new: you have seen every item that suits")


def test_regenerate_takes_a_newly_typed_prompt_and_leaves_the_picks_behind(page):
    page.locator(".pin").first.click()
    answered(page, page.locator(".dismiss").nth(1).click)
    page.locator("#prompt").fill("tools")
    request, _ = answered(page, button(page, "Regenerate").click)
    assert request["prompt"] == "tools"
    assert not {"include", "exclude"} & request.keys()
    expect(page.locator("#pinned, #dismissed")).to_have_text(["", ""])


def test_pin_dismiss_restore_and_order_change_only_what_they_name(page):
    first = shown_ids(page)
    page.locator(".pin").nth(3).click()
    answered(page, lambda: page.get_by_label("Order").select_option("shuffle"))
    before = shown_ids(page)
    assert sorted(before) == sorted(first)
    assert shown_ids(page, ".card:has([aria-pressed=true])") == [first[3]]

    place = before.index(first[0])
    answered(page, page.locator(".dismiss").nth(place).dblclick)
    assert [at for at, each in enumerate(shown_ids(page)) if each != before[at]] == [place]
    expect(page.locator("#dismissed button")).to_have_count(1)
    answered(page, page.locator("#dismissed button").click)
    assert shown_ids(page) == before


def test_a_card_with_no_successor_goes_and_comes_back(page):
    open_filter(page, "Category")
    answered(page, page.get_by_label("Rainwear").check)
    ask(page, "umbrella")
    before = shown_ids(page)
    assert sorted(before) == ["u0", "u1", "u2"]
    answered(page, page.locator(".dismiss").nth(1).click)
    assert shown_ids(page) == [before[0], before[2]]
    expect(toast(page)).to_contain_text("Nothing else fits in place of")
    answered(page, page.locator("#dismissed button").click)
    assert shown_ids(page) == before


def test_a_pinned_product_stays_pinned_as_one_of_its_variants(page):
    ask(page, "kayak")
    card(page, "k").locator(".pin").click()
    open_filter(page, "Colour")
    answered(page, page.get_by_label("Red", exact=True).check)
    assert shown_ids(page, ".card:has([aria-pressed=true])") == ["k-Red"]


def test_only_web_addresses_become_pictures_and_links_and_text_stays_text(page, host):
    ask(page, "umbrella")
    expect(card(page, "u0").locator("img")).to_have_js_property("naturalWidth", 40)
    expect(card(page, "u0").locator("img")).to_have_attribute("src", f"{host.url}/a.svg")
    expect(card(page, "u0").get_by_role("link")).to_have_attribute("href", f"{host.url}/products/u0")
    assert set(host.referrers) == {None}
    expect(card(page, "u1")).to_contain_text("The picture did not load")
    expect(card(page, "u1").locator("a")).to_have_count(0)

    card(page, "u2").locator(".pin").click()
    expect(card(page, "u2").locator("h3")).to_have_text(f"Umbrella {MARKUP}")
    expect(card(page, "u2").locator("a, img")).to_have_count(0)
    expect(page.locator("main b")).to_have_count(0)


def test_what_was_understood_can_be_taken_back(page):
    ask(page, "chamomiel tea under $12, no mint")
    expect(page.locator("#understood button")).to_have_count(3)
    for label, left in (
        ("12", "chamomiel tea, no mint"),
        ("mint", "chamomiel tea"),
        ("chamomile", '"chamomiel" tea'),
    ):
        request, _ = answered(page, page.locator("#understood button", has_text=label).click)
        assert request["prompt"] == left
        expect(page.locator("#prompt")).to_have_value(left)
    expect(page.locator("#understood button")).to_have_count(0)


def test_goes_with_this_asks_from_the_item_alone(page):
    chosen, title = shown_ids(page)[0], page.locator("#cards h3").first.text_content()
    request, slate = answered(page, page.locator(".goes-with").first.click)
    assert request["context"] == [chosen]
    assert "prompt" not in request
    assert shown_ids(page) == ids(slate)
    answered(page, lambda: page.evaluate("history.replaceState(null, ''), location.reload()"))  # as a link
    expect(page.locator("#slate-heading")).to_have_text(f"Goes with “{title}”")
    assert "context" not in ask(page, "tools")[0]


def test_nothing_suits_is_said_plainly_with_a_way_on(page):
    ask(page, "mortgage refinancing")
    expect(page.locator("#remarks")).to_contain_text("Nothing in the catalog suits “mortgage refinancing”.")
    assert shown_ids(page) == []
    answered(page, button(page, "Show the nearest items anyway").click)
    assert len(shown_ids(page)) == 5
    answered(page, button(page, "Remove Nearest items too").click)
    assert shown_ids(page) == []


def test_search_answers_the_same_request_beside_the_slate(page):
    page.get_by_label("Compare with search").check()
    expect(page.locator("#search-cards .card")).to_have_count(5)
    with page.expect_response("**/slate?model=search") as search:
        request, _ = ask(page, "tools under 45")
    assert search.value.request.post_data_json == request
    titles = [item["title"] for item in search.value.json()["items"]]
    expect(page.locator("#search-cards h3")).to_have_text(titles)
    ours, theirs = (
        page.locator(f"{side} .card").first.bounding_box() for side in ("#cards", "#search-cards")
    )
    assert ours["y"] == theirs["y"]
    assert ours["x"] + ours["width"] < theirs["x"]


def test_the_request_is_timed_and_can_be_repeated_in_a_shell(page):
    prompt = """tea, mum's "café" $HOME `echo x` \\n 100% ! ☕"""
    request, slate = ask(page, prompt)
    assert request["prompt"] == prompt
    assert run_in_shell(copied_curl(page)) == slate["items"]
    expect(page.locator("#stages dd")).to_have_text([re.compile(r"^[\d.]+\sms$")] * 5)
    expect(page.locator("#live")).to_have_text(re.compile(r"^P99 [\d.]+\sms$"))
    ask(page, "green tea " * 190)
    expect(page.locator("#remarks")).to_contain_text("longer than the model reads")
