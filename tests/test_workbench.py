"""The workbench, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import querybag
from benchmarks.serving import TOKEN, serving

MARKUP = "😀 <img src=x onerror=alert(1)><b>kayak</b>"
DOT = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/%3E"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def folder(busy, market_folder, tmp_path_factory):
    folder = shutil.copytree(market_folder, tmp_path_factory.mktemp("bench") / "index")
    remote = {"id": "far", "title": "Sea kayak", "image": "http://127.0.0.1:9/far.png"}
    querybag.open(folder).upsert([{"id": "<i>", "title": MARKUP, "brand": "<u>Evil</u>", "image": DOT}, remote])
    return folder


@pytest.fixture(scope="module")
def browsing(folder):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    with serving(folder) as service, sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET), service.address


@pytest.fixture
def page(browsing):
    """It fails on a script's error, or on a request to another address."""
    browser, address = browsing
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.route(lambda url: not url.startswith(address), lambda route: (faults.append(route.request.url), route.abort()))
    page.goto(address)
    page.wait_for_selector(".hit")
    yield page
    page.close()
    assert faults == []


def ask(page, query):
    page.keyboard.type(query)
    expect(page.locator("body")).to_have_attribute("data-query", query)


def test_typing_shows_two_modes_and_the_understanding(page):
    ask(page, "lether couch")
    left, right = page.locator(".column").all()
    expect(left.locator(".hit").first).to_contain_text("leather sofa")
    expect(page.get_by_label("Correction")).to_contain_text("leather couch")
    expect(page.get_by_label("Categories")).to_contain_text("Furniture")
    right.get_by_label("Mode").select_option("semantic")
    expect(right.locator(".hit").first).to_contain_text("sofa")
    page.get_by_label("Equivalents").get_by_role("button", name="leather sofa").click()
    expect(page.get_by_label("Bag")).to_contain_text("leather sofa")
    page.get_by_label("Why is a document missing?").fill("nothing")
    page.keyboard.press("Enter")
    expect(page.locator("#lost")).to_contain_text("No document has this id")


def test_a_facet_filters_both_columns(page):
    ask(page, "drill")
    choice = page.get_by_label("brand").get_by_role("button", name="Ryobi")
    count = choice.locator(".figure").inner_text()
    choice.press("Enter")
    expect(page.locator(".total")).to_have_text([f"{count} found"] * 2)
    expect(choice).to_be_focused()


def test_markup_stays_text_and_only_the_catalogs_own_pictures_load(page):
    ask(page, "kayak")
    hit = page.locator(".hit[data-key='<i>']").first
    expect(hit.locator(".title")).to_have_text(MARKUP)
    expect(hit.locator("mark")).to_have_text("kayak")
    expect(hit.locator("img")).to_have_js_property("naturalWidth", 9)
    assert page.locator("b, u, img[src=x]").count() == 0
    expect(page.get_by_label("Load pictures")).to_be_visible()


def test_grading_by_keyboard_stores_judgments(page, folder):
    ask(page, "wrench")
    first, second = (hit.get_attribute("data-key") for hit in page.locator(".hit").all()[:2])
    for key in ("ArrowDown", "3"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#unlock")).to_have_text("Grading on")
    for key in ("/", "ArrowDown", "3", "0"):
        page.keyboard.press(key)
    expect(page.locator(".column").first.locator("[data-grade]")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator(".hit:focus .explanation")).to_contain_text("Found by")
    assert querybag.open(folder).grades("wrench", source="workbench").grades == {first: 3, second: 0}
    page.reload()
    expect(page.locator(".hit").first).to_have_attribute("data-grade", "3")


def test_a_narrow_screen_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 340, "height": 700})
    ask(page, "kayak")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
