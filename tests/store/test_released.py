"""Galleries that a released seenbefore wrote; see make_released.py."""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from damage import flip
from drawn import objects
from make_released import account

from seenbefore import Gallery, SeenBeforeError, priors
from seenbefore.index import retuning
from seenbefore.store import database, migrations
from seenbefore.store.schema import FORMAT_VERSION

RELEASED = Path(__file__).with_name("released")
GALLERIES = sorted(RELEASED.glob("format-*/*.gallery"))
OWN = RELEASED / "format-2" / "own.gallery"
each_gallery = pytest.mark.parametrize(
    "stored", GALLERIES, ids=lambda path: f"{path.parent.name}/{path.stem}"
)


TUNE = "Run tune to get probabilities, and better answers for a poorer camera."


def as_then(now, then):
    """Less the keys that later releases brought."""
    nested = {
        key: {name: now[key][name] for name in then[key]}
        for key in ("expected", "choice")
        if key in then
    }
    return {key: now[key] for key in then} | nested


def assert_as_it_was(gallery, stored, **changed):
    then = json.loads(stored.with_suffix(".json").read_text())["opened"]
    now = account(gallery, stored.with_suffix(""))
    later = {"advice": [*then["info"]["advice"], TUNE]} if then["info"]["format"] < 4 else {}
    assert as_then(now["info"], then["info"]) == then["info"] | later | changed
    assert (now["examples"], now["state"]) == (then["examples"], then["state"])
    # A user's encoder runs in float; int8 rounds differently on each processor.
    tolerance = 1e-3 if stored.stem == "own" else 0.08
    for ours, theirs in zip(now["answers"], then["answers"], strict=True):
        assert ours["score"] == pytest.approx(theirs["score"], abs=tolerance)
        assert ours["threshold"] == theirs["threshold"]
        if theirs["score"] > theirs["threshold"] + tolerance:
            same = ("label", "provisional", "revision")
            assert [ours[key] for key in same] == [theirs[key] for key in same]


def layout(path):
    with closing(sqlite3.connect(path)) as opened:
        rows = opened.execute("SELECT name, sql FROM sqlite_master").fetchall()
        version = opened.execute("PRAGMA user_version").fetchone()[0]
    return version, {name: (sql or "").split() for name, sql in rows}


def test_every_earlier_format_has_galleries_here():
    assert {path.parent.name for path in GALLERIES} == {f"format-{n}" for n in migrations.STEPS}
    assert list(migrations.STEPS) == list(range(2, FORMAT_VERSION))


@each_gallery
def test_it_answers_as_it_did_before_and_after_its_upgrade(stored, tmp_path, quick):
    gallery = Gallery(shutil.copy(stored, tmp_path))
    assert_as_it_was(gallery, stored)
    gallery.audit()
    assert gallery.export(tmp_path / "out") == len(gallery.examples())
    gallery.backup(tmp_path / "copy")
    assert gallery.path.read_bytes() == stored.read_bytes()
    assert layout(tmp_path / "copy") == layout(gallery.path)

    gallery.rename("late", "later")
    assert layout(gallery.path) == layout(quick.path)
    upgraded = Gallery(shutil.copy(stored, tmp_path / "upgraded"))
    with database.writing(upgraded.path):
        pass
    assert_as_it_was(upgraded, stored, format=FORMAT_VERSION)


@each_gallery
def test_its_changes_can_be_taken_back_and_its_goal_holds(stored, tmp_path):
    gallery = Gallery(shutil.copy(stored, tmp_path))
    for then in json.loads(stored.with_suffix(".json").read_text())["undone"]:
        gallery.undo()
        now = account(gallery, [])["info"]
        assert as_then(now, then) == then
        assert now["goal"] == "accept 90% of known images"
    assert gallery.classify_one(stored.with_suffix("") / "0.jpg").nearest == "first"
    assert gallery.classify_one(stored.with_suffix("") / "0.jpg").probability > 0


def test_it_keeps_to_the_small_encoders_when_it_tunes_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(priors, "ERRORS_WORTH_A_TRY", (0, 0))
    monkeypatch.setattr(priors, "CLASSES_WORTH_A_TRY", 0)
    monkeypatch.setattr(retuning, "outgrown", lambda *_: True)
    gallery = Gallery(shutil.copy(RELEASED / "format-2" / "photo.gallery", tmp_path))
    assert gallery.add(objects(6, 1), "new").tuned
    assert "siglip" not in gallery.info().choice.description


def test_field_images_serve_one_that_was_never_refitted(tmp_path):
    gallery = Gallery(shutil.copy(OWN, tmp_path))
    assert gallery.tune(field=[OWN.with_suffix("")] * 3).expected.field_images == 21


def test_an_encoder_still_knows_what_it_was_trained_on(tmp_path):
    gallery = Gallery(shutil.copy(OWN, tmp_path))
    gallery.add(OWN.with_suffix("") / "6.jpg", "never added")
    assert gallery.evaluate().trained == ["renamed", "late", "never added"]
    gallery.remove("never added")
    assert b"never added" not in gallery.path.read_bytes()


@pytest.mark.parametrize("quick_to_copy", [10**9, 0])
def test_a_read_only_one_answers(quick_to_copy, tmp_path, monkeypatch):
    assert_as_it_was(Gallery(shutil.copy(OWN, tmp_path)), OWN)  # loads what needs root to be read
    monkeypatch.setattr(database, "QUICK_TO_COPY", quick_to_copy)
    user, query = os.geteuid(), (OWN.with_suffix("") / "0.jpg").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        gallery = Gallery(shutil.copy(OWN, folder))
        gallery.path.chmod(0o444)
        Path(folder).chmod(0o555)
        os.seteuid(user or 65534)
        try:
            assert gallery.classify_one(query).nearest == "renamed"
            with pytest.raises(SeenBeforeError, match="read-only"):
                gallery.rename("late", "later")
        finally:
            os.seteuid(user)
        assert gallery.path.read_bytes() == OWN.read_bytes()


def test_a_large_one_is_upgraded_at_first_use(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "QUICK_TO_COPY", 0)
    gallery = Gallery(shutil.copy(OWN, tmp_path))
    gallery.backup(tmp_path / "copy")
    assert layout(tmp_path / "copy") == layout(gallery.path) == layout(OWN)
    assert_as_it_was(gallery, OWN, format=FORMAT_VERSION)


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_threshold_that_was_damaged_before_checksums_is_set_again(tmp_path, upgraded):
    gallery, key = Gallery(shutil.copy(OWN, tmp_path)), b'"threshold": '
    with closing(sqlite3.connect(OWN)) as opened:
        (fit,) = opened.execute("SELECT value FROM state WHERE key = 'fit'").fetchone()
    flip(gallery.path, "state", "value", "key = 'fit'", fit.index(key) + len(key), 4)
    if upgraded:
        gallery.rename("late", "later")
    assert gallery.classify_one(OWN.with_suffix("") / "0.jpg").label == "renamed"


def test_damaged_text_from_before_checksums_does_not_stop_it(tmp_path):
    gallery = Gallery(shutil.copy(OWN, tmp_path))
    flip(gallery.path, "history", "description", "id = 1", 0, 0x80)
    assert_as_it_was(gallery, OWN)


def test_a_failed_change_takes_its_upgrade_back_too(tmp_path):
    gallery = Gallery(shutil.copy(OWN, tmp_path))
    with pytest.raises(SeenBeforeError, match="use merge"):
        gallery.rename("late", "renamed")
    assert gallery.path.read_bytes() == OWN.read_bytes()


@pytest.mark.parametrize("place", [3, 20, 1003])
def test_a_fit_that_was_damaged_before_checksums_is_made_again(tmp_path, place):
    gallery = Gallery(shutil.copy(OWN, tmp_path))
    flip(gallery.path, "state", "value", "key = 'fit'", place, 0x40)
    assert gallery.classify_one(OWN.with_suffix("") / "0.jpg").nearest == "renamed"
    assert gallery.info().format == FORMAT_VERSION
