"""What reaches the review page: files, folders, links, a poor network and a large gallery."""

import numpy as np
from browsers import button, choose, drop, go, said, visited
from drawn import save, swatches
from playwright.sync_api import expect


def test_a_folder_dropped_anywhere_joins_earlier_files(page, small, tmp_path):
    save(swatches(10, 120), tmp_path / "salmon")  # a browser lists 100 at a time
    (tmp_path / "salmon" / "notes.txt").write_text("no image")
    (tmp_path / "salmon" / "._0.jpg").write_text("as macOS leaves")
    go(page, "Classes")
    drop(page, page.locator("header"), tmp_path / "salmon")
    expect(page.get_by_label("Name of the class")).to_have_value("salmon")
    drop(page, page.locator("dialog h2"), *save(swatches(10, 2, seed=2), tmp_path / "more"))
    expect(page.get_by_text("122 images chosen")).to_be_visible()
    button(page, "Add class").click()
    said(page, "Added 122 images to salmon")
    assert small.info().classes["salmon"] == 122


def test_subfolders_become_classes(page, small, tmp_path):
    for kind, name in ((10, "salmon/river"), (11, "trout")):
        save(swatches(kind, 3), tmp_path / "fish" / name)
    go(page, "Classes")
    drop(page, page.get_by_role("searchbox"), tmp_path / "fish")
    button(page, "Make a class of each folder").click()
    said(page, "Added 6 images to salmon, trout")
    assert [small.info().classes[name] for name in ("salmon", "trout")] == [3, 3]


def test_each_unreadable_file_is_named_as_an_error(page, tmp_path):
    broken = [tmp_path / f"broken-{number}.jpg" for number in range(5)]
    for path in broken:
        path.write_text("no image")
    for view, good in (("Classes", []), ("Classes", swatches(0, 1)), ("Inbox", swatches(9, 1))):
        go(page, view)
        drop(page, page.locator(".tile, .drop").first, *broken, *save(good, tmp_path / "good"))
        said(page, "1 image" if good else "Could not add 5 images", "error")
        expect(page.locator(".notice.error li")).to_contain_text([path.name for path in broken])
        page.get_by_label("Close this message").click()


def test_heic_is_answered_and_shown_as_a_scene(page, tmp_path):
    (path,) = save(swatches(2, 1), tmp_path, ".heic")
    drop(page, page.locator(".drop"), path)
    expect(page.locator("h2.known")).to_contain_text("mallard")
    page.get_by_label("These are whole scenes").check()
    drop(page, page.locator(".drop"), path)
    page.wait_for_function("() => document.querySelector('.scene img')?.naturalWidth === 160")


def test_tried_images_serve_as_field_images(page, small, tmp_path):
    choose(page, [image for kind in range(7) for image in swatches(kind, 3)], tmp_path)
    button(page, "Use these as field images").click()
    button(page, "Use them").click()
    said(page, "Measured on 21 field images", "warning")
    assert small.info().expected.field_images == 21
    go(page, "Quality")
    button(page, "Forget the 21 field images").click()
    said(page, "Forgot")
    assert small.info().expected.field_images == 0


def test_other_links_leave_the_owners_token(page, browser, shared_server, tmp_path):
    other = page.context.new_page()
    other.goto(f"{shared_server.address}/#token=of-an-earlier-start")
    said(other, "out of date", "warning")
    other.goto(f"{shared_server.address}/#token={shared_server.tokens['classify']}")
    expect(other.get_by_role("link")).to_have_text(["Try"])
    expect(other.locator(".notice")).to_have_count(0)
    choose(other, swatches(2, 1), tmp_path)
    expect(other.locator("h2.known")).to_contain_text("mallard")
    expect(button(other, "mallard")).to_have_count(0)
    page.reload()
    go(page, "Classes")

    page.evaluate("localStorage.clear()")
    page.goto(f"{shared_server.address}/#token=of-an-earlier-start")
    expect(page.get_by_role("alert")).to_contain_text("This link is out of date")


def test_what_the_network_lost_is_tried_again(page, small, tmp_path):
    def without_network(action):
        page.context.set_offline(True)
        action()
        button(page, "Try again").wait_for()
        page.context.set_offline(False)
        button(page, "Try again").click()

    without_network(lambda: choose(page, swatches(2, 1), tmp_path))
    button(page, " mallard").wait_for()
    expect(page.get_by_alt_text("Heat map").first).to_be_visible()
    without_network(button(page, " mallard").click)
    expect(page.get_by_text("Added to mallard.")).to_be_visible()
    without_network(page.get_by_role("link", name="Classes").click)
    expect(page.locator(".tile")).to_have_count(5)


def test_five_thousand_classes_are_drawn_a_screenful_at_a_time(browser, shared_server, small):
    pixels = np.random.default_rng(0).integers(0, 256, (4995, 4, 4, 3), np.uint8)
    small.add(pixels, labels=[f"class {number}" for number in range(len(pixels))])
    with visited(browser, shared_server, 360) as page:
        go(page, "Classes")
        expect(page.get_by_text("5,000 classes")).to_be_visible()
        expect(page.locator(".tile")).to_have_count(60)
        page.locator(".tile").last.scroll_into_view_if_needed()
        expect(page.locator(".tile")).to_have_count(120)
        for typed, name in (
            ("CLASS-4321", "class 4321"),
            ("emeu", "Émeu"),
            ("d eag", "bald-eagle"),
        ):
            page.get_by_role("searchbox").fill(typed)
            expect(page.locator(".tile b")).to_have_text([name])
        page.locator(".tile").click()
        page.get_by_label("Name", exact=True).fill("bald eagle")
        page.keyboard.press("Enter")
        expect(page.locator(".tile b")).to_have_text(["bald eagle"])
