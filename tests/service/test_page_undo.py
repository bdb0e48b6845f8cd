"""On the review page, each slip can be taken back, and nothing happens that was not seen."""

import pytest
from browsers import button, choose, drop, go, said, undo
from drawn import save, swatches
from playwright.sync_api import expect
from served import files


@pytest.fixture
def waiting(shared_server, page):
    """The inbox, with two new classes and a stray."""
    pile = [*swatches(10, 6), *swatches(11, 5), *swatches(12, 1)]
    shared_server.client.post("/inbox", files=files(pile))
    go(page, "Inbox")
    expect(page.locator("article h2")).to_have_text([*["A new class?"] * 2, "On their own"])
    return page.locator("article")


def open_class(page, name):
    go(page, "Classes")
    page.locator(".tile", has_text=name).click()
    expect(page.locator("dialog .pick").first).to_be_visible()


def test_assigning_and_dismissing_are_undone_in_order_after_a_reload(page, waiting, small):
    page.keyboard.type("salmon\n")
    said(page, "Added 6 images to salmon")
    page.keyboard.press("Alt+Delete")
    said(page, "Dismissed 5 images")
    page.reload()
    expect(page.locator("#waiting")).to_have_text("1")
    page.keyboard.press("Control+z")
    said(page, "Took back: dismiss 5 images")
    undo(page, "add 6 images to 'salmon'")
    expect(page.locator(".pick:visible")).to_have_count(12)
    assert "salmon" not in small.info().classes


def test_an_action_leaves_the_other_groups_as_they_were(page, waiting, small):
    waiting.nth(1).get_by_role("checkbox").last.uncheck()
    waiting.nth(1).get_by_role("combobox").fill("trout")
    page.keyboard.press("Alt+Delete")  # in a text field
    waiting.first.get_by_role("combobox").fill("salmon")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    said(page, "Added 6 images to salmon")
    expect(waiting.nth(1)).to_be_focused()
    expect(waiting.nth(1)).to_be_in_viewport()
    page.keyboard.press("Enter")
    go(page, "Try")
    go(page, "Inbox")
    expect(waiting.first.get_by_role("combobox")).to_have_value("trout")
    expect(waiting.first).to_contain_text("4 of 5 images ticked")
    assert "trout" not in small.info().classes and len(small.inbox().ids()) == 6


def test_dismissed_images_can_be_erased(page, waiting, small):
    button(waiting.first, "Dismiss").click()
    button(page, "Erase 6 dismissed images").click()
    button(page, "Erase").click()
    said(page, "Erased 6")
    assert small.inbox().dismissals.images() == []


def test_no_class_is_explained_warned_of_and_listed(page, shared_server, small):
    shared_server.client.post("/inbox", files=files(swatches(3, 4)))
    go(page, "Inbox")
    button(page, "Of no class").first.click()
    expect(page.get_by_role("alert")).to_contain_text("like peacock")
    button(page, "Of no class").click()
    said(page, "of no class")
    go(page, "Classes")
    button(page, "Of no class: ").click()
    button(page, "Tick all or none").click()
    page.get_by_label("Move to another class").fill("peacock")
    page.keyboard.press("Enter")
    said(page, "to 'peacock'")
    assert small.info().strangers == 0 and small.info().classes["peacock"] > 5


def test_examples_are_enlarged_and_moved_and_undo_is_in_reach(page, small, tmp_path):
    small.add(save(swatches(4, 1), tmp_path), "mallard")
    open_class(page, "mallard")
    button(page, "Enlarge 0.jpg").click()
    page.wait_for_function("() => document.querySelector('.enlarged img').naturalWidth > 400")
    page.keyboard.press("Escape")
    page.get_by_role("checkbox", name="0.jpg").check()
    page.get_by_label("Move to another class").fill("wren")
    page.keyboard.press("Enter")
    expect(page.locator("dialog .pick")).to_have_count(5)
    assert small.info().classes["wren"] == 6
    undo(page, "move 1 example to 'wren'")
    expect(page.locator("dialog .pick")).to_have_count(6)
    button(page, "Undo: add 1 image to 'mallard'").click()  # which another program did
    expect(page.get_by_text("It was not made in this tab")).to_be_visible()
    button(page, "Cancel").click()
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    assert small.info().classes["mallard"] == 6


@pytest.mark.parametrize("side", [160, 1800])
def test_a_correction_moves_and_is_undone(page, small, tmp_path, side):
    image = swatches(20, 1)[0].resize((side, side))
    choose(page, [image], tmp_path)
    expect(page.get_by_text("Kept in the inbox")).to_be_visible()
    page.get_by_label("Another class").fill("wren")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Added to wren.")).to_be_visible()
    undo(page, "add 1 image to 'wren'")
    expect(page.get_by_text("Kept in the inbox")).to_be_visible()
    expect(page.get_by_text("Added to")).to_have_count(0)

    button(page, "Look again").click()
    expect(button(page, "Look again")).to_have_count(0)
    page.get_by_label("Another class").fill("wren")
    page.keyboard.press("Enter")
    expect(page.locator("#waiting")).to_be_hidden()
    expect(page.get_by_text("Added to wren.")).to_be_visible()
    button(page, "Clear").click()
    choose(page, [image], tmp_path)
    expect(page.get_by_text("This is an example of wren already")).to_be_visible()
    page.get_by_label("Another class").fill("mallard")
    page.keyboard.press("Enter")
    said(page, "Moved 1 example from wren to mallard")
    assert [small.info().classes[name] for name in ("wren", "mallard")] == [5, 6]
    undo(page, "move 1 image to 'mallard'")
    expect(page.get_by_text("This is an example of wren already")).to_be_visible()


def test_a_drop_on_a_class_takes_from_another_only_when_asked(page, small, tmp_path):
    small.add(paths := save(swatches(4, 1), tmp_path), "mallard")
    go(page, "Classes")
    drop(page, page.locator(".tile", has_text="wren"), *paths)
    said(page, "of 'mallard'", "error")
    button(page, "Move those to wren").click()
    said(page, "Moved 1 example from mallard to wren")


def test_a_removal_erases_only_what_was_shown(page, small):
    small.add(swatches(30, 1), "lone")
    open_class(page, "lone")
    page.get_by_role("checkbox").check()
    button(page, "Erase ticked").click()
    question = page.locator("dialog").last
    expect(question).to_contain_text("the class lone, so it goes too")
    expect(question).to_contain_text("nor can the 2 changes before it")
    expect(question.locator("img")).to_have_count(1)
    button(page, "Cancel").click()

    button(page, "Remove class").click()
    expect(question).to_contain_text("Erase lone and its 1 example?")
    small.merge("mallard", "lone")
    button(page, "Erase").click()
    expect(question).to_contain_text("Erase lone and its 6 examples?")
    assert small.info().classes["lone"] == 6


@pytest.mark.parametrize("stale", ["tile", "card", "group", "finding"])
def test_nothing_stale_brings_a_renamed_class_back(page, shared_server, small, tmp_path, stale):
    images = swatches(4, 3)
    if stale == "tile":
        go(page, "Classes")
        target = page.locator(".tile", has_text="wren")
    elif stale == "card":
        choose(page, images[:1], tmp_path)
        target = button(page, " wren")
    elif stale == "group":
        shared_server.client.post("/inbox", files=files(images))
        go(page, "Inbox")
        target = button(page.locator("article", has_text="More of wren?"), "Add")
    else:
        small.add(images[0], "mallard")
        go(page, "Quality")
        target = button(page, "Move to wren")
    target.wait_for()
    small.rename("wren", "winter wren")
    drop(page, target, *save(images, tmp_path)) if stale == "tile" else target.click()
    said(page, "'wren' has been renamed or removed", "error")
    assert "wren" not in small.info().classes


@pytest.mark.parametrize(
    ("typed", "answer", "label"),
    [
        ("Bald eagle", "Use bald-eagle", "bald-eagle"),
        ("Bald-eagle", "Keep them apart", "Bald-eagle"),
        ("Unknown", "Make the class", "Unknown"),
    ],
)
def test_a_doubtful_name_is_asked_about(page, waiting, small, typed, answer, label):
    page.keyboard.type(f"{typed}\n")
    button(page, answer).wait_for()
    assert len(small.classes()) == 5
    button(page, answer).click()
    said(page, f"Added 6 images to {label}.", "good" if label.islower() else "warning")


def test_a_false_finding_is_dismissed_for_good_or_taken_back(page, small):
    small.add(swatches(4, 1), "mallard")
    go(page, "Quality")
    button(page, "It is fine").click()
    expect(page.get_by_text("Nothing looks wrong")).to_be_visible()
    page.reload()
    expect(page.get_by_text("1 dismissed finding")).to_be_visible()
    undo(page, "dismiss a finding")
    expect(button(page, "It is fine")).to_be_visible()


def test_a_refused_rename_keeps_the_typing(page):
    open_class(page, "wren")
    page.get_by_label("Name", exact=True).fill("a\x7fb")
    page.keyboard.press("Enter")
    said(page, "control character", "error")
    expect(page.get_by_label("Name", exact=True)).to_have_value("a\x7fb")


def test_views_follow_the_gallery_to_empty_and_back(page, small, tmp_path):
    go(page, "Inbox")
    choose(page, swatches(10, 6), tmp_path)
    expect(page.get_by_role("heading", name="A new class?")).to_be_visible()
    choose(page, swatches(10, 7), tmp_path)
    said(page, "Took in 1 image. 6 images already there.")
    go(page, "Try")
    button(page, "Undo: add 25 images").click()
    button(page, "Take it back").click()
    expect(page.locator("h1")).to_have_text("Start with your first class")


def test_a_drop_that_is_sent_in_parts_is_undone_whole(page, small, tmp_path):
    save(swatches(10, 503), tmp_path / "many")
    go(page, "Classes")
    drop(page, page.locator(".tile", has_text="wren"), tmp_path / "many")
    expect(page.get_by_text("Sending images 1 to 500 of 503")).to_be_visible()
    said(page, "Added 503 images")
    undo(page, "add 3 images to 'wren', and the 1 part sent before")
    assert small.info().classes["wren"] == 5


def test_a_field_follows_an_undo(page):
    open_class(page, "wren")
    (field := page.get_by_role("textbox", name="Group")).fill("songbird")
    page.keyboard.press("Enter")
    said(page, "Set the group")
    undo(page, "set groups")
    expect(field).to_have_value("")


def test_a_second_click_does_not_dismiss_the_next_group(page, waiting, small):
    area = button(waiting.first, "Dismiss").bounding_box()
    page.clock.install(time=0)
    page.clock.pause_at(3600)  # so that a slow machine cannot stretch the wait
    for _ in range(2):
        page.mouse.click(area["x"] + 9, area["y"] + 9)
        said(page, "Dismissed")
    assert len(small.inbox().ids()) == 6
