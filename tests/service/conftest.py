import shutil

import pytest
from browsers import program, visited
from drawn import swatches
from playwright.sync_api import sync_playwright
from served import served
from tiny_onnx import pooling_model

from seenbefore import Gallery


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture(scope="session")
def swatches_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swatches")
    names = ["bald-eagle", "Émeu", "mallard", "peacock", "wren"]
    images = {name: swatches(kind, 5, seed=0) for kind, name in enumerate(names)}
    gallery = Gallery(folder / "original.gallery")
    gallery.add(images, encoder=pooling_model(folder / "tiny.onnx", size=(32, 32)))
    return gallery.path


@pytest.fixture(scope="session")
def shared_server(swatches_original):
    path = shutil.copy(swatches_original, swatches_original.with_name("served.gallery"))
    with served(path) as running:
        yield running


@pytest.fixture
def small(swatches_original, shared_server):
    """Five classes of swatches, with a tiny encoder, as `shared_server` serves them afresh."""
    copy = shutil.copy(swatches_original, swatches_original.with_name("copy"))
    gallery = Gallery(copy.replace(copy.with_name("served.gallery")))
    gallery.inbox().path.unlink(missing_ok=True)
    return gallery


@pytest.fixture
def page(browser, shared_server, small):
    with visited(browser, shared_server) as opened:
        opened.get_by_text("Drop or paste images here").wait_for()
        yield opened
