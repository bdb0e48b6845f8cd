"""Galleries that are read by shortlist. The limits are lowered so that a small one counts."""

import numpy as np
import pytest
from drawn import NAMES, labels, plates, save
from PIL import Image
from tiny_onnx import pooling_model

from seenbefore import Gallery, priors
from seenbefore.discovery import audit
from seenbefore.scoring.centroids import centroids_of
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.scorers.base import Settings
from seenbefore.tuning.validation import cross_validate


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
    monkeypatch.setattr(priors, "LARGE_GALLERY", 50)
    monkeypatch.setattr(priors, "MANY_CLASSES", 10)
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


def test_worn_queries_get_the_answers_of_the_whole_too(many, request):
    worn = [image.resize((70, 35)).point(lambda value: value // 2) for image in QUERIES[::2]]
    whole = list(Gallery(many).classify(worn))
    large = request.getfixturevalue("large")
    answers = list(large.classify(worn))
    assert all(a.worn for a in answers) and sum(bool(a.label) for a in answers[:12]) >= 10
    assert [a.score for a in answers] == pytest.approx([a.score for a in whole], abs=0.02)
    assert large.tune(field=worn * 2).expected.unknown_share < 0.5


def test_evaluation_reads_only_the_classes_that_it_needs(many, request, tmp_path, monkeypatch):
    for design in (0, 5, 30):
        save(plates(design, 3), tmp_path / "test" / NAMES[design])
    save(plates(5, 1, seed=0), tmp_path / "test" / NAMES[5] / "an example")
    whole = Gallery(many).evaluate(tmp_path / "test")
    large = request.getfixturevalue("large")
    part = large.evaluate(tmp_path / "test")
    assert 2 < len(part.classes) < 24 and f"{len(part.classes)} of the gallery's" in part.notes[-1]
    assert part.naming["all"].confusion == whole.naming["all"].confusion
    assert part.duplicates == whole.duplicates != {}
    assert part.rejection.axis == pytest.approx(whole.rejection.axis, abs=0.05)
    assert len(large.evaluate(tmp_path / "test", compare="cosine").classes) == 24
    monkeypatch.setattr(priors, "FITTED_EXAMPLES", 40)
    sampled = large.evaluate()
    assert 6 < len(sampled.classes) < 12 and sampled.naming["all"].accuracy.value > 0.9
    sampled.write_report(tmp_path / "report.html")


def test_an_audit_in_parts_and_a_class_explained_among_its_rivals(large, monkeypatch):
    monkeypatch.setattr(audit, "AT_ONCE", 50)
    stray = large.examples(NAMES[22])[0].id
    large.move(stray, to=NAMES[3])
    (finding,) = large.audit()
    assert (finding.examples, finding.labels) == ([stray], [NAMES[3], NAMES[22]])
    assert large.explain_class(NAMES[10]).images == 3


def test_an_audit_in_parts_sees_both_of_two_classes(tmp_path, monkeypatch):
    gallery = Gallery(tmp_path / "g")
    for design, other in ((0, 5), (5, 0)):
        images = plates(design, 12, seed=0) + plates(other, 1, seed=9)
        gallery.add(images, NAMES[design], encoder="dinov2-small")
    whole = gallery.audit()
    monkeypatch.setattr(audit, "AT_ONCE", 13)
    assert {each.examples[0] for each in gallery.audit()} == {13, 26}
    assert {each.examples[0] for each in whole} == {13, 26}


def test_every_negative_is_tried_however_many_classes_there_are():
    random, labels = np.random.default_rng(0), np.repeat(np.arange(-1, 60), 30)
    examples = Examples(labels, random.standard_normal((len(labels), 8), np.float32))
    assert len(cross_validate(examples, np.arange(len(labels)) % 5, Settings()).negatives) == 30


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
    assert len(centroids_of(points[:8])) == len(centroids_of(points[:1])) == 1
    distances = np.linalg.norm(centroids_of(points)[:, None] - looks, axis=2)
    assert distances.shape == (3, 3) and distances.min(axis=0).max() < 1


def test_passing_the_limit_changes_no_score_under_the_kernel_scorer(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    looks = random.uniform(60, 200, (360, 4, 4, 3))

    def image(look):
        return np.kron(look + random.normal(0, 25, look.shape), np.ones((8, 8, 1))).clip(0, 255)

    for number, look in enumerate(looks[:300]):
        images = [Image.fromarray(image(look).astype(np.uint8)) for _ in range(6)]
        save(images, tmp_path / "in" / str(number), ".png")
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "in", encoder=pooling_model(tmp_path / "m.onnx", size=(32, 32)))
    gallery.tune(scorer="kernel")
    queries = [image(look) for look in looks[240:]]
    whole = np.array([answer.score for answer in gallery.classify(queries)])
    monkeypatch.setattr(priors, "LARGE_GALLERY", 1800)
    gallery.add(image(looks[0]), "0")
    shifts = [answer.score for answer in gallery.classify(queries)] - whole
    assert abs(shifts.mean()) < 0.002 and np.abs(shifts).max() < 0.03
