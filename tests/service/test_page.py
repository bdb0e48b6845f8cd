"""The review page, in real Chromium."""

import io
import shutil
from contextlib import contextmanager

import pytest
from drawn import NAMES, plates, save, scene
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from served import files, served

MARKUP = "<img src=x onerror=alert(1)> & co"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "these tests need chromium on PATH; make test installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def visited(browser, server, width=1100):
    """Fails on a script error, a pop-up, or a request to anywhere else."""
    page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "request",
        lambda r: r.url.startswith((server.address, "blob:", "data:")) or faults.append(r),
    )
    page.goto(server.link)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()
    assert not faults


def choose(page, images, folder):
    page.locator("input[type=file]").last.set_input_files(save(images, folder))


def test_a_newcomer_gets_from_an_empty_gallery_to_an_answer_on_a_phone(browser, tmp_path):
    with served(tmp_path / "new.gallery") as server, visited(browser, server, 360) as page:
        expect(page.get_by_role("heading")).to_have_text("Start with your first class")
        assert "token" not in page.url
        choose(page, plates(0, 5, seed=0), tmp_path / "examples")
        page.get_by_label("Name of the class").fill(MARKUP)
        page.get_by_role("button", name="Add class").click()
        expect(page.get_by_text("Drop or paste images here")).to_be_visible()
        choose(page, plates(0, 1), tmp_path / "query")
        expect(page.locator("h2.known")).to_contain_text(MARKUP)
        expect(page.get_by_alt_text("Heat map")).to_be_visible()
        page.get_by_role("button", name="Right: add to").click()
        expect(page.get_by_role("status")).to_contain_text("Added 1 image")
        assert server.client.get("/info").json()["classes"] == {MARKUP: 6}


def test_an_unknown_becomes_a_class_through_the_inbox_by_keyboard(browser, gallery, tmp_path):
    with served(gallery.path) as server, visited(browser, server) as page:
        choose(page, plates(11, 5), tmp_path / "strangers")
        expect(page.locator("h2.unknown")).to_have_count(5)
        expect(page.locator("#waiting")).to_have_text("5")
        page.get_by_role("link", name="Inbox").click()
        expect(page.get_by_role("heading", name="A new class?")).to_be_visible()
        page.keyboard.type("salmon")
        for key in ("Tab", "Tab", "Space", "Shift+Tab", "Enter"):  # leaves the first image out
            page.keyboard.press(key)
        expect(page.get_by_role("heading", name="More of salmon?")).to_be_visible()
        assert gallery.info().classes["salmon"] == 4
        page.keyboard.press("Alt+Delete")
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        page.get_by_role("link", name="Try").click()
        expect(page.get_by_text("Drop or paste images here")).to_be_visible()
        choose(page, plates(11, 1, seed=2), tmp_path / "again")
        expect(page.locator("h2.known")).to_contain_text("salmon")


def test_classes_are_found_edited_and_mended(browser, gallery):
    with served(gallery.path) as server, visited(browser, server) as page:
        server.client.post("/examples", files=files(plates(2, 1, seed=9)), data={"label": NAMES[3]})
        page.get_by_role("link", name="Quality").click()
        page.get_by_role("button", name=f"Move to {NAMES[2]}").click()
        expect(page.get_by_text("Nothing looks wrong")).to_be_visible()
        page.get_by_role("slider").fill("0")
        page.get_by_role("button", name="Use this").click()
        expect(page.get_by_text("The goal is to accept 50% of known images")).to_be_visible()

        page.get_by_role("link", name="Classes").click()
        page.get_by_role("searchbox").fill("NORTH")
        expect(page.locator(".tile")).to_have_count(1)
        page.locator(".tile").click()
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.keyboard.press("Enter")
        page.locator(".tile", has_text=MARKUP).click()
        page.get_by_role("button", name="Remove class").click()
        page.get_by_role("button", name="Cancel").click()
        assert MARKUP in gallery.info().classes
        page.get_by_role("button", name="Remove class").click()
        page.get_by_role("button", name="Erase").click()
        expect(page.locator(".tile")).to_have_count(0)
        assert sorted(gallery.info().classes) == sorted(NAMES[1:6])


def test_thousands_of_classes_are_drawn_a_screenful_at_a_time(browser, gallery):
    row = {"group": None, "examples": 5, "provisional": False, "first_example": 1}
    many = [row | {"name": f"class {number}"} for number in range(5000)]
    with served(gallery.path) as server, visited(browser, server) as page:
        page.route("**/classes", lambda route: route.fulfill(json=many))
        page.get_by_role("link", name="Classes").click()
        expect(page.get_by_text("5,000 classes")).to_be_visible()
        expect(page.locator(".tile")).to_have_count(60)
        page.locator(".tile").last.scroll_into_view_if_needed()
        expect(page.locator(".tile")).to_have_count(120)
        page.get_by_role("searchbox").fill("class 4999")
        expect(page.locator(".tile")).to_have_count(1)


def test_a_scene_shows_its_boxes_and_each_subject_can_be_corrected(browser, taught, tmp_path):
    with served(taught.path) as server, visited(browser, server, 360) as page:
        sent = files([scene(0, 20)[0], scene()[0]])
        rows = server.client.post("/classify/many?find=true", files=sent).json()
        assert [(row["path"], bool(row["box"])) for row in rows] == [
            *[("0.jpg", True)] * 2,
            ("1.jpg", False),
        ]
        assert server.client.post("/classify?find=true", content=b"no image").status_code == 400

        page.get_by_label("These are whole scenes").check()
        choose(page, [scene(20)[0], scene()[0]], tmp_path / "scenes")
        expect(page.get_by_text("Nothing found in 1.jpg")).to_be_visible()
        expect(page.locator(".box.unknown")).to_have_count(1)
        page.get_by_label("Another class, or a new one").fill("new")
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_text("Added to new.")).to_be_visible()
        (example,) = taught.examples("new")
        width, height = Image.open(io.BytesIO(taught.thumbnail(example.id))).size
        assert width / height == pytest.approx(2, abs=0.2)  # the plate, and not its scene
