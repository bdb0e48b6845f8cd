import shutil

import numpy as np
import pytest
from drawn import NAMES, labels, patch, plates, save
from PIL import Image

from seenbefore import Gallery, SeenBeforeError
from seenbefore.inputs.items import Item

QUERIES = [plates(design, 1)[0] for design in range(9)]


def behaviour(gallery):
    info = gallery.info()
    answers = [(p.label, p.score, p.group) for p in gallery.classify(QUERIES)]
    return info.classes, info.groups, info.threshold, info.choice, gallery.examples(), answers


def test_each_change_can_be_taken_back_exactly(gallery, tmp_path):
    for design in range(7, 14):  # enough to set off a new tuning
        save(plates(design, 5, seed=0), tmp_path / "more" / NAMES[design])
    changes = [
        lambda: gallery.add(plates(6, 3), "new", group="east"),
        lambda: gallery.rename(NAMES[0], "renamed"),
        lambda: gallery.merge([NAMES[1], NAMES[2]], "joined"),
        lambda: gallery.merge("joined", "renamed"),
        lambda: gallery.add(label=NAMES[3], group="west"),
        lambda: gallery.add(tmp_path / "more"),
    ]
    states = []
    for change in changes:
        states.append(behaviour(gallery))
        change()
        assert behaviour(gallery) != states[-1]
    for state in reversed(states):
        gallery.undo()
        assert behaviour(gallery) == state
    assert "add 30 images" in gallery.undo()
    assert gallery.info().classes == {}
    with pytest.raises(SeenBeforeError, match="no classes"):
        gallery.classify(QUERIES)


def test_an_add_that_moves_is_one_change(quick):
    before, images = quick.examples(), [patch(0), patch(1), patch(2), patch(0), patch(3), patch(20)]
    report = quick.add(images, "b", move=True)
    assert (report.added, report.duplicates, report.moved) == ({"b": 1}, 2, before[:3])
    assert quick.info().classes == {"b": 7, "c": 3}
    assert [each and each.label for each in quick.stored_as([patch(0), patch(21)])] == ["b", None]
    assert quick.changes()[0].description == quick.undo() == "move 4 images to 'b'"
    assert quick.examples() == before
    assert quick.remove(example=[before[0].id, before[3].id]) == 2
    assert quick.changes() == []


def test_the_same_image_is_stored_once(gallery, examples):
    path, before = examples / NAMES[0] / "0.jpg", gallery.info()
    assert gallery.add([path, path.read_bytes(), Image.open(path)], NAMES[0]).duplicates == 3
    (conflict,) = gallery.add(path, "other").conflicts
    assert conflict.image == str(path)
    assert NAMES[0] in conflict.cause
    assert gallery.info() == before


def test_a_large_photo_or_an_export_is_no_new_image(gallery, tmp_path):
    (path,) = save([plates(7, 1)[0].resize((2400, 1200))], tmp_path)
    with path.open("rb") as file:
        assert gallery.add([path, file, np.asarray(Image.open(path))], "new").duplicates == 2
    gallery.export(tmp_path / "out")
    assert gallery.add(tmp_path / "out").duplicates == 31


def test_only_what_was_confirmed_is_removed(gallery):
    listed = gallery.examples(NAMES[0])
    gallery.merge(NAMES[1], NAMES[0])
    with pytest.raises(SeenBeforeError, match="has changed"):
        gallery.remove(NAMES[0], confirmed=listed)
    assert gallery.info().classes[NAMES[0]] == 10


def test_class_folders_are_not_taken_for_folders_of_classes(gallery, tmp_path):
    for design, camera in ((7, "a"), (7, "b"), (8, "a")):
        save(plates(design, 1, seed=ord(camera)), tmp_path / "in" / NAMES[design] / camera)
    with pytest.raises(SeenBeforeError, match="folder above"):
        gallery.add((tmp_path / "in").iterdir())
    (tmp_path / "in" / "bare").mkdir()
    assert gallery.add(tmp_path / "in").notes == ["Found no images in 'bare'."]


def test_a_group_is_cleared_and_a_mistyped_class_refused(gallery):
    gallery.add(label=NAMES[0], group="")
    assert gallery.info().groups == {NAMES[1]: "south"}
    with pytest.raises(SeenBeforeError, match="no class"):
        gallery.add(label="typo", group="east")


def test_paths_may_start_at_home(gallery, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    gallery.backup("~/copy")
    Gallery("~/copy").export("~/out")
    assert len(list(gallery.classify("~/out", sort_into="~/sorted"))) == 30
    assert len(list((tmp_path / "sorted").glob("*/*/*"))) == 30


def test_what_is_removed_is_gone_from_the_file_and_the_answers(gallery, tmp_path):
    reader = Gallery(gallery.path)
    gallery.add(plates(7, 3, seed=0), "first-secret", group="group-secret")
    gallery.rename("first-secret", "second-secret")
    assert labels(reader, QUERIES[7]) == ["second-secret"]
    gallery.export(tmp_path / "out")
    pieces = [p.read_bytes() for p in (tmp_path / "out" / "second-secret").iterdir()]
    pieces = [piece[start : start + 32] for piece in pieces for start in (1000, 6000)]
    assert any(piece in gallery.path.read_bytes() for piece in pieces)

    assert gallery.remove("second-secret") == 3
    assert not any(piece in gallery.path.read_bytes() for piece in [*pieces, b"secret"])
    assert labels(reader, QUERIES[7]) == [None]
    with pytest.raises(SeenBeforeError, match="nothing to undo"):
        gallery.undo()


def test_one_example_is_removed_by_id_or_name(gallery):
    with pytest.raises(SeenBeforeError, match=r"6 examples are called 0\.jpg"):
        gallery.remove(example="0.jpg")
    gallery.remove(NAMES[0], example="0.jpg")
    gallery.remove(example=f"{NAMES[0]}/1.jpg")
    gallery.remove(example=gallery.examples(NAMES[0])[0].id)
    assert [each.name for each in gallery.examples(NAMES[0])] == ["3.jpg", "4.jpg"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g: g.rename(NAMES[0], NAMES[1]), "use merge"),
        (lambda g: g.rename(NAMES[0].upper(), "x"), f"did you mean '{NAMES[0]}'"),
        (lambda g: g.rename(NAMES[0], " "), "empty"),
        (lambda g: g.rename(NAMES[0], "a\x1b[2J"), "control"),
        (lambda g: g.merge([NAMES[0]], "new"), "two classes"),
        (lambda g: g.merge([NAMES[0], "nope"], "new"), "no class 'nope'"),
        (lambda g: g.remove(), "say what"),
        (lambda g: g.add(QUERIES), "--label"),
        (lambda g: g.add(b"junk", "new"), "not an image"),
        (lambda g: g.add("missing-folder"), "no such file"),
    ],
)
def test_a_refused_change_leaves_the_file_as_it_was(gallery, change, message):
    before = gallery.path.read_bytes()
    with pytest.raises(SeenBeforeError, match=message):
        change(gallery)
    assert gallery.path.read_bytes() == before


def test_a_data_set_is_not_taken_for_two_classes(gallery, examples, tmp_path):
    for part in ("train", "test"):
        shutil.copytree(examples, tmp_path / "set" / part)
    with pytest.raises(SeenBeforeError, match="parts of a data set"):
        gallery.add(tmp_path / "set")


def test_stored_copies_have_no_camera_metadata(gallery, tmp_path):
    exif = Image.Exif()
    exif[271] = "secret-camera"
    plates(7, 1)[0].resize((2000, 1000)).save(tmp_path / "a.jpg", exif=exif, comment="secret")
    gallery.add(tmp_path / "a.jpg", "new")
    assert b"secret" not in gallery.path.read_bytes()
    assert str(tmp_path).encode() not in gallery.path.read_bytes()
    gallery.export(tmp_path / "out")
    assert Image.open(tmp_path / "out" / "new" / "a.jpg").size == (448, 224)


def test_a_removal_that_fails_leaves_the_inbox_too(quick):
    def interrupt(stage, *_):
        if stage == "Setting the threshold":
            raise KeyboardInterrupt

    waiting = quick.inbox().put(Item(patch(0)))
    with pytest.raises(KeyboardInterrupt):
        Gallery(quick.path, interrupt).remove("a")
    assert quick.inbox().ids() == [waiting]
    quick.remove("a")
    assert quick.inbox().ids() == []
