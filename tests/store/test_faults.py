"""Kills, rival processes and broken surroundings. Nothing may be lost."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from drawn import NAMES, labels, patch, plates, save
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from seenbefore import Gallery, SeenBeforeError

CHANGES = {
    "add": lambda gallery: gallery.add(map(patch, range(20, 30)), "d"),
    "merge": lambda gallery: gallery.merge("a", into="b"),
    "remove": lambda gallery: gallery.remove("c"),
    "tune": lambda gallery: gallery.tune(fast=True),
}
# Imports once, then forks for each order: a new interpreter would take longer than the change.
VICTIMS = """
import os, signal, sys, time
import test_faults
for line in sys.stdin:
    name, delay, path = line.split(maxsplit=2)
    start = time.perf_counter()
    if not (child := os.fork()):
        signal.setitimer(signal.ITIMER_REAL, float(delay))  # its default action kills
        test_faults.CHANGES[name](test_faults.Gallery(path.strip()))
        os._exit(0)
    print(os.waitpid(child, 0)[1], time.perf_counter() - start, flush=True)
"""


def test_a_hundred_kills_leave_the_old_gallery_or_the_new(quick, tmp_path):
    def contents(gallery):
        return gallery.examples(), gallery.info().choice.fast, gallery.info().undo

    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    random, before = np.random.default_rng(0), contents(quick)
    with subprocess.Popen([sys.executable, "-c", VICTIMS], **pipes) as victims:

        def attempt(name, delay):
            copy = Gallery(shutil.copy(quick.path, tmp_path / "victim.gallery"))
            print(name, delay, copy.path, file=victims.stdin, flush=True)
            status, seconds = victims.stdout.readline().split()
            return copy, int(status), float(seconds)

        for name in CHANGES:
            whole, status, seconds = attempt(name, 60)
            after, kills = contents(whole), 0
            assert status == 0 and after != before
            while kills < 25:
                copy, status, took = attempt(name, random.uniform(0.3, 1) * seconds)
                kills, seconds = kills + (status == 14), seconds if status else took
                assert status in (0, 14) and contents(copy) in (before, after)
                assert copy.classify_one(patch(0)).example.id == 1
                with closing(sqlite3.connect(copy.path)) as database:
                    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_two_writers_and_several_readers(gallery, tmp_path):
    def start(*arguments):
        command = [sys.executable, "-m", "seenbefore", *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    folders = [save(plates(d, 4, seed=0), tmp_path / str(d))[0].parent for d in (10, 11, 0)]
    writers = [start("add", gallery.path, folder, "--label", folder.name) for folder in folders[:2]]
    readers = [start("classify", gallery.path, folders[2]) for _ in range(2)]
    while any(writer.poll() is None for writer in writers):
        assert labels(gallery, plates(0, 1, seed=0)) == [NAMES[0]]
        time.sleep(0.05)
    for process in (*writers, *readers):
        assert "error" not in process.communicate()[1] and process.returncode == 0
    assert {name: gallery.info().classes[name] for name in ("10", "11")} == {"10": 4, "11": 4}


def test_any_series_of_changes_matches_a_simple_model(quick, tmp_path):
    names, images = st.sampled_from("abcde"), st.integers(0, 14)

    class Changes(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.gallery = Gallery(shutil.copy(quick.path, tmp_path / "changed.gallery"))
            self.model = {image: "abc"[image // 3] for image in range(9)}
            self.history = [{i: c for i, c in self.model.items() if c < last} for last in "abc"]

        def change(self, allowed, work, after):
            if not allowed:
                with pytest.raises(SeenBeforeError):
                    work()
                return
            work()
            if after != self.model:
                self.history = [*self.history, self.model][-20:]
            self.model = after

        def renamed(self, old, new):
            return {image: new if name == old else name for image, name in self.model.items()}

        @rule(image=images, name=names)
        def add(self, image, name):
            self.change(
                True, lambda: self.gallery.add(patch(image), name), {image: name} | self.model
            )

        @rule(old=names, new=names)
        def rename(self, old, new):
            allowed = old in self.model.values() and (old == new or new not in self.model.values())
            self.change(allowed, lambda: self.gallery.rename(old, new), self.renamed(old, new))

        @rule(old=names, into=names)
        def merge(self, old, into):
            allowed = old != into and {old, into} <= set(self.model.values())
            self.change(allowed, lambda: self.gallery.merge(old, into), self.renamed(old, into))

        @rule(image=images, to=names)
        def move(self, image, to):
            if image in self.model:
                example = self.gallery.classify_one(patch(image)).example.id
                self.change(True, lambda: self.gallery.move(example, to), self.model | {image: to})

        @rule(name=names)
        def remove(self, name):
            allowed = name in self.model.values()
            rest = {image: own for image, own in self.model.items() if own != name}
            self.change(allowed, lambda: self.gallery.remove(name), rest)
            self.history = [] if allowed else self.history

        @rule()
        def undo(self):
            *earlier, last = self.history or [None]
            self.change(last is not None, self.gallery.undo, last)
            self.history = earlier

        @invariant()
        def agrees(self):
            held = list(self.model.values())
            assert self.gallery.info().classes == {name: held.count(name) for name in held}
            if held:
                assert [
                    a.example.label for a in self.gallery.classify(map(patch, self.model))
                ] == held

    quick.tune(scorer="knn-euclidean", neighbours=1)  # so that an example finds itself
    limits = settings(max_examples=12, stateful_step_count=12, deadline=None, derandomize=True)
    run_state_machine_as_test(Changes, settings=limits)


def test_a_read_only_gallery_classifies_and_refuses_changes(quick):
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        gallery = Gallery(shutil.copy(quick.path, folder))
        quick.classify_one(patch(0))  # loads what another user could not read
        gallery.path.chmod(0o444)
        Path(folder).chmod(0o555)
        os.seteuid(user or 65534)  # nothing is read-only to root
        try:
            assert gallery.classify_one(patch(0)).nearest == "a"
            with pytest.raises(SeenBeforeError, match="read-only"):
                gallery.rename("a", "z")
        finally:
            os.seteuid(user)
