import csv
from dataclasses import replace

import numpy as np

from seenbefore.synthetic import draw_plate, invent_designs, write_plates


def test_a_set_has_the_benchmark_layout_and_is_repeatable(tmp_path):
    for name in "ab":
        write_plates(tmp_path / name, classes=5, unknown=2, train=2, test=1)
    root = tmp_path / "a"
    assert (len(list(root.glob("train/*/*"))), len(list(root.glob("test/*/*")))) == (10, 5)
    assert all((root / "test" / n).is_dir() for n in (root / "unknown.txt").read_text().split())
    boxes = list(csv.DictReader((root / "boxes.csv").read_text().splitlines()))
    assert len(boxes) == 15 * 6
    for row in boxes:
        assert (root / row["path"]).read_bytes() == (tmp_path / "b" / row["path"]).read_bytes()


def test_twins_differ_only_inside_the_emblem_box():
    first, second = invent_designs(2)
    a, b = (draw_plate(design, np.random.default_rng(0)) for design in (first, second))
    y, x = np.nonzero(np.abs(np.asarray(a.image).astype(int) - b.image).max(axis=2) > 25)
    left, top, right, bottom = a.emblem_box
    assert left - 4 <= x.min() < x.max() <= right + 4
    assert top - 4 <= y.min() < y.max() <= bottom + 4


def test_character_boxes_follow_the_camera():
    plain = {"paper": (255,) * 3, "ink": (0,) * 3, "backdrop": "plain"}
    design = replace(invent_designs(1)[0], **plain)
    for seed in range(5):
        plate = draw_plate(design, np.random.default_rng(seed))
        for box in plate.character_boxes:
            dark = np.asarray(plate.image.convert("L").crop(box)) < 130
            assert dark.any(axis=1).mean() > 0.9


def test_names_stay_distinct_in_large_sets():
    assert len({design.name for design in invent_designs(5000)}) == 5000
