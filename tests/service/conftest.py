import shutil

import pytest
from browsers import visited
from served import served

from seenbefore import Gallery


@pytest.fixture(scope="session")
def shared_server(swatches_original):
    path = shutil.copy(swatches_original, swatches_original.with_name("served.gallery"))
    with served(path) as running:
        yield running


@pytest.fixture
def small(swatches_original, shared_server):
    """As `swatch_gallery`, in the place of what `shared_server` served before."""
    copy = shutil.copy(swatches_original, swatches_original.with_name("copy"))
    gallery = Gallery(copy.replace(copy.with_name("served.gallery")))
    gallery.inbox().path.unlink(missing_ok=True)
    return gallery


@pytest.fixture
def page(browser, shared_server, small):
    with visited(browser, shared_server) as opened:
        opened.get_by_text("Drop or paste images here").wait_for()
        yield opened
