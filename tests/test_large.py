"""Galleries that are read by shortlist. The limits are lowered so that a small one counts."""

import numpy as np
import pytest
from drawn import NAMES, labels, plates, save

from seenbefore import Gallery
from seenbefore.gallery import shelf
from seenbefore.scoring.centres import centres_of


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for design in range(24):
        save(plates(design, 6, seed=0), folder / "set" / NAMES[design])
    Gallery(folder / "g.gallery").add(folder / "set")
    return folder / "g.gallery"


@pytest.fixture
def large(many, tmp_path, monkeypatch):
    Gallery(many).backup(tmp_path / "large.gallery")
    monkeypatch.setattr(shelf, "LARGE", 50)
    monkeypatch.setattr(shelf, "MANY_CLASSES", 10)
    gallery = Gallery(tmp_path / "large.gallery")
    gallery.tune(balanced=True)
    return gallery


QUERIES = [image for design in range(0, 30, 2) for image in plates(design, 2)]


def test_a_shortlist_gives_the_answers_of_the_whole(many, request):
    whole = list(Gallery(many).classify(QUERIES))
    large = request.getfixturevalue("large")
    for top in (1, 20):
        answers = list(large.classify(QUERIES, top=top))
        assert [a.label for a in answers] == [a.label for a in whole]
        assert [a.score for a in answers[:24]] == pytest.approx(
            [a.score for a in whole[:24]], abs=0.01
        )
        assert {len(a.runners_up) for a in answers} == {top - 1}
    assert large.explain(QUERIES[0], against=NAMES[23]).maps[0].label == NAMES[23]
    assert sorted(large.discover(plates(0, 3) + plates(30, 6)).proposals[0].members) == [
        *range(3, 9)
    ]


def test_changes_count_at_once_even_in_the_middle_of_a_run(large):
    threshold, query = large.info().threshold, plates(30, 1)
    running = large.classify([*QUERIES[:2], *query * 20, *QUERIES])
    next(running)
    other = Gallery(large.path)
    other.add(plates(30, 5, seed=0), "new")
    assert list(running)[-1].revision == other.info().revision
    assert labels(large, query) == ["new"] and large.info().threshold == threshold
    other.merge("new", into=NAMES[1])
    assert [a.nearest for a in large.classify(query + plates(1, 1))] == [NAMES[1]] * 2
    other.undo()
    other.remove("new")
    assert labels(large, query) == [None]


def test_a_class_gets_a_centre_for_each_look():
    random = np.random.default_rng(0)
    looks = random.normal(size=(3, 64)).astype(np.float32)
    points = np.repeat(looks, 8, axis=0) + random.normal(0, 0.2, (24, 64)).astype(np.float32)
    assert len(centres_of(points[:8])) == len(centres_of(points[:1])) == 1
    distances = np.linalg.norm(centres_of(points)[:, None] - looks, axis=2)
    assert distances.shape == (3, 3) and distances.min(axis=0).max() < 1
