"""The review page, in real Chromium."""

import shutil
from contextlib import contextmanager

from drawn import save
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def program(name):
    assert shutil.which(name), f"these tests need {name} on PATH; make test installs it"
    return shutil.which(name)


@contextmanager
def visited(browser, server, width=1100):
    """Fails on a script error, a pop-up, or a request to anywhere else, in any of its tabs."""
    context, faults = browser.new_context(viewport={"width": width, "height": 800}), []
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("dialog", faults.append)
    context.on(
        "request",
        lambda r: r.url.startswith((server.address, "blob:", "data:")) or faults.append(r),
    )
    with context:
        page = context.new_page()
        page.goto(server.link)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not faults


def choose(page, images, folder):
    page.locator("input[type=file]").last.set_input_files(save(images, folder))


def drop(page, target, *paths):
    """As from a file manager, so that a folder stays one."""
    target.scroll_into_view_if_needed()
    area = target.bounding_box()
    place = {"x": area["x"] + area["width"] / 2, "y": area["y"] + area["height"] / 2}
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "data": data, **place})


def button(within, name):
    """Of those that can be reached: in the top dialog, if one is open."""
    if hasattr(within, "goto"):
        within = within.locator("dialog, body:not(:has(dialog))").last
    found = within.get_by_role("button", name=name)
    return found if name.startswith("Undo") else found.filter(has_not_text="Undo: ")


def go(page, view):
    page.get_by_role("link", name=view).first.click()
    expect(page.locator("nav [aria-current]")).to_contain_text(view)
    expect(page.locator("main > section")).to_be_visible()


def said(page, text, kind="good"):
    expect(page.locator(f".notice.{kind}")).to_contain_text(text)
    expect(page.locator(".notice.busy")).to_have_count(0)


def undo(page, what):
    button(page, f"Undo: {what}").click()
    said(page, f"Took back: {what}")
