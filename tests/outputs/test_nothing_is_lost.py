"""What commands read and write beside a gallery must never harm it, or another file."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from drawn import patch, save
from PIL import Image

from seenbefore import Gallery, SeenBeforeError
from seenbefore.store.connection import file_uri

TAKE_THE_LOCK = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"


def pictures(folder, seeds):
    return save([Image.fromarray(patch(seed)) for seed in seeds], folder, ".png")


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_a_gallery_among_its_own_images_stays_locked(quick, tmp_path, link):
    paths, itself, rivals = pictures(tmp_path, (20, 21)), quick.path, []
    if link:
        link(quick.path, itself := tmp_path / "alias.jpg")

    def rival(stage, done, total):
        if stage == "Setting the threshold":
            command = [sys.executable, "-c", TAKE_THE_LOCK, quick.path]
            rivals.append(subprocess.run(command, capture_output=True, text=True).stderr)

    report = Gallery(quick.path, rival).add([itself, f"{quick.path}-journal", *paths], "d")
    assert "database is locked" in rivals[0]
    assert report.added == {"d": 2} and "the gallery itself" in report.failed[0].cause


@pytest.mark.parametrize("option", ["groups", "boxes", "encoder"])
def test_a_gallery_is_no_other_input_either(quick, cli, tmp_path, option):
    add = ["add", quick.path, *pictures(tmp_path, [20]), "--label", "d"]
    assert "the gallery itself" in cli(*add, f"--{option}", quick.path, expect=1).stderr


@pytest.mark.parametrize(
    "line",
    [
        "backup quick.gallery quick.gallery-journal",
        "backup quick.gallery quick.gallery.inbox",
        "export quick.gallery quick.gallery-journal/below",
        "classify quick.gallery in --format csv -o quick.gallery-wal",
        "classify quick.gallery in --format csv -o quick.gallery",
        "classify quick.gallery in --sort-into quick.gallery-journal",
        "evaluate quick.gallery --json quick.gallery-journal",
        "discover quick.gallery in --sheet quick.gallery.tokens",
        "explain quick.gallery in -o quick.gallery-journal/a.png",
        "add quick.gallery-journal in --label a",
    ],
)
def test_no_output_takes_the_name_of_a_gallery_or_its_side_files(quick, cli, tmp_path, line):
    pictures(tmp_path / "in", [0])
    before = names(tmp_path), quick.path.read_bytes()
    assert "name another place" in cli(*line.split(), expect=1).stderr
    assert (names(tmp_path), quick.path.read_bytes()) == before


def test_a_new_gallery_does_not_cost_the_file_that_has_its_journals_name(quick, tmp_path):
    (diary := tmp_path / "my-journal").write_text("dear diary")
    for make in (quick.backup, lambda path: Gallery(path).add(patch(0), "a")):
        with pytest.raises(SeenBeforeError, match="my-journal"):
            make(tmp_path / "my")
    assert diary.read_text() == "dear diary"


def test_a_second_run_cannot_join_in_an_output(quick, cli, tmp_path):
    pictures(tmp_path / "in", range(400))
    command, output = ["classify", "quick.gallery", "in", "-o", "a.jsonl"], tmp_path / "a.jsonl"
    with subprocess.Popen([sys.executable, "-m", "seenbefore", *command], cwd=tmp_path) as first:
        while first.poll() is None and not (output.exists() and output.stat().st_size):
            time.sleep(0.001)
        first.send_signal(signal.SIGSTOP)
        try:
            assert "another command is writing" in cli(*command, expect=1).stderr
        finally:
            first.send_signal(signal.SIGCONT)
    paths = [json.loads(line)["path"] for line in output.read_text().splitlines()]
    assert first.returncode == 0 and len(paths) == len(set(paths)) == 400


def killed(program):
    start = "import os, shutil, seenbefore\ndef die(*_): os.kill(os.getpid(), 9)\n"
    assert subprocess.run([sys.executable, "-c", start + program]).returncode == -signal.SIGKILL


def test_a_kill_while_sorting_leaves_no_part_of_a_photo_under_its_name(quick, tmp_path):
    (photo,), out = pictures(tmp_path / "in", [0]), tmp_path / "out"
    killed(f"""
shutil.copyfileobj = lambda source, file: die(file.write(source.read(99)), file.flush())
seenbefore.Gallery({str(quick.path)!r}).classify({str(photo)!r}, sort_into={str(out)!r})""")
    assert not list(out.rglob("*.png"))
    quick.classify(photo, sort_into=out)
    assert [(out / name).read_bytes() for name in names(out)] == [photo.read_bytes()]


def test_a_killed_backup_is_in_plain_view_and_goes_with_the_next(quick, tmp_path):
    folder = tmp_path / "backups"
    killed(f"""
progress = lambda stage, *_: stage == "Copying" and die()
seenbefore.Gallery({str(quick.path)!r}, progress).backup({str(folder / "monday")!r})""")
    left, lock = names(folder)
    assert left.startswith("monday.") and left.endswith("partial") and lock == f"{left}.lock"

    def meanwhile(stage, done, total):
        if stage == "Copying":
            quick.backup(folder / "wednesday")  # must not sweep away a living backup's file

    Gallery(quick.path, meanwhile).backup(folder / "tuesday")
    assert names(folder) == ["tuesday", "wednesday"]


def test_sorting_into_a_folder_of_the_input_reads_that_folders_photos(quick, cli, tmp_path):
    pictures(tmp_path / "in", [0])
    pictures(tmp_path / "in" / "keep", [3, 6])
    pictures(tmp_path / "in" / "keep" / "2024", [7])
    command = ["classify", "quick.gallery", "in", "--sort-into", "in/keep", "--format", "jsonl"]
    first, second = cli(*command), cli(*command)
    assert len(first.stdout.splitlines()) == 4 and first.stdout == second.stdout
    assert "Skipped" not in first.stderr and "Skipped 4 images in the answers'" in second.stderr


def test_explaining_into_a_folder_of_the_input_reads_that_folders_photos(quick, cli, tmp_path):
    pictures(tmp_path / "in" / "keep", [3])
    for _ in range(2):
        assert len(cli("explain", "quick.gallery", "in", "-o", "in/keep").stdout.splitlines()) == 1


def test_sorting_in_python_is_done_when_the_call_returns(quick, tmp_path):
    paths = pictures(tmp_path / "in", (0, 3, 6))
    lazy = quick.classify(paths, sort_into=tmp_path / "lazy", lazy=True)
    answers = quick.classify(iter(paths), sort_into=tmp_path / "out")
    assert len(names(tmp_path / "out")) == 3 and not names(tmp_path / "lazy")
    assert list(answers) == list(lazy)


def test_pipes_and_circular_links_are_explained(quick, cli, tmp_path):
    pictures(tmp_path / "in" / "d", [20])
    os.mkfifo(tmp_path / "in" / "groups.csv")
    os.mkfifo(tmp_path / "in" / "d" / "pipe.jpg")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "in" / "d" / "loop.jpg").symlink_to("loop.jpg")
    for line, message in (
        ("add quick.gallery in", "groups.csv: this is a pipe"),
        ("classify quick.gallery in --cache", "2 unreadable"),
        ("classify quick.gallery in --sort-into loop", "in a circle"),
        ("explain quick.gallery in/d/0.png -o loop", "in a circle"),
        ("info in/groups.csv", "not a seenbefore gallery"),
    ):
        environment = os.environ | {"SEENBEFORE_CACHE": str(tmp_path / "cache")}
        assert message in cli(*line.split(), expect=1, env=environment).stderr


def test_a_table_may_come_through_a_pipe(quick, cli):
    cli("add", quick.path, "--groups", "/dev/stdin", answer="class;group\na;north\n")
    assert quick.info().groups == {"a": "north"}


def test_a_very_deep_folder_is_read(quick, tmp_path):
    folder = tmp_path
    try:
        for _ in range(1200):
            (folder := folder / "d").mkdir()
        Image.fromarray(patch(20)).save(folder / "deep.png")
        assert quick.add(tmp_path / "d", "deep").added == {"deep": 1}
        assert quick.export(tmp_path / "out") == 10
    finally:
        subprocess.run(["rm", "-r", tmp_path / "d"], check=True)  # shutil would recurse


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\my #1"), "file:////server/share/my%20%231"),
        (PureWindowsPath(r"C:\data\a?.gallery"), "file:///C:/data/a%3F.gallery"),
        (PurePosixPath("/data/é%"), "file:///data/%C3%A9%25"),
    ],
)
def test_sqlite_is_given_no_server_name(path, uri):
    assert file_uri(path) == uri
