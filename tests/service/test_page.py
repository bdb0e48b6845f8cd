"""The review page's main paths, with the real encoder."""

import io

import numpy as np
import pytest
from browsers import button, choose, drop, said, undo, visited
from drawn import NAMES, figures, plates, save, scene
from PIL import Image
from playwright.sync_api import expect
from served import files, served

from seenbefore import Gallery

MARKUP = "<img src=x onerror=alert(1)> & co"


def test_a_newcomer_gets_from_an_empty_gallery_to_an_answer_on_a_phone(browser, tmp_path):
    with served(tmp_path / "new.gallery") as server, visited(browser, server, 360) as page:
        expect(page.locator("h1")).to_have_text("Start with your first class")
        assert "token" not in page.url
        drop(page, page.locator("h1"), *save(plates(0, 5, seed=0), tmp_path / "examples"))
        page.get_by_label("Name of the class").fill(MARKUP)
        page.get_by_role("button", name="Add class").click()
        expect(page.get_by_text("Drop or paste images here")).to_be_visible()
        choose(page, plates(0, 1), tmp_path / "query")
        expect(page.locator("h2.known")).to_contain_text(MARKUP)
        expect(page.get_by_text("chance that this is right")).to_be_visible()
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
        said(page, "Added 4 images to salmon")
        button(page, "Group anew").click()
        expect(page.get_by_role("heading", name="More of salmon?")).to_be_visible()
        button(page, "Tick all or none").click()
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
        expect(page.locator("figcaption b")).to_have_text([NAMES[3], *[NAMES[2]] * 3])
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
        button(page, "Erase").click()
        expect(page.locator(".tile")).to_have_count(0)
        assert sorted(gallery.info().classes) == sorted(NAMES[1:6])


def test_a_first_visit_starts_from_a_pile(browser, tmp_path):
    save([*plates(0, 4), *plates(1, 3)], tmp_path / "pile")
    with served(tmp_path / "new.gallery") as server, visited(browser, server) as page:
        drop(page, page.get_by_text("Or start from a pile"), tmp_path / "pile")
        expect(page.get_by_role("heading", name="A new class?")).to_have_count(2)
        page.keyboard.type("first\n")
        said(page, "Added 4 images to first")
        undo(page, "add 4 images to 'first'")
        expect(page.locator("#waiting")).to_have_text("7")


def test_a_first_visit_starts_from_names(browser, tmp_path):
    with served(tmp_path / "new.gallery") as server, visited(browser, server) as page:
        page.get_by_label("Names, one on each line").fill("red circle\n\n blue square \n")
        button(page, "Add these names").click()
        expect(page.get_by_text("Drop or paste images here")).to_be_visible(timeout=600_000)
        choose(page, figures("blue square", 1), tmp_path / "query")
        expect(page.locator("h2.known")).to_contain_text("blue square")
    assert Gallery(tmp_path / "new.gallery").info().classes == {"blue square": 0, "red circle": 0}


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


def test_boxes_are_drawn_and_fixed_to_teach_the_finder(browser, gallery, tmp_path):
    (image, (plate,)), empty = scene(0), scene()[0]
    edges = np.divide(plate, image.size * 2)
    with served(gallery.path) as server, visited(browser, server) as page:
        page.get_by_label("These are whole scenes").check()
        choose(page, [image], tmp_path / "scene")
        picture = page.get_by_alt_text("0.jpg")
        page.wait_for_function("() => document.querySelector('.scene img')?.naturalWidth")
        area = picture.bounding_box()

        def drag(start, end):
            for (x, y), press in ((start, page.mouse.down), (end, page.mouse.up)):
                page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"])
                press()

        drag(edges[:2], short := edges[2:] - 0.04)
        drag(short, edges[2:])  # by its corner
        expect(page.locator(".box.known")).to_contain_text(NAMES[0])
        button(page, "Add a box").click()
        expect(page.get_by_role("heading", name="2 subjects")).to_be_visible()
        page.keyboard.press("Delete")
        button(page, "Teach the finder 1 scene").click()
        said(page, "keeps 1 scene")
        (found,) = gallery.classify(tmp_path / "scene" / "0.jpg", find=True)
        assert found.box == pytest.approx(edges, abs=0.03)

        choose(page, [empty], tmp_path / "empty")  # a scene without a subject teaches too
        expect(page.get_by_label("These boxes are right")).to_have_count(2)
        page.get_by_label("These boxes are right").first.check()
        button(page, "Teach the finder 1 scene").click()
        said(page, "keeps 2 scenes")
        undo(page, "teach the finder 1 scene")
        assert gallery.scenes() == 1
