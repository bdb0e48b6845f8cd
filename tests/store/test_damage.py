"""Damaged files give the right answer or a clear error, and never a wrong answer."""

from collections import Counter

import numpy as np
import pytest
from damage import flip
from drawn import patch

from seenbefore import Gallery, SeenBeforeError, priors

QUERIES = [patch(seed) for seed in (0, 4, 8, 50)]


def answers(gallery, queries=QUERIES, **options):
    rows = Gallery(gallery.path).classify(queries, **options)
    return [(a.label, a.nearest, round(a.score, 4), a.example) for a in rows]


DERIVED = [
    ("state", "value", "key = 'fit'"),
    ("state", "value", "key = 'frames'"),
    ("embeddings", "vector", "example_id = 5"),
]
USES = {
    "classify": answers,
    "add": lambda gallery: gallery.add(iter([patch(20)]), "d") and gallery.undo(),
    "evaluate": lambda gallery: gallery.evaluate(),
    "audit": lambda gallery: gallery.audit(),
    "backup": lambda gallery: gallery.backup(f"{gallery.path}.copy"),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("part", DERIVED, ids=lambda part: part[2])
def test_what_is_derived_is_made_again(quick, part, use, caplog):
    before = answers(quick)
    flip(quick.path, *part)
    USES[use](Gallery(quick.path))
    if use in ("audit", "backup"):
        assert "has been repaired" in caplog.text
        caplog.clear()
        assert answers(Gallery(f"{quick.path}.copy") if use == "backup" else quick) == before
        assert not caplog.text
    assert answers(quick) == before


def test_a_damaged_tuning_is_chosen_again(quick):
    quick.tune()
    before = answers(quick)
    flip(quick.path, "state", "value", "key = 'tuning'", 200)
    assert answers(quick) == before


@pytest.mark.parametrize("table", ["centres", "embeddings"])
def test_a_large_gallery_is_repaired_when_a_query_meets_the_damage(quick, monkeypatch, table):
    monkeypatch.setattr(priors, "LARGE_GALLERY", 5)
    monkeypatch.setattr(priors, "MANY_CLASSES", 2)
    quick.tune(balanced=True)
    before = answers(quick)
    flip(quick.path, table, "vector", "rowid = 2", 1, 0x40)
    assert answers(quick) == before


@pytest.mark.parametrize(
    "part",
    [
        ("state", "value", "key = 'encoder'"),
        ("state", "value", "key = 'preferences'"),
        ("examples", "sketch", "id = 5"),
        ("classes", "name", "id = 1", 0, 0x10),
    ],
    ids=lambda part: f"{part[0]}, {part[2]}",
)
def test_what_cannot_be_made_again_is_refused(quick, part, tmp_path):
    flip(quick.path, *part)
    for use in ("classify", "audit", "backup"):
        with pytest.raises(SeenBeforeError, match=r"quick\.gallery is damaged.*backup"):
            USES[use](Gallery(quick.path))
    assert not list(tmp_path.glob("*.copy*"))
    if part[0] == "state":
        assert quick.export(tmp_path / "out") == 9


def test_damaged_images_are_named_and_cost_nothing_else(quick, tmp_path):
    before = answers(quick)
    for example in (2, 7):
        flip(quick.path, "images", "file", f"example_id = {example}", 100)
    assert answers(quick) == before
    for use in (quick.audit, lambda: quick.export(tmp_path / "out")):
        with pytest.raises(SeenBeforeError, match=r"2 examples \(id 2, 7\)"):
            use()
    assert len(list((tmp_path / "out").glob("*/*"))) == 7
    quick.remove(example=2)
    quick.remove(example=7)
    quick.backup(tmp_path / "copy")


def test_a_damaged_example_is_named_and_can_be_removed(quick, tmp_path):
    flip(quick.path, "examples", "sketch", "id = 5")
    for use in (lambda: answers(quick), lambda: quick.export(tmp_path / "out")):
        with pytest.raises(SeenBeforeError, match=r"1 example \(id 5\)"):
            use()
    assert len(list((tmp_path / "out").glob("*/*"))) == 8
    quick.remove(example=5)
    assert answers(quick)[1][1] == "b"


def test_an_interrupt_is_not_taken_for_damage(quick, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("seenbefore.store.checksums.checksum", interrupted)
    with pytest.raises(KeyboardInterrupt):
        quick.info()


def test_a_damaged_step_of_the_history_ends_it(quick):
    flip(quick.path, "history", "reversal", "id = 2", 30, 0x80)
    assert "'c'" in quick.undo()
    with pytest.raises(SeenBeforeError, match="nothing to undo"):
        quick.undo()
    assert quick.info().classes == {"a": 3, "b": 3}


def test_no_flipped_bit_or_cut_gives_a_wrong_answer(quick, tmp_path):
    quick.tune()  # so that a tuning which is made again is the same
    whole, random, outcomes = quick.path.read_bytes(), np.random.default_rng(0), Counter()
    before = answers(quick), quick.examples(), quick.info().threshold
    pages = np.frombuffer(whole, np.uint8).reshape(-1, 4096)
    used = [page * 4096 + np.flatnonzero(row) for page, row in enumerate(pages) if row.any()]
    for trial in range(600):
        content, place = bytearray(whole), random.choice(used[random.integers(len(used))])
        content[place] ^= 1 << random.integers(8)
        copy = Gallery(tmp_path / "copy")
        copy.path.write_bytes(content[:place] if trial % 10 == 0 else content)
        try:
            assert (answers(copy), copy.examples(), copy.info().threshold) == before, place
            outcomes["right"] += 1
        except SeenBeforeError as error:
            assert str(copy.path) in str(error)
            outcomes["refused"] += 1
    assert min(outcomes["right"], outcomes["refused"]) > 50
