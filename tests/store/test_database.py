import os
import pickle
import resource
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from drawn import NAMES, labels, plates, save

from seenbefore import Gallery, SeenBeforeError


def test_a_mistyped_path_makes_no_gallery(tmp_path):
    gallery = Gallery(tmp_path / "typo")
    for call in (gallery.info, gallery.undo, gallery.tune, lambda: gallery.classify([])):
        with pytest.raises(SeenBeforeError, match="no gallery"):
            call()
    with pytest.raises(SeenBeforeError):
        gallery.add(b"junk", "a")
    assert not list(tmp_path.iterdir())


def test_other_files_are_left_untouched(gallery, tmp_path):
    (tmp_path / "notes").write_text("dear diary")
    (tmp_path / "cut").write_bytes(gallery.path.read_bytes()[:100_000])
    for path, statement in (
        ("other", "CREATE TABLE t (x)"),
        (gallery.path, "PRAGMA user_version=9"),
    ):
        with closing(sqlite3.connect(tmp_path / path)) as database:
            database.execute(statement)
    for name, message in (
        ("notes", "not a seenbefore gallery"),
        ("other", "not a seenbefore gallery"),
        ("cut", "damaged"),
        (gallery.path.name, "upgrade"),
    ):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(SeenBeforeError, match=message):
            Gallery(tmp_path / name).add(plates(0, 1), "a")
        assert (tmp_path / name).read_bytes() == before


def test_the_one_file_is_the_whole_gallery(gallery):
    odd = Gallery(gallery.path.rename(gallery.path.with_name("a b?mode=ro#%41é")))
    odd.add(plates(7, 2), "new")
    before = odd.path.read_bytes()
    assert labels(odd, plates(0, 1)) == [NAMES[0]]
    assert list(odd.path.parent.iterdir()) == [odd.path]
    assert odd.path.read_bytes() == before


@pytest.mark.parametrize("stage", ["Reading", "Embedding", "Setting the threshold"])
def test_a_kill_leaves_the_gallery_as_before(gallery, tmp_path, stage):
    save(plates(7, 5), tmp_path / "in" / "new")
    before = gallery.info()
    program = f"""
import os, seenbefore.store.database
seenbefore.store.database.CACHE_KIB = 1  # so that the change reaches the file early
def die(stage, done, total):
    if stage == {stage!r} and done == (total or 0):
        os.kill(os.getpid(), 9)
seenbefore.Gallery({str(gallery.path)!r}, die).add({str(tmp_path / "in")!r})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert gallery.info() == before
    assert gallery.add(tmp_path / "in").added == {"new": 5}


def test_a_full_disk_leaves_the_gallery_as_before(gallery, tmp_path, cli):
    save(plates(7, 20), tmp_path / "in" / "new")
    before, room = gallery.info(), gallery.path.stat().st_size + 20_000

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "full" in cli("add", gallery.path, "in", preexec_fn=limit, expect=1).stderr
    assert gallery.info() == before


def test_reading_and_backing_up_during_a_change(gallery, tmp_path):
    during = []

    def look(stage, done, total):
        if stage == "Setting the threshold":
            gallery.backup(tmp_path / "copy")
            during.extend(labels(gallery, plates(7, 1)))

    before = gallery.info()
    Gallery(gallery.path, look).add(plates(7, 4), "new")
    assert (during, labels(gallery, plates(7, 1))) == ([None], ["new"])
    assert Gallery(tmp_path / "copy").info() == before
    with pytest.raises(SeenBeforeError, match="already exists"):
        gallery.backup(tmp_path / "copy")


def test_changes_made_while_tuning_are_kept(gallery):
    def change(stage, done, total):
        if stage == "Surveying" and done == 0:
            gallery.add(plates(7, 4), "new")
            gallery.remove(NAMES[0])

    Gallery(gallery.path, change).tune(fast=True)
    assert labels(gallery, [*plates(7, 1), *plates(0, 1)]) == ["new", None]


def test_a_gallery_in_use_can_be_sent_to_another_process(gallery):
    before = labels(gallery, plates(0, 1))
    assert labels(pickle.loads(pickle.dumps(gallery)), plates(0, 1)) == before == [NAMES[0]]


def test_two_writers_both_land(tmp_path):
    for design in (0, 1):
        save(plates(design, 3), tmp_path / str(design) / NAMES[design])
    command = [sys.executable, "-m", "seenbefore", "add", "g"]
    writers = [subprocess.Popen([*command, folder], cwd=tmp_path) for folder in "01"]
    assert [writer.wait(200) for writer in writers] == [0, 0]
    assert Gallery(tmp_path / "g").info().classes == {NAMES[0]: 3, NAMES[1]: 3}


def test_a_waiting_add_survives_the_failure_of_the_first(tmp_path):
    path, waiting, pool, second = tmp_path / "g", Event(), ThreadPoolExecutor(), []

    def give_up(*_):
        second.append(pool.submit(Gallery(path, lambda *_: waiting.set()).add, plates(1, 2), "b"))
        assert waiting.wait(60)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Gallery(path, give_up).add(plates(0, 2), "a")
    second[0].result(200)
    assert Gallery(path).info().classes == {"b": 2}


def test_another_gallery_moved_into_place_is_noticed(gallery, tmp_path):
    assert labels(gallery, plates(0, 1)) == [NAMES[0]]
    Gallery(tmp_path / "other").add(plates(0, 3), "other")
    os.replace(tmp_path / "other", gallery.path)
    assert labels(gallery, plates(0, 1)) == ["other"]


@pytest.mark.parametrize("stage", ["Exporting", "Copying"])
def test_a_change_need_not_wait_for_an_export_or_a_backup(quick, tmp_path, monkeypatch, stage):
    monkeypatch.setattr("seenbefore.store.connection.WAIT_SECONDS", 0.1)
    monkeypatch.setattr("seenbefore.store.backup.PAGES_AT_ONCE", 3)
    monkeypatch.setattr("seenbefore.outputs.export.EXPORTED_AT_ONCE", 2)
    changes, refused = iter([lambda: quick.remove("c")]), []

    def change(now, done, total):
        if now == stage and 0 < done < total:
            try:
                next(changes, lambda: stage == "Copying" and quick.add(label="a", group="g"))()
            except SeenBeforeError as error:
                refused.append(error)
            assert quick.info().classes == {"a": 3, "b": 3}

    if stage == "Exporting":
        assert Gallery(quick.path, change).export(tmp_path / "out") == 6 and not refused
    else:  # the first change starts it over; further ones wait, or it might never end
        Gallery(quick.path, change).backup(tmp_path / "copy")
        assert refused and Gallery(tmp_path / "copy").examples() == quick.examples()
