"""The page over users' own catalogs, on a service with an API key and an admin token."""

import orjson
import pytest
from playwright.sync_api import expect

from tests.playground.actions import (
    answered,
    ask,
    button,
    copied_curl,
    ids,
    open_filter,
    run_in_shell,
    scrolls_sideways,
    shown_ids,
)
from tests.servers import eventually, serve

KEY, TOKEN = "the-api-key-of-this-test", "the-admin-token-of-this-test"
TEAS = "id,title,type,genre\nt1,Green tea,simple,leaf\nt2,Black tea,simple,leaf\nt3,Teapot,simple,ware\n"


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    start = tmp_path_factory.mktemp("catalog") / "start.csv"
    start.write_text("id,title\ns1,Trowel\ns2,Watering can\n")
    with serve("--catalog", start, "--api-key", KEY, "--admin-token", TOKEN) as running:
        running.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield running


def unlock(page, key):
    page.get_by_placeholder("API key").fill(key)
    button(page, "Unlock").click()


@pytest.fixture
def page(visit, server):
    """Unlocked, with the admin token typed in. The catalog is put back afterwards."""
    page = visit(server)
    unlock(page, KEY)
    expect(page.locator("#catalog-size")).to_have_text("2 items")
    page.get_by_text("Swap the catalog").click()
    page.get_by_label("Admin token").fill(TOKEN)
    yield page
    eventually(lambda: server.http.post("/catalog/rollback").status_code == 409)


def choose(page, name, content):
    page.locator("#file").set_input_files({"name": name, "mimeType": "", "buffer": content.encode()})


def upload_records(page, records):
    choose(page, "items.json", orjson.dumps(records).decode())
    expect(page.locator("#admin-status")).to_contain_text(f"Now serving {len(records)} items")


def test_the_key_is_asked_for_until_it_is_right(visit, server):
    page = visit(server)
    expect(page.get_by_text("This service needs an API key")).to_be_visible()
    for wrong in ("wrong", "ключ"):
        unlock(page, wrong)
        expect(page.get_by_text("The service refused that key")).to_be_visible()
    unlock(page, KEY)
    expect(page.locator("#catalog-size")).to_contain_text("items")
    expect(page.locator("#key-form")).to_be_hidden()


def test_secrets_stay_out_of_the_copied_command_and_of_storage(page):
    _, slate = ask(page, "garden")
    command = copied_curl(page)
    assert KEY not in command
    assert TOKEN not in command
    assert run_in_shell(command, DMSG_API_KEY=KEY) == slate
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_a_dropped_file_is_served_and_can_be_rolled_back(page):
    ask(page, "tea")
    page.locator(".pin").first.click()  # its id is not in the next catalog
    carrying = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 't.csv')); return data }",
        TEAS,
    )
    page.locator("#drop").dispatch_event("drop", {"dataTransfer": carrying})
    expect(page.get_by_label("Catalog build")).to_be_visible()
    expect(page.locator("#admin-status")).to_contain_text("Now serving 3 items")
    assert sorted(shown_ids(page)) == ["t1", "t2", "t3"]
    expect(page.get_by_text("model-written")).to_be_hidden()
    expect(page.locator("#examples button")).to_have_text(["leaf", "ware"])
    assert sorted(page.locator(".kind").all_text_contents()) == ["leaf", "leaf", "ware"]

    button(page, "Roll back").click()
    expect(page.locator("#admin-status")).to_contain_text("Rolled back to 2 items")
    assert sorted(shown_ids(page)) == ["s1", "s2"]
    expect(page.locator("#filters")).to_contain_text("no attributes")


def test_a_failed_upload_says_why_and_can_be_mended(page):
    content = "ref,words,more words\nr1,Green tea,Loose\nr2,Black tea,Bagged\nr3,Teapot,Clay\n"
    page.get_by_label("Admin token").fill("wrong")
    choose(page, "teas.csv", content)
    expect(page.locator("#admin-status")).to_contain_text("refused that admin token")

    page.get_by_label("Admin token").fill(TOKEN)
    page.get_by_label("Id column").fill("ref")
    page.get_by_label("Title column").fill("misspelt")
    choose(page, "teas.csv", content)
    expect(page.locator("#admin-status .problem")).to_contain_text("misspelt")
    expect(page.locator("#catalog-size")).to_have_text("2 items")

    page.get_by_label("Title column").fill("words")
    choose(page, "teas.csv", content)
    expect(page.locator("#admin-status")).to_contain_text("Now serving 3 items")
    assert sorted(ids(ask(page, "tea")[1])) == ["r1", "r2", "r3"]


def test_the_page_follows_someone_elses_swap_and_keeps_the_filter(page, server):
    server.http.put("/catalog", content=TEAS).raise_for_status()
    ask(page, "tea")
    open_filter(page, "genre")
    answered(page, page.get_by_label("ware", exact=True).check)
    more = [{"id": "t4", "title": "Cup", "genre": "ware"}, {"id": "t5", "title": "Scone", "genre": "cake"}]
    server.http.patch("/catalog/items", json={"upsert": more}).raise_for_status()
    expect(page.locator("#catalog-size")).to_have_text("5 items")
    expect(page.get_by_label("cake", exact=True)).to_be_visible()
    answered(page, button(page, "Regenerate").click)
    assert sorted(shown_ids(page)) == ["t3", "t4"]


def test_item_text_stays_text(page):
    markup = "<img src=x><b>bold</b>"
    item = {"id": markup, "title": f"Mug {markup}", "category": markup, markup: markup, "constructor": "x"}
    upload_records(page, [item, {"id": "2", "title": "Plate"}])
    _, slate = ask(page, "mug")
    assert "<b>" in str(slate)
    expect(page.locator(".card h3")).to_have_text([item["title"] for item in slate["items"]])
    page.locator(".card", has_text="Mug").locator(".pin").click()
    open_filter(page, "constructor")
    answered(page, page.get_by_label("x", exact=True).check)
    assert shown_ids(page) == [markup]
    expect(page.locator("main img, main b")).to_have_count(0)


def test_forty_attributes_of_every_type_leave_the_cards_tidy(page):
    def record(number):
        wordy = {f"a rather long attribute name {n}": f"{'word' * 50} {number}" for n in range(37)}
        typed = {"in stock": number < 2, "tags": [f"tag {number % 2}", "all"], "year": 1900 + number}
        return {"id": str(number), "title": f"Lamp {number} {'x' * 150}", **typed, **wordy}

    upload_records(page, [record(number) for number in range(101)])  # too many values for a checklist
    ask(page, "lamp")
    assert max(card.bounding_box()["height"] for card in page.locator(".card").all()) < 320
    assert not scrolls_sideways(page)

    open_filter(page, "in stock")
    answered(page, page.get_by_label("yes", exact=True).check)
    assert sorted(shown_ids(page)) == ["0", "1"]
    open_filter(page, "tags")
    answered(page, page.get_by_label("tag 1", exact=True).check)
    assert shown_ids(page) == ["1"]

    answered(page, button(page, "Clear filters").click)
    open_filter(page, "35 more")
    open_filter(page, "a rather long attribute name 36")
    field = page.get_by_label("a rather long attribute name 36")
    field.fill(f"{'word' * 50} 7")
    answered(page, lambda: field.press("Enter"))
    assert shown_ids(page) == ["7"]
