"""Answers in COCO's and MegaDetector's JSON."""

import json
from pathlib import Path

import pytest
from drawn import patch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from seenbefore import SeenBeforeError

LEFT, RIGHT = [0, 0, 0.5, 1], [0.5, 0, 0.5, 1]


@pytest.fixture
def card(tmp_path):
    """A scene with an animal and a person, an empty one and a damaged one, and their boxes."""
    (folder := tmp_path / "card" / "cam 1").mkdir(parents=True)
    animal = Image.fromarray(patch(0))
    scene = Image.new("RGB", (2 * animal.width, animal.height))
    scene.paste(animal)
    for name in ("both.png", "empty.png"):
        scene.save(folder / name)
    (folder / "damaged.png").write_text("no image")
    found = [
        {"category": "0", "conf": 0.93, "bbox": LEFT},
        {"category": "1", "conf": 0.5, "bbox": RIGHT},
    ]
    listed = {"both": found, "empty": [], "damaged": found[:1]}
    images = [{"file": f"cam 1/{name}.png", "detections": each} for name, each in listed.items()]
    kinds = {"0": "animal", "1": "person"}
    (tmp_path / "md.json").write_text(json.dumps({"images": images, "detection_categories": kinds}))
    return folder.parent


def test_megadetectors_format_keeps_its_detections_and_adds_classes(quick, cli, card, tmp_path):
    options = "--boxes", "md.json", "--format", "megadetector", "-o", "out/named.json"
    assert (
        "damaged.png: not an image"
        in cli("classify", quick.path, "card", *options, expect=1).stderr
    )
    written = json.loads((tmp_path / "out/named.json").read_text())
    assert written["info"]["format_version"] == "1.4"
    both, damaged, empty = written["images"]
    assert empty == {"file": "cam 1/empty.png", "detections": []}
    assert (damaged["detections"], damaged["failure"][:12]) == (None, "not an image")
    animal, person = both["detections"]
    assert written["detection_categories"][person.pop("category")] == "person"
    assert person == {"conf": 0.5, "bbox": RIGHT}
    assert written["detection_categories"][animal["category"]] == "animal"
    assert (animal["conf"], animal["bbox"]) == (0.93, LEFT)
    ((label, chance),) = animal["classifications"]
    first, second, _ = quick.classify(card, boxes=tmp_path / "md.json")
    assert written["classification_categories"][label] == first.label == "a"
    assert chance == pytest.approx(first.probability, abs=1e-4)
    assert list(quick.classify(card, boxes=tmp_path / "out/named.json"))[:2] == [first, second]


def test_pycocotools_reads_and_scores_cocos_format(quick, card, tmp_path):
    quick.rename("a", "unknown")
    quick.classify(card, boxes=tmp_path / "md.json").save(file := tmp_path / "coco.json", "coco")
    coco, answers = COCO(file), list(quick.classify(card, boxes=tmp_path / "md.json"))[:2]
    assert [each["file_name"] for each in coco.imgs.values()] == [
        "cam 1/both.png",
        "cam 1/empty.png",
    ]
    width, height = Image.open(card / "cam 1/both.png").size
    first, second = coco.imgToAnns[1]
    assert (coco.imgs[1]["width"], coco.imgs[1]["height"]) == (width, height)
    assert second["bbox"] == [width / 2, 0, width / 2, height]
    assert coco.cats[first["category_id"]]["name"] == "unknown (class)"
    assert coco.cats[second["category_id"]]["name"] == (answers[1].label or "unknown")
    scoring = COCOeval(coco, coco.loadRes([dict(first), dict(second)]), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)
    assert list(quick.classify(card, boxes=file, min_confidence=0)) == answers


def test_whole_images_are_named_from_the_outputs_folder(quick, card, tmp_path):
    quick.classify([card / "cam 1/both.png"]).save(tmp_path / "md-out.json", "megadetector")
    (image,) = json.loads((tmp_path / "md-out.json").read_text())["images"]
    assert (image["file"], image["detections"][0]["bbox"]) == ("card/cam 1/both.png", [0, 0, 1, 1])


def test_no_file_is_replaced_or_left_in_part(quick, cli, card, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    for name in ("md.json", quick.path):
        cli("classify", quick.path, "card", "--format", "coco", "-o", name, expect=1)
    with pytest.raises(SeenBeforeError, match="in memory"):
        quick.classify([card / "cam 1/both.png", patch(1)]).save(tmp_path / "new.json", "coco")
    (tmp_path / "none").mkdir()
    done = cli("classify", quick.path, "none", "--format", "coco", "-o", "new.json", expect=1)
    assert "found no images" in done.stderr
    assert (
        "needs an --output"
        in cli("classify", quick.path, "card", "--format", "coco", expect=2).stderr
    )
    assert {path: path.read_bytes() for path in filter(Path.is_file, tmp_path.iterdir())} == before
