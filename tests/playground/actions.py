"""What a person does on the page, and what they then see."""

import os
import subprocess

import orjson
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def settled(page):
    page.wait_for_selector("#slate[aria-busy=false]")


def answered(page, action):
    """Do something that asks for a slate, and wait until it is drawn. Returns the request and the reply."""
    with page.expect_response("**/slate") as waiting:
        action()
    settled(page)
    return waiting.value.request.post_data_json, waiting.value.json()


def ask(page, prompt):
    page.locator("#prompt").fill(prompt)
    return answered(page, button(page, "Generate").click)


def enter(page, label, text):
    return answered(page, lambda: page.get_by_label(label, exact=True).fill(text))


def shown_ids(page, cards="#cards .card"):
    return page.locator(cards).evaluate_all("cards => cards.map(card => card.dataset.id)")


def card(page, id):
    return page.locator(f"#cards [data-id='{id}']")


def ids(slate):
    return [item["id"] for item in slate["items"]]


def open_filter(page, name):
    page.locator("#filters summary").get_by_text(name, exact=True).click()


def toast(page):
    return page.locator("#toast")


def copied_curl(page):
    button(page, "Copy as curl").click()
    expect(page.locator("#copied")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def run_in_shell(command, **variables):
    """The items of the slate that a command prints."""
    done = subprocess.run(
        ["sh", "-c", command], env={"PATH": os.environ["PATH"], **variables}, capture_output=True, check=True
    )
    return orjson.loads(done.stdout)["items"]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
