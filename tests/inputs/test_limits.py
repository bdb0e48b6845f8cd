"""Memory within the stated limits. benchmarks/limits.py runs the full sizes."""

import json
import tracemalloc

import pytest

from seenbefore import SeenBeforeError
from seenbefore.inputs.boxes import Boxes

ROWS = range(30_000)


def table():
    return "path,left,top,right,bottom\n" + "".join(f"c/{n}.jpg,1,2,30,{n + 9}\n" for n in ROWS)


def coco():
    boxes = [
        {"id": n, "image_id": n, "bbox": [1, 2, 29, n + 7], "area": float("nan")} for n in ROWS
    ]
    images = [{"id": float(n), "file_name": f"c/{n}.jpg"} for n in ROWS]
    videos = [{"id": 7, "file_name": "clip.mp4"}]
    return json.dumps({"annotations": boxes, "images": images, "videos": videos})


def megadetector():
    found = [{"category": "1", "conf": 0.9, "bbox": [0, 0, 0.5, 0.25]}]
    return json.dumps({"images": [{"file": f"c/{n}.jpg", "detections": found} for n in ROWS]})


@pytest.mark.parametrize(
    ("name", "text", "encoding", "edges"),
    [
        ("a.csv", table, "utf-8", (1, 2, 30, 16)),
        ("a.json", coco, "utf-8-sig", (1, 2, 30, 16)),
        ("a.json", megadetector, "utf-16", (0, 0, 0.5, 0.25)),
    ],
)
def test_a_file_of_boxes_is_not_held_in_memory(tmp_path, name, text, encoding, edges):
    import rapidjson  # noqa: F401

    (tmp_path / name).write_text(text(), encoding=encoding)
    tracemalloc.start()
    try:
        boxes = Boxes(tmp_path / name)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 70 * len(ROWS)
    assert [box.edges for box in boxes.of(tmp_path / "c" / "7.jpg")] == [edges]
    assert boxes.unmatched == len(ROWS) - 1


def test_odd_keys_and_names_in_json_cost_no_box(tmp_path):
    names = ["caf\udce9.jpg", "\U0001f4e9.jpg", "a\\udce9.jpg"] * 3000
    images = [{"id": n, "file_name": f"{n}{name}"} for n, name in enumerate(names)]
    extra = {"file": "mask.png", "file_name": "crop.png", "bbox": [0, 0, 9, 9]}
    boxes = [{"id": n, "image_id": n} | extra for n in range(len(names))]
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    assert set(Boxes(tmp_path / "a.json").images()) == {
        tmp_path / image["file_name"].replace("\\", "/") for image in images
    }


def test_a_line_without_end_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("," * 2 * 10**6)
    with pytest.raises(SeenBeforeError, match="a line of over"):
        Boxes(tmp_path / "a.csv")
