"""A user's own detector: a YOLO export, a function, or boxes in memory."""

import json
import threading

import numpy as np
import onnx
import pytest
from drawn import patch, save
from onnx import helper, numpy_helper
from PIL import Image

from seenbefore import SeenBeforeError

SIDE, CELLS = 64, 8**2 + 4**2 + 2**2
KINDS = "{0: 'animal', 1: 'person', 2: 'vehicle'}"
# In the input's pixels: edges, confidence, class. A scene of 2:1 lies from 16 to 48 down.
CANDIDATES = [
    (8, 20, 24, 36, 0.9, 0),
    (9, 20, 25, 36, 0.8, 0),  # the same animal
    (32, 8, 60, 40, 0.6, 1),  # it reaches into the padding
    (40, 40, 50, 47, 0.1, 0),
]
ANIMAL, PERSON = (0.125, 0.125, 0.375, 0.625), (0.5, 0, 0.9375, 0.75)


def yolo(path, version, names=KINDS, size=(SIDE, SIDE)):
    """Its confidences are multiplied by the red in the middle of its input."""
    rows = np.array(CANDIDATES, np.float32)
    spans = np.hstack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]])
    classes = np.eye(3)[rows[:, 5].astype(int)]
    table, length, scaled = {
        5: (np.hstack([spans, rows[:, 4:5], classes]), 3 * CELLS, [4]),
        8: (np.hstack([spans, rows[:, 4:5] * classes]), CELLS, [4, 5, 6]),
        10: (rows, 300, [4]),
        0: (spans, 9, [0]),
        "detr": (rows / SIDE, 300, [4]),
    }[version]
    table = np.pad(table, ((0, length - len(table)), (0, 0)))
    varying = table * np.isin(range(table.shape[1]), scaled)
    turn = np.transpose if version == 8 else np.asarray
    constants = {
        "fixed": turn(table - varying)[None].astype("f4"),
        "varying": turn(varying)[None].astype("f4"),
        "flat": np.array([-1]),
        "middle": np.array([SIDE * SIDE // 2 + SIDE // 2]),
    }
    nodes = [
        helper.make_node("Reshape", ["images", "flat"], ["values"]),
        helper.make_node("Gather", ["values", "middle"], ["red"]),
        helper.make_node("Mul", ["varying", "red"], ["chances"]),
        helper.make_node("Add", ["fixed", "chances"], ["output0"]),
    ]
    graph = helper.make_graph(
        nodes,
        "yolo",
        [helper.make_tensor_value_info("images", 1, [1, 3, *size])],
        [helper.make_tensor_value_info("output0", 1, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {"names": names, "imgsz": str([SIDE, SIDE])})
    onnx.save(model, path)
    return path


def card(red=255):
    pixels = np.random.default_rng(0).integers(0, 256, (200, 400, 3), np.uint8)
    pixels[..., 0] = red
    return Image.fromarray(pixels)


@pytest.mark.parametrize("version", [5, 8, 10])
def test_each_layout_gives_the_same_boxes(quick, tmp_path, version):
    model = yolo(tmp_path / "d.onnx", version, size=("h", "w") if version == 8 else (SIDE, SIDE))
    answers = list(quick.classify([card(), card(102), card(0)], detector=model))
    assert [a.box for a in answers] == [ANIMAL, PERSON, ANIMAL, PERSON, None]
    assert [a.detection.kind for a in answers[:2]] == ["animal", "person"]
    assert [a.detection.confidence for a in answers[:4]] == pytest.approx([0.9, 0.6, 0.36, 0.24])
    assert len(list(quick.classify(card(), detector=model, min_confidence=0.05))) == 3


def test_people_are_no_examples_unless_the_detector_is_of_another_sort(quick, tmp_path):
    assert quick.add(card(), "x", detector=yolo(tmp_path / "md.onnx", 5)).added == {"x": 1}
    other = yolo(tmp_path / "coco.onnx", 8, "{0: 'cat', 1: 'person', 2: 'car'}")
    assert quick.add(card(250), "y", detector=other).added == {"y": 2}
    save([card(200)], tmp_path / "in/fox")
    save([card(100)], tmp_path / "in/deer")
    rows = [(*ANIMAL, "animal"), (*PERSON, "Person")]
    added = quick.add(tmp_path / "in", detector=lambda _: rows)
    assert (added.added, added.scenes) == ({"deer": 1, "fox": 1}, 0)
    assert quick.add(tmp_path / "in", boxes=[rows, rows]).duplicates == 2


def test_the_command_writes_a_detectors_finds_as_megadetector_does(quick, cli, tmp_path):
    save([card(), card(0)], tmp_path / "in", ".png")
    asked = "classify", quick.path, "in", "--detector"
    cli(*asked, yolo(tmp_path / "md.onnx", 5), "--format", "megadetector", "-o", "out.json")
    images = json.loads((tmp_path / "out.json").read_text())["images"]
    assert [[each["category"] for each in i["detections"]] for i in images] == [["1", "2"], []]
    for name, cause in (
        (yolo(tmp_path / "odd.onnx", 0), "of shape (1, 9, 4)"),
        (yolo(tmp_path / "detr.onnx", "detr"), "fractions"),
        ("in/0.png", "no YOLO detector"),
        ("missing.onnx", "No such file"),
    ):
        refusal = cli(*asked, name, expect=1).stderr
        assert cause in refusal and str(name) in refusal


def test_boxes_in_memory_and_a_function_agree_with_cropping_by_hand(quick, tmp_path):
    (path,), image, threads = save([card()], tmp_path, ".png"), card(), set()

    def detect(scene):
        threads.add(threading.get_ident())
        assert scene.size == image.size
        return np.array([[50, 25, 150, 125, 0.9, 7], [0, 0, 9, 9, 0.1, 7]])

    expected = quick.classify_one(image.crop((50, 25, 150, 125))).score
    for images, options in (
        (image, {"boxes": [[(50, 25, 150, 125)]]}),
        (np.asarray(image), {"boxes": np.array([[ANIMAL]])}),
        (path.read_bytes(), {"boxes": [[(50, 25, 150, 125)]]}),
        (path, {"boxes": {str(path): [ANIMAL]}}),
        ([path, image, image], {"detector": detect}),
    ):
        assert {(a.box, a.score) for a in quick.classify(images, **options)} == {(ANIMAL, expected)}
    assert threads == {threading.get_ident()}
    assert "no entry" in next(quick.classify(path, boxes={path.name: [ANIMAL]})).error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"boxes": [(0, 0, 5, 5)]}, "each image has a list"),
        ({"boxes": [[(5, 5, 0, 0)]]}, "left, top, right"),
        ({"boxes": [[], []]}, "one list for each image"),
        ({"boxes": []}, "one list for each image"),
        ({"boxes": {"a.jpg": []}}, "in memory"),
        ({"boxes": [[]], "find": True}, "not both"),
        ({"detector": lambda scene: None}, "expected a list of boxes"),
        ({"min_confidence": 0.5}, "goes with"),
    ],
)
def test_mistakes_are_named(quick, options, cause):
    with pytest.raises(SeenBeforeError, match=cause):
        list(quick.classify(patch(0), **options))
