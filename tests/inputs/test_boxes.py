"""Long runs over many files: resuming, the cache, and detectors' boxes."""

import csv
import json

import numpy as np
import pytest
from drawn import NAMES, plates, save
from PIL import Image

from seenbefore import SeenBeforeError
from seenbefore.images.decode import full_size

BOXES = [(100, 50, 420, 210), (500, 400, 820, 560)]


@pytest.fixture
def scenes(tmp_path):
    """Two plates in each scene, which is stored on its side as a camera would; and an empty one."""
    (tmp_path / "scenes/day").mkdir(parents=True)
    exif = Image.Exif()
    exif[274] = 6
    for number in range(3):
        scene = Image.new("RGB", (1000, 600), "grey")
        for design, box in enumerate(BOXES):
            scene.paste(plates(design, 1, seed=number + 1)[0], box)
        scene.rotate(90, expand=True).save(tmp_path / f"scenes/day/{number}.jpg", exif=exif)
    Image.new("RGB", (1000, 600)).save(tmp_path / "scenes/day/empty.jpg")
    files = [f"day/{number}.jpg" for number in range(3)]
    spans = [(left, top, right - left, bottom - top) for left, top, right, bottom in BOXES]
    with (tmp_path / "boxes.csv").open("w", newline="") as file:
        rows = [(f"scenes/{name}", *box, f"d{n}") for name in files for n, box in enumerate(BOXES)]
        csv.writer(file).writerows([("file", "xmin", "ymin", "xmax", "ymax", "label"), *rows])
    coco = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(files)],
        "categories": [{"id": number, "name": f"d{number}"} for number in range(2)],
        "annotations": [
            {"image_id": i, "category_id": n, "bbox": span}
            for i in range(3)
            for n, span in enumerate(spans)
        ],
    }
    detections = [
        {"category": category, "conf": conf, "bbox": [x / 1000, y / 600, w / 1000, h / 600]}
        for (x, y, w, h), category, conf in zip(
            [*spans, spans[0]], "121", (0.9, 0.8, 0.01), strict=True
        )
    ]
    found = {
        "images": [{"file": name.replace("/", "\\"), "detections": detections} for name in files]
    }
    for name, document in (("coco", coco), ("megadetector", found)):
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    return tmp_path / "scenes"


@pytest.mark.parametrize("file", ["boxes.csv", "coco.json", "megadetector.json"])
def test_each_box_gets_an_answer(gallery, cli, scenes, file):
    done = cli("classify", gallery.path, scenes, "--boxes", file, "--format", "jsonl")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["nearest"] for row in rows] == NAMES[:2] * 3
    assert rows[1]["box"] == pytest.approx([0.5, 400 / 600, 0.82, 560 / 600])
    assert "1 image had no box" in done.stderr


def test_boxes_whose_image_is_missing_are_mentioned(quick, cli, scenes):
    (scenes / "day" / "1.jpg").unlink()
    for command in ("classify", "add"):
        assert (
            "boxes for 1 other image"
            in cli(command, quick.path, scenes, "--boxes", "boxes.csv").stderr
        )


def test_boxes_become_examples(gallery, scenes, tmp_path):
    assert gallery.add(scenes, boxes=tmp_path / "coco.json").added == {"d0": 3, "d1": 3}
    gallery.undo()
    assert gallery.add(scenes, boxes=tmp_path / "megadetector.json").added == {
        "day": 3
    }  # no people
    with pytest.raises(SeenBeforeError, match="no box for any"):
        gallery.add(save(plates(9, 1), tmp_path / "other"), "x", boxes=tmp_path / "coco.json")
    (tmp_path / "other.json").write_text("[1, 2]")
    with pytest.raises(SeenBeforeError, match=r"other\.json is not COCO"):
        gallery.add(scenes, boxes=tmp_path / "other.json")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif"])
def test_boxes_are_measured_on_the_upright_image(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (60, 20)).save(tmp_path / f"turned.{suffix}", exif=exif)
    assert full_size(tmp_path / f"turned.{suffix}") == (20, 60)


def test_each_box_is_a_test_image_of_its_labels_class(gallery, cli, scenes, tmp_path):
    gallery.rename(NAMES[0], "d0")
    gallery.remove(NAMES[1])
    table = tmp_path / "boxes.csv"
    more = "scenes/day/0.jpg,0,0,50,50,\nscenes/day/0.jpg,0,0,60,60,\n" + "".join(
        f"scenes/day/1.jpg,2000,{y},2100,99,d0\n" for y in (0, 50)
    )
    table.write_text(table.read_text() + more)
    done = cli(
        "evaluate",
        gallery.path,
        scenes,
        "--boxes",
        table,
        "--format",
        "json",
        "--report",
        "r.html",
        expect=1,
    )
    figures = json.loads(done.stdout)
    assert (figures["rejection"]["known"], figures["rejection"]["unknown"]) == (3, 3)
    assert figures["naming"]["all"]["confusion"] == [["d0", "d0", 3]]
    assert "Skipped 1 image without a box." in figures["notes"]
    causes = " ".join(figures["failed"].values())
    assert causes.count("the box is empty") == 2 and causes.count("give its box a label") == 2
    table.write_text("path,left,top,right,bottom,label\nscenes/day/0.jpg,100,50,420,210,d0\n")
    assert gallery.evaluate(scenes, boxes=table).rejection.known == 1  # though it is the only label
    with pytest.raises(SeenBeforeError, match="give their folder"):
        gallery.evaluate(boxes=table)


def test_boxes_are_discovered_written_and_grown_as_crops(gallery, cli, scenes, tmp_path):
    gallery.remove(NAMES[1])
    options = "--boxes", "coco.json", "--into", "found", "--sheet", "s.png", "--grow"
    done = cli("discover", gallery.path, scenes, *options, "--format", "csv")
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [(row["cluster"], row["left"]) for row in rows] == [("", "0.1"), ("1", "0.5")] * 3
    assert [Image.open(path).size for path in tmp_path.glob("found/*/*")] == [(320, 160)] * 3
    assert gallery.classify_one(plates(1, 1, seed=8)[0]).nearest == rows[1]["label"]
    assert (
        len(gallery.discover(scenes, boxes=tmp_path / "megadetector.json").rows) == 3
    )  # no people


def test_each_box_is_explained(gallery, cli, scenes, tmp_path):
    scene, table = scenes / "day/0.jpg", tmp_path / "boxes.csv"
    lines = cli("explain", gallery.path, scene, "--boxes", table, "-o", "why").stdout.splitlines()
    assert NAMES[0] in lines[0] and NAMES[1] in lines[1] and "[0.50 0.67 0.82 0.93]" in lines[1]
    assert len(list(tmp_path.glob("why/*.png"))) == 2
    answer = list(gallery.classify(scene, boxes=table, top=2))[1]
    assert gallery.explain(scene, box=np.array(answer.box)).prediction == answer
    with pytest.raises(SeenBeforeError, match="has 2 boxes"):
        gallery.explain(scene, boxes=table)
    with pytest.raises(SeenBeforeError, match="from 0 to 1"):
        gallery.explain(scene, box=BOXES[0])
