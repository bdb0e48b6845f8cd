import csv
import io
import json
import os
import shutil

import pytest
from drawn import NAMES, plates, save, share
from PIL import Image

from seenbefore.gallery import Gallery


@pytest.fixture
def inbox(examples, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(examples / NAMES[0] / "0.jpg", tmp_path / "in" / "a.jpg")
    Image.new("RGB", (50, 50)).save(tmp_path / "in" / "b.png")
    (tmp_path / "in" / "c.jpg").write_text("broken")
    (tmp_path / "in" / "notes.txt").write_text("skipped")
    return "in"


def test_json_lines(cli, gallery, inbox):
    done = cli("classify", gallery.path, inbox, "--format", "jsonl", "--top", 2, expect=1)
    known, unknown, broken = map(json.loads, done.stdout.splitlines())
    assert known.items() >= {
        "path": "in/a.jpg", "label": NAMES[0], "nearest": NAMES[0], "group": "north",
        "revision": 1, "example": f"{NAMES[0]}/0.jpg",
    }.items()  # fmt: skip
    assert known["score"] > known["runners_up"][0]["score"]
    assert unknown["label"] is None
    assert unknown["score"] < unknown["threshold"]
    assert broken.keys() == {"path", "error"}
    assert "1 known, 1 unknown, 1 unreadable. Skipped 1 file" in done.stderr


def test_csv_keeps_text_as_text(cli, gallery, inbox):
    gallery.rename(NAMES[0], '=SUM(1,"2")')
    done = cli("classify", gallery.path, inbox, "--format", "csv", "--top", 99, expect=1)
    known, unknown, broken = csv.DictReader(io.StringIO(done.stdout))
    assert known["label"] == '\'=SUM(1,"2")'
    assert float(known["score_6"]) < float(known["score"])
    assert (unknown["label"], broken["score_6"]) == ("", "")
    assert broken["error"]


def test_the_table_is_not_confused_by_names(cli, gallery, inbox, tmp_path):
    gallery.rename(NAMES[0], "unknown")
    os.rename(tmp_path / "in" / "c.jpg", os.fsencode(tmp_path) + b"/in/c\n\x1b[2J\xff.jpg")
    lines = cli("classify", gallery.path, inbox, expect=1).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ANSWER", '"unknown"', "unknown", "(error)"]
    assert "\x1b" not in lines[3]


def test_a_days_work(cli, tmp_path, examples):
    def info():
        return json.loads(cli("info", "g", "--format", "json").stdout)

    assert cli("add", "g", examples).stdout == ""
    paths = save(plates(7, 2), tmp_path / "loose")
    assert "--label" in cli("add", "g", "loose", expect=1).stderr
    assert "nope.jpg" in cli("add", "g", *paths, "nope.jpg", "--label", "new", expect=1).stderr
    cli("rename", "g", "new", "newer")
    cli("merge", "g", "newer", "--into", NAMES[0])
    assert info()["classes"][NAMES[0]] == 7
    assert "merge" in cli("undo", "g").stderr
    cli("tune", "g", "--keep-known", "0.5")
    new = [plate for design in range(6) for plate in plates(design, 8, seed=5)]
    assert 0.2 < share(Gallery(tmp_path / "g"), new, None) < 0.7  # by default it is under 0.1
    assert "at best" in cli("info", "g").stdout
    assert "newer/1.jpg" in cli("info", "g", "--examples").stdout
    cli("backup", "g", "copy")
    cli("export", "copy", "out")
    assert len(list((tmp_path / "out").glob("*/*.jpg"))) == 32


def test_remove_asks_first(cli, gallery):
    for answer in ("", "n\n"):
        cli("remove", gallery.path, "--label", NAMES[0], answer=answer, expect=1)
    assert len(gallery.info().classes) == 6
    cli("remove", gallery.path, "--label", NAMES[0], answer="y\n")
    cli("remove", gallery.path, "--label", NAMES[1], "--yes")
    assert len(gallery.info().classes) == 4


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("classify typo.gallery x.jpg", 1, "no gallery at typo.gallery"),
        ("classify . x.jpg", 1, "is a folder"),
        ("classify plates.gallery .", 1, "no images"),
        ("add plates.gallery --groups none.csv", 1, "none.csv: No such file"),
        ("add . plates.gallery", 1, "is named first"),
        (f"remove plates.gallery --example in/{NAMES[0]}/1.jpg", 1, f"mean {NAMES[0]}/1.jpg?"),
        ("classify plates.gallery . -o answers.xlsx", 2, ".csv or .jsonl"),
        ("classify plates.gallery s3://bucket/photos", 2, "needs --ray"),
        ("classify plates.gallery", 2, "PATH"),
        ("classify plates.gallery . --top 0", 2, "top"),
        ("add plates.gallery", 2, "folder or images"),
        ("add plates.gallery . --label a --unknown", 2, "together"),
        ("remove plates.gallery", 2, "what to remove"),
        ("tune plates.gallery --keep-known 99", 2, "fraction"),
    ],
)
def test_mistakes_are_explained(cli, gallery, line, status, message):
    assert message in cli(*line.split(), expect=status).stderr


def test_help_and_version(cli):
    assert "classify" in cli("--help").stdout
    assert cli("--version").stdout.startswith("seenbefore 0.")


def test_the_demo_rejects_a_new_design_and_then_learns_it(cli):
    tour = cli("demo")
    assert "siglip" not in tour.stdout + tour.stderr
    _, known, before, after = (
        [line.split()[1] for line in part.splitlines() if "queries/" in line]
        for part in tour.stdout.split("\n\n")[:4]
    )
    assert len(set(known) - {"unknown,"}) >= 8
    assert before == ["unknown,"] * 5
    assert after == ["gariland-1"] * 5
    *_, told = tour.stdout.split("It shows ")
    left, middle, _ = [line for line in told.splitlines() if "scene.jpg [" in line]
    first, second = told.replace(",", "").split()[:2]
    assert first in left and second in middle  # as the answer, or as the nearest class
