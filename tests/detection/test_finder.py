"""Finding subjects with the real encoder, on drawn scenes."""

import csv
import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from drawn import NAMES, patch, save, scene
from PIL import Image

from seenbefore import Gallery, SeenBeforeError
from seenbefore.arrays import sigmoid
from seenbefore.detection import learning
from seenbefore.detection.geometry import iou
from seenbefore.detection.head import coverage, with_runs
from seenbefore.detection.windows import Survey, Window
from seenbefore.encoders.spec import Shape


def overlaps(answers, image, boxes):
    found = np.array(sorted(answer.box for answer in answers)) * (image.size * 2)
    return [iou(np.array(true), own[None])[0] for true, own in zip(boxes, found, strict=True)]


def test_it_finds_and_names_each_subject_and_calls_a_stranger_unknown(taught):
    for seed, designs in enumerate([(0, 20, 3), (21, 4), (5,)], start=1):
        image, boxes = scene(*designs, seed=seed)
        answers = sorted(taught.classify(image, find=True), key=lambda answer: answer.box)
        assert min(overlaps(answers, image, boxes)) > 0.7
        for design, answer in zip(designs, answers, strict=True):
            assert answer.nearest == NAMES[design] if design < 6 else answer.label is None


def test_subjects_are_found_at_half_their_size_and_in_a_scene_of_another_shape(taught):
    image, boxes = scene(1, 2)
    tall = Image.new("RGB", (1280, 1500), "grey")
    tall.paste(image)
    assert min(overlaps(taught.classify(tall, find=True), tall, boxes)) > 0.6


def test_an_answer_is_that_of_its_box_whatever_else_is_asked(taught, tmp_path):
    first, empty, last = save([scene(0, 1)[0], scene()[0], scene(2)[0]], tmp_path / "in")
    answers = list(taught.classify([first, b"no image", empty, last], find=True))
    assert [answer.index for answer in answers] == [0, 0, 1, 2, 3]
    assert [answer.kind for answer in answers[2:4]] == ["unreadable", "empty"]
    assert list(taught.classify(last, find=True)) == answers[-1:]
    explained = taught.explain(last, find=True).prediction
    assert (explained.box, explained.score) == (answers[-1].box, answers[-1].score)
    assert next(taught.classify(last, boxes=[[explained.box]])).score == explained.score
    assert next(taught.classify(last, find=True, min_confidence=1)).kind == "empty"


def test_the_command_gives_rows_crops_and_drawn_copies(taught, cli, tmp_path):
    save([scene(0, 20)[0], scene()[0]], tmp_path / "in/cam1")
    asked = "classify", taught.path, "in", "--find"
    folders = "--sort-into", "in/sorted", "--crops", "--draw-into", "in/drawn"
    done = cli(*asked, *folders, "--format", "jsonl")
    *found, empty = map(json.loads, done.stdout.splitlines())
    assert (empty["box"], empty["label"], empty["nearest"]) == (None, None, None)
    assert "3 answers" in done.stderr and "1 empty" in done.stderr
    for row in found:
        (crop,) = (tmp_path / "in/sorted" / (row["label"] or "unknown") / "cam1").glob(
            f"0-{100 * row['box'][0]:02.0f}x*"
        )
        assert Image.open(crop).width == pytest.approx(
            1280 * (row["box"][2] - row["box"][0]), abs=1
        )
    before, after = (
        np.asarray(Image.open(tmp_path / "in" / name), int)
        for name in ("cam1/0.jpg", "drawn/cam1/0.named.jpg")
    )
    left, top, _, bottom = np.rint(np.multiply(found[0]["box"], (1280, 720) * 2)).astype(int)
    change = np.abs(after - before).mean(axis=2)
    assert change[top:bottom, left + 1].mean() > 20 > change[top + 9 : bottom - 9, left + 9].mean()

    again = cli(*asked, *folders, "--format", "csv")  # what it wrote is no input
    rows = list(csv.DictReader(io.StringIO(again.stdout)))
    assert [row["right"] for row in rows] == [*(str(row["box"][2]) for row in found), ""]


def test_other_commands_take_what_is_found(taught, cli, tmp_path):
    for design in (0, 1):
        save([scene(design, design)[0], scene()[0]], tmp_path / "test" / NAMES[design])
    report = json.loads(cli("evaluate", taught.path, "test", "--find", "--format", "json").stdout)
    assert "Skipped 2 images without a box" in json.dumps(report)
    assert sum(bool(row.box) for row in taught.discover(tmp_path / "test", find=True).rows) == 4
    added = taught.add(scene(9, 9)[0], "new", find=True)
    assert (added.added, added.scenes) == ({"new": 2}, 0)  # its own boxes teach it nothing


def test_a_scene_goes_with_an_example_that_was_cut_from_it_in_another_way(quick, cli, lessons):
    paths = save([Image.fromarray(noise(n)) for n in range(3)], quick.path.parent / "in")
    quick.add(paths[0], "x")
    quick.tune(finder=paths, boxes=[[LEFT]] * 3)
    quick.add(paths[1], "x", detector=lambda _: [(1, 1, 31, 33)])
    done = cli("remove", quick.path, "--label", "x", answer="y")
    assert "scenes that it keeps of them go too" in done.stderr and "and 2 scenes" in done.stderr
    assert quick.scenes() == 1


def test_an_untaught_gallery_says_how_to_teach_it(quick, cli, tmp_path):
    save([Image.new("RGB", (99, 99), (n, 0, 0)) for n in range(10)], tmp_path / "in")
    assert "tune --finder BOXES" in cli("classify", quick.path, "in", "--find", expect=1).stderr
    assert "try --find" in cli("classify", quick.path, "in").stderr
    with pytest.raises(SeenBeforeError, match="no scene with a box"):
        quick.tune(finder=[patch(0)], boxes=[[]])
    with pytest.raises(TypeError, match="fnid"):
        quick.classify([], fnid=True)


@pytest.fixture
def lessons(monkeypatch, taught_original):
    """What each finder was to be learnt from. Learning itself is tested above."""
    ready, calls = Gallery(taught_original)._finders.finder(), []

    def learn(scenes, total, progress):
        calls.append([len(each.boxes) for each in scenes])
        return replace(ready, scenes=total)

    monkeypatch.setattr(learning, "learn", learn)
    return calls


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (64, 96, 3), np.uint8)


LEFT, RIGHT = (0, 0, 32, 32), (40, 20, 80, 60)


def test_it_is_learnt_when_wanted_and_again_only_after_a_real_change(quick, lessons):
    def find():
        Gallery(quick.path).classify([], find=True)

    assert quick.add(map(noise, range(10)), "x", boxes=[[LEFT]] * 10).scenes == 10
    assert not lessons
    find()
    quick.add(noise(10), "x", boxes=[[LEFT]])
    find()
    assert lessons == [[1] * 10]
    quick.add(noise(0), "y", boxes=[[RIGHT]])
    find()
    assert lessons[1] == [2] + [1] * 10
    quick.tune(finder=[noise(0), noise(99)], boxes=[[RIGHT], []])
    assert lessons[2] == [1] * 11 + [0]
    for expected in (lessons[1], [1] * 11):
        quick.undo()
        state = quick.state()
        find()
        assert (lessons[-1], quick.state()) == (expected, state)


def test_a_scene_is_erased_with_any_of_its_examples_and_by_undo(quick, lessons):
    def holds(seed):
        file = io.BytesIO()
        Image.fromarray(noise(seed)).save(file, "JPEG", quality=90)
        pieces = (file.getvalue()[start : start + 32] for start in range(1000, 4000, 500))
        return any(piece in quick.path.read_bytes() for piece in pieces)

    quick.tune(finder=[noise(0), noise(1)], boxes=[[LEFT], [LEFT]])
    quick.add([noise(0), noise(2)], boxes=[[(*LEFT, "x")], [(*LEFT, "y"), (*RIGHT, "x")]])
    quick.add(noise(3), "z", boxes=[[LEFT]])
    assert all(map(holds, range(4)))
    quick.undo()
    quick.remove("x")
    assert [holds(seed) for seed in range(4)] == [False, True, False, False]
    assert b"wide_axes" not in quick.path.read_bytes()
    assert quick.remove(finder=True) == 1
    assert not holds(1) and quick.info().classes["y"] == 1


def test_scenes_with_people_or_of_no_class_are_not_kept(quick, tmp_path):
    paths = save([Image.fromarray(noise(n)) for n in range(3)], tmp_path / "in", ".png")
    rows = ["in/0.png,0,0,30,30,animal", "in/0.png,40,0,70,30,person", "in/1.png,0,0,30,30,animal"]
    (tmp_path / "b.csv").write_text("\n".join(["path,left,top,right,bottom,label", *rows]))
    added = quick.add(paths, "fox", boxes=tmp_path / "b.csv")
    assert (added.added, added.scenes) == ({"fox": 2}, 1)
    assert quick.add(noise(5), unknown=True, boxes=[[LEFT]]).scenes == 0


def test_the_scenes_kept_are_few_and_from_all_over_a_long_input(quick, lessons):
    boxes = [[LEFT]] * 300 + [[LEFT, RIGHT]] * 300
    assert quick.tune(finder=map(noise, range(600)), boxes=boxes).scenes == 60
    assert lessons[0].count(2) == pytest.approx(30, abs=2)
    assert quick.add(map(noise, range(600, 609)), "x", boxes=boxes[:9]).scenes == 2


def test_a_missing_gallery_can_be_taught_first(cli, taught_original, tmp_path, lessons):
    assert Gallery(tmp_path / "new").tune(finder=taught_original.with_name("boxes.csv")).scenes == 5
    shutil.copy(taught_original, tmp_path / "old")
    assert "the finder and its 5 scenes" in cli("remove", "old", "--finder", "--yes").stderr
    assert "goes alone" in cli("tune", "old", "--finder", "b.csv", "--fast", expect=2).stderr


def test_tiny_subjects_get_tiles_that_cover_the_scene_with_overlap():
    assert Survey.for_subjects(np.array([0.05])) == (256, 1)
    survey = Survey.for_subjects(np.array([1 / 70**2]))
    _, *tiles = survey.windows(Image.new("RGB", (1600, 900)))
    edges = np.array([tile.edges for tile in tiles])
    for corner in np.random.default_rng(0).uniform(0, (1600 - 25, 900 - 25), (200, 2)):
        assert ((edges[:, :2] <= corner) & (corner + 25 <= edges[:, 2:])).all(axis=1).any()


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_box_lies_on_the_patches_that_show_it(mirrored):
    image, box = Image.new("RGB", (200, 100)), np.array([[130.0, 20, 170, 60]])
    image.paste("white", (130, 20, 170, 60))
    window = Window(np.array([100.0, 10, 200, 90]), Shape(8, 5), mirrored)
    shown = window.pixels(image, Shape(80, 50))[..., 0].reshape(8, 10, 5, 10).mean(axis=(1, 3))
    cover = coverage(8, 5, window.to_grid(box)).reshape(8, 5)
    assert cover == pytest.approx(shown / 255, abs=0.03)


def test_runs_against_a_loop():
    logits = np.random.default_rng(0).normal(size=(4, 7, 1))
    mask, found = sigmoid(2 * logits[..., 0]), with_runs(logits, np.array([1.0, 0]))
    for (y, x), _ in np.ndenumerate(mask):
        above, right, below, left = (
            mask[:y, x][::-1], mask[y, x + 1 :], mask[y + 1 :, x], mask[y, :x][::-1],
        )  # fmt: skip
        expected = [np.cumprod(line).sum() for line in (above, right, below, left)]
        assert np.exp(found[y, x, 1:9:2] / 10) - 1.5 == pytest.approx(expected)
