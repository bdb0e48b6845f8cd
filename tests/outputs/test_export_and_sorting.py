import shutil

import pytest
from drawn import NAMES, save
from PIL import Image

from seenbefore import Gallery, SeenBeforeError

AWKWARD = ["unknown", "A/B", "Fox", "fox", "..", "=1+1"]


@pytest.fixture
def awkward(gallery):
    for old, new in zip(NAMES, AWKWARD, strict=False):
        gallery.rename(old, new)
    return gallery


def test_an_export_makes_the_same_gallery_again(awkward, tmp_path):
    assert awkward.export(tmp_path / "out") == 30
    assert len({path.name.lower() for path in (tmp_path / "out").iterdir() if path.is_dir()}) == 6
    again = Gallery(tmp_path / "again")
    again.add(tmp_path / "out")
    assert again.info().classes == awkward.info().classes
    assert again.info().groups == {"unknown": "north", "A/B": "south"}
    with pytest.raises(SeenBeforeError, match="not empty"):
        awkward.export(tmp_path / "out")


def test_sorting_keeps_answers_apart_and_overwrites_nothing(awkward, examples, tmp_path):
    inbox = shutil.copytree(examples, tmp_path / "inbox")
    save([Image.new("RGB", (99, 99))], inbox / "black")
    save([Image.new("RGB", (99, 99), "white")], inbox / "white")
    for _ in range(2):
        assert len(list(awkward.classify(inbox, sort_into=inbox / "sorted"))) == 32
    sizes = {f.name.lower(): len(list(f.glob("*/*.jpg"))) for f in (inbox / "sorted").iterdir()}
    assert sizes.pop("unknown") == 2
    assert list(sizes.values()) == [5] * 6
