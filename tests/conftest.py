import shutil
import subprocess
import sys

import pytest
from browsers import program
from drawn import KNOWN, NAMES, patch, plates, save, scene, swatches
from playwright.sync_api import sync_playwright
from tiny_onnx import pooling_model

from seenbefore import Gallery


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for design in KNOWN:
        save(plates(design, 5, seed=0), folder / NAMES[design])
    (folder / "groups.csv").write_text(f"class,group\n{NAMES[0]},north\n{NAMES[1]},south\n")
    return folder


@pytest.fixture(scope="session")
def original(tmp_path_factory, examples):
    path = tmp_path_factory.mktemp("original") / "plates.gallery"
    Gallery(path).add(examples)
    return path


@pytest.fixture
def gallery(original, tmp_path):
    """Six classes of five examples; a test may change it."""
    return Gallery(shutil.copy(original, tmp_path))


@pytest.fixture(scope="session")
def taught_original(tmp_path_factory, original):
    folder = tmp_path_factory.mktemp("taught")
    images, boxes = zip(*(scene(n, (n + 1) % 6, seed=0) for n in range(5)), strict=True)
    rows = [
        ",".join([path.name, *map(str, box)])
        for path, own in zip(save(images, folder), boxes, strict=True)
        for box in own
    ]
    (folder / "boxes.csv").write_text("\n".join(["path,left,top,right,bottom", *rows]))
    gallery = Gallery(shutil.copy(original, folder))
    gallery.tune(finder=folder / "boxes.csv")
    return gallery.path


@pytest.fixture
def taught(taught_original, tmp_path):
    """As `gallery`, and it has learnt to find plates."""
    return Gallery(shutil.copy(taught_original, tmp_path))


@pytest.fixture(scope="session")
def quick_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    gallery = Gallery(folder / "quick.gallery")
    gallery.add(
        map(patch, range(3)), "a", encoder=pooling_model(folder / "tiny.onnx", size=(16, 16))
    )
    gallery.add(map(patch, range(3, 6)), "b")
    gallery.add(map(patch, range(6, 9)), "c")
    return folder


@pytest.fixture
def quick(quick_original, tmp_path):
    """With a tiny encoder, so that a change takes a moment."""
    shutil.copytree(quick_original, tmp_path, dirs_exist_ok=True)
    return Gallery(tmp_path / "quick.gallery")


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


@pytest.fixture
def swatch_gallery(swatches_original, tmp_path):
    """Five classes that a tiny encoder can tell apart."""
    return Gallery(shutil.copy(swatches_original, tmp_path))


@pytest.fixture
def cli(tmp_path):
    def run(*arguments, expect=0, answer="", **options):
        command = [sys.executable, "-m", "seenbefore", *map(str, arguments)]
        done = subprocess.run(
            command, input=answer, capture_output=True, encoding="utf-8", cwd=tmp_path,
            timeout=300, **options,
        )  # fmt: skip
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == expect, done.stderr
        return done

    return run
