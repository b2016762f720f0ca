"""Changing the catalog, on a service that starts with the sample and has an API key and an admin token."""

import re

import orjson
import pytest
from playwright.sync_api import expect

from tests.playground.actions import (
    PHONE,
    answered,
    ask,
    button,
    card,
    copied_curl,
    open_filter,
    run_in_shell,
    scrolls_sideways,
    settled,
    shown_ids,
    toast,
)
from tests.servers import eventually, serve

KEY, TOKEN = "the-api-key-of-this-test", "the-admin-token-of-this-test"
TEAS = """id,title,category,brand,price,Members pay,Shelf
1,Green tea,Leaves,Hill,4,3.5,A1
2,Black tea,Leaves,Dale,5,4.5,A2
3,Teapot,Pots,Hill,20,18,B1
4,,Pots,Hill,1,1,B2
"""
# Its categories and language are ids, as in BigCommerce's and Shopware's exports.
SAWS = "id;name;categories;languageId\n1;[Sample] Hand saw;23;2\n8;[Sample] Bow saw;18;2\n"


@pytest.fixture(scope="module")
def server(browser):
    with serve("--api-key", KEY, "--admin-token", TOKEN) as running:
        running.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield running


def unlock(page, key):
    page.get_by_placeholder("API key").fill(key)
    button(page, "Unlock").click()


@pytest.fixture
def enter_admin(visit, server):
    """Opens the page unlocked, with the admin token typed in. The sample is put back afterwards."""

    def open_page(**options):
        page = visit(server.url, **options)
        unlock(page, KEY)
        settled(page)
        page.get_by_text("Load your own catalog").click()
        page.get_by_label("Admin token").fill(TOKEN)
        return page

    yield open_page
    eventually(lambda: server.http.post("/catalog/rollback").status_code == 409)


def choose(page, name, content):
    page.locator("#file").set_input_files({"name": name, "mimeType": "", "buffer": content.encode()})


def drop(page, name, content):
    script = (
        "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }"
    )
    page.locator("body").dispatch_event(
        "drop", {"dataTransfer": page.evaluate_handle(script, [name, content])}
    )


def previewed(page):
    page.wait_for_selector("#preview[open][aria-busy=false]")


def swap(server, content):
    server.http.put("/catalog?force=true&wait=120", content=content).raise_for_status()


def test_the_key_is_asked_for_until_it_is_right_and_is_kept_nowhere(visit, server):
    page = visit(server.url)
    expect(page.get_by_text("This service needs an API key")).to_be_visible()
    for wrong in ("wrong", "ключ"):
        unlock(page, wrong)
        expect(page.get_by_text("The service refused that key")).to_be_visible()
    _, slate = answered(page, lambda: unlock(page, KEY))
    expect(page.get_by_text("model-written")).to_be_visible()
    command = copied_curl(page)
    assert run_in_shell(command, DMSG_API_KEY=KEY) == slate["items"]
    assert KEY not in command + page.url + page.evaluate("JSON.stringify(history.state)")
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0

    for example in page.locator("#examples button").all()[1:]:
        answered(page, example.click)
        assert len(shown_ids(page)) > 1, example.text_content()


def test_a_file_is_previewed_corrected_and_only_then_published(enter_admin, server):
    page = enter_admin()
    page.locator(".pin").first.click()
    drop(page, "teas.csv", TEAS)
    previewed(page)
    expect(page.locator("#warnings")).to_contain_text("Skipped 1 row, with no title")
    expect(page.locator("#warnings")).to_be_in_viewport(ratio=1)
    expect(page.locator("#samples .price")).to_have_text(["4.00", "5.00", "20.00"])
    expect(page.get_by_label("Shelf is public")).not_to_be_checked()

    page.get_by_label("Role of Members pay").select_option("price")
    page.get_by_label("Shelf is public").check()
    page.get_by_label("brand is public").uncheck()
    previewed(page)
    expect(page.locator("#samples .price")).to_have_text(["3.50", "4.50", "18.00"])
    expect(page.get_by_label("Role of price")).to_have_value("")
    assert server.http.get("/catalog").json()["sample"]

    page.route("**/catalog/builds/*", lambda route: route.abort())
    button(page, "Publish 3 items").click()
    expect(page.locator("#admin-status")).to_contain_text("The build goes on")
    expect(button(page, "Roll back")).to_be_disabled()
    drop(page, "saws.csv", SAWS)
    expect(toast(page)).to_contain_text("A change is under way")
    page.unroute("**/catalog/builds/*")
    expect(page.locator("#admin-status")).to_contain_text(re.compile("Now serving 3 items.*Skipped 1 row"))

    served = server.http.get("/catalog").json()
    assert served["roles"]["price"] == "Members pay"
    assert served["attributes"].keys() == {"category", "price", "Members pay", "Shelf"}
    expect(page.locator("#prompt")).to_have_value("leaves")
    expect(page.locator("#examples")).to_contain_text("pots under 20")
    expect(page.locator("#pinned")).to_be_empty()
    expect(page.get_by_text("model-written")).to_be_hidden()

    drop(page, "saws.csv", SAWS)  # it has none of the columns that were corrected
    previewed(page)
    expect(page.locator("#warnings")).to_contain_text("would remove 2 of the 3")
    expect(button(page, "Publish 2 items")).to_be_disabled()
    page.get_by_label("I accept the loss").check()
    button(page, "Publish 2 items").click()
    expect(page.locator("#admin-status")).to_contain_text("Now serving 2 items")
    assert sorted(page.locator("#examples button").all_text_contents()) == ["bow saw", "hand saw"]
    expect(page.locator("#cards")).to_contain_text("saw")
    expect(page.locator("#cards .kind")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text("languageId")

    button(page, "Roll back").dblclick()
    button(page, "Yes, roll back").dblclick()
    expect(page.locator("#admin-status")).to_contain_text("Rolled back to 3 items")
    assert server.http.get("/catalog").json()["version"] == served["version"]


def test_a_file_that_cannot_be_read_says_why_and_can_be_mended_on_a_phone(enter_admin, tmp_path):
    page = enter_admin(**PHONE)
    file = tmp_path / "teas.csv"
    file.write_text("ref,words,more words\nr1,Green tea,Loose\nr2,Black tea,Bagged\n")
    page.get_by_label("Admin token").fill("wrong")
    page.locator("#file").set_input_files(file)
    expect(page.locator("#admin-status")).to_contain_text("refused that admin token")
    page.get_by_label("Admin token").fill(TOKEN)
    page.keyboard.press("Enter")
    previewed(page)
    expect(page.locator("#preview-problem")).to_contain_text("name one with “Title column”")
    expect(button(page, "Publish")).to_be_disabled()

    page.get_by_label("Title column").fill("words")
    page.keyboard.press("Enter")
    expect(page.locator("#samples h3")).to_have_text(["Green tea", "Black tea"])
    expect(button(page, "Publish 2 items")).to_be_in_viewport(ratio=1)
    assert page.locator(".scroller").evaluate("node => node.scrollWidth <= node.clientWidth")

    file.write_text("ref,words\nr1,Not what was previewed\n")
    button(page, "Publish 2 items").click()
    expect(page.locator("#admin-status")).to_contain_text("The file has been changed")


def test_the_page_follows_other_peoples_edits_and_swaps(enter_admin, server):
    page = enter_admin()
    swap(server, TEAS)
    expect(page.locator("#prompt")).to_have_value("leaves")
    ask(page, "tea")
    open_filter(page, "Category")
    answered(page, page.get_by_label("Leaves", exact=True).check)
    for id in "12":
        card(page, id).locator(".pin").click()

    edit = {"upsert": [{"id": "5", "title": "Mint tea", "category": "Leaves"}], "remove": ["2"]}
    server.http.patch("/catalog/items", json=edit).raise_for_status()
    expect(toast(page)).to_contain_text("No longer for sale in this catalog: “Black tea”")
    settled(page)
    assert sorted(shown_ids(page)) == ["1", "5"]
    expect(page.locator("#pinned button")).to_have_text(["Green tea"])

    swap(server, SAWS)  # its item 1 is no tea
    expect(toast(page)).to_contain_text("“Green tea”")
    request, _ = ask(page, "saw")
    assert not {"include", "filter"} & request.keys()
    assert sorted(shown_ids(page)) == ["1", "8"]


def test_attributes_of_every_type_can_be_filtered_and_leave_the_cards_tidy(enter_admin, server):
    def record(number):
        wordy = {f"a rather long attribute name {n}": f"{'word' * 50} {number}" for n in range(8)}
        typed = {"dimmable": number < 2, "release date": f"{1900 + number}-06-01", "constructor": number}
        return {"id": str(number), "title": f"Lamp {number} {'x' * 150}", **typed, **wordy}

    records = [record(number) for number in range(101)]  # too many values for a checklist
    kept = list(records[0])[2:]
    server.http.put(
        "/catalog", params={"keep_column": kept}, content=orjson.dumps(records)
    ).raise_for_status()
    page = enter_admin()
    ask(page, "lamp")
    assert max(each.bounding_box()["height"] for each in page.locator(".card").all()) < 320
    assert not scrolls_sideways(page)

    page.locator("#filters .more > summary").click()
    open_filter(page, "dimmable")
    answered(page, page.get_by_label("yes", exact=True).check)
    assert sorted(shown_ids(page)) == ["0", "1"]
    open_filter(page, "Date")
    answered(page, lambda: page.get_by_label("Date from").fill("1901-01-01"))
    assert shown_ids(page) == ["1"]
    open_filter(page, kept[-1])
    answered(page, lambda: page.get_by_label(kept[-1], exact=True).fill(records[0][kept[-1]]))
    expect(page.locator("#remarks")).to_contain_text("within the limits above")
