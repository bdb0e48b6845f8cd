"""Field images, a threshold of one's own, probabilities and drift, on tiles with a tiny encoder."""

import csv
import shutil

import numpy as np
import pytest
from drawn import save
from PIL import Image
from tiny_onnx import pooling_model

from seenbefore import Gallery, SeenBeforeError
from seenbefore.drift import DriftWatch

LOOKS = np.random.default_rng(0).uniform(60, 200, (400, 6, 6, 3))
KNOWN, OTHERS = np.arange(20), np.arange(100, 400)
AT_HOME, IN_THE_FIELD = 25, 60  # noise, which no worn copy foresees


def tiles(classes, noise, seed=0):
    looks = LOOKS[classes]
    noisy = looks + np.random.default_rng([seed, noise]).normal(0, noise, looks.shape)
    return list(map(Image.fromarray, noisy.clip(0, 255).astype("u1").repeat(8, 1).repeat(8, 2)))


def mixed(count, share, noise=IN_THE_FIELD, seed=1):
    unknown = round(count * share)
    classes = np.r_[np.resize(KNOWN, count - unknown), OTHERS[:unknown]]
    return classes, tiles(classes, noise, seed)


def rates(gallery, noise=IN_THE_FIELD):
    classes, queries = mixed(600, 0.5, noise, seed=9)
    accepted = np.array([answer.label is not None for answer in gallery.classify(queries)])
    return accepted[classes < 100].mean(), 1 - accepted[classes >= 100].mean()


def tiled_gallery(folder, noise):
    for label in KNOWN:
        save(tiles([label] * 8, noise, 100 + label), folder / "in" / str(label), ".png")
    gallery = Gallery(folder / "g")
    gallery.add(folder / "in", encoder=pooling_model(folder / "m.onnx", size=(48, 48)))
    return gallery


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    return tiled_gallery(tmp_path_factory.mktemp("tiles"), AT_HOME).path


@pytest.fixture
def gallery(enrolled, tmp_path):
    return Gallery(shutil.copy(enrolled, tmp_path))


@pytest.mark.parametrize("share", [0.05, 0.4, 0.8])
def test_field_images_set_the_threshold_whether_few_or_most_are_unknown(gallery, share):
    before = np.mean(rates(gallery))
    expected = gallery.tune(field=mixed(150, share)[1]).expected
    accepted, rejected = rates(gallery)
    assert (accepted + rejected) / 2 > 0.9 > 0.6 > before
    assert (
        0.75 < expected.known_accepted <= accepted + 0.05
    )  # it assumes more scatter than tiles have
    assert expected.unknown_share == pytest.approx(share, abs=0.2)
    assert (expected.field_images, expected.poorer_camera) == (150, None)


def test_what_they_taught_outlives_edits_and_they_are_not_kept(gallery):
    usual, size = gallery.info(), gallery.path.stat().st_size
    gallery.tune(field=mixed(300, 0.3)[1])
    assert gallery.path.stat().st_size < size + 30_000
    for label in range(20, 45):  # it doubles, and so tunes itself anew
        gallery.add(tiles([label] * 4, AT_HOME, label), str(label))
    gallery.remove("44")
    assert min(rates(gallery)) > 0.85
    assert gallery.tune(keep_known=0.5).expected.field_images == 300
    assert rates(gallery)[0] == pytest.approx(0.5, abs=0.2)
    forgotten = gallery.tune(forget_field=True, balanced=True)
    assert forgotten.expected.field_images == 0
    assert forgotten.threshold == pytest.approx(usual.threshold, abs=0.1)


def test_field_images_that_cannot_serve_change_nothing(gallery, quick):
    state, few = gallery.state(), mixed(19, 0.3)[1]
    with pytest.raises(SeenBeforeError, match="19 field images; give at least 20"):
        gallery.tune(field=few)
    with pytest.raises(SeenBeforeError, match="image 20: not an image"):
        gallery.tune(field=[*few, b"text"])
    with pytest.raises(SeenBeforeError, match="0 field images"):
        gallery.tune(field=[b"text"] * 25, scorer="cosine")
    assert gallery.state() == state
    assert "image 39: not an image" in gallery.tune(field=[*few, *few, b"text"]).advice[0]
    quick.remove("a")
    with pytest.raises(SeenBeforeError, match="at least 3 classes"):
        quick.tune(field=few * 2, reject_by="confidence")
    assert quick.tune(field=few * 2).expected.field_images
    quick.remove("b")
    assert not quick.info().expected.field_images
    with pytest.raises(SeenBeforeError, match="at least 2 classes"):
        quick.tune(field=few * 2)
    quick.remove("c")
    for name in "xy":
        quick.add(tiles([ord(name)] * 3, AT_HOME), name)
    assert not quick.info().expected.field_images


def test_many_alike_examples_of_a_lone_class_are_no_burst(gallery, tmp_path):
    lone = Gallery(tmp_path / "lone")
    lone.add(tiles([0] * 30, 8), "good", encoder=pooling_model(tmp_path / "m.onnx", size=(48, 48)))
    assert lone.info().expected.accuracy is not None
    assert not any(answer.label for answer in lone.classify(tiles([0] * 10, 30)))


def test_a_goal_says_that_it_waits_while_the_negatives_are_one_burst(gallery):
    gallery.add(tiles([300] * 9, 2), unknown=True)
    assert "waits for more different images" in gallery.tune(reject_unknown=0.9).advice[0]


def test_a_threshold_of_ones_own_holds_until_the_scale_changes(gallery):
    info = gallery.tune(threshold=0.123)
    assert info.threshold == gallery.classify_one(tiles([0], AT_HOME)[0]).threshold == 0.123
    assert not gallery.add(tiles([20] * 200, AT_HOME), "many").tuned
    assert gallery.info().threshold == 0.123
    for wrong in ({"fast": True}, {"scorer": "cosine"}, {"balanced": True}):
        with pytest.raises(SeenBeforeError, match="threshold"):
            gallery.tune(threshold=0.5, **wrong)
    with pytest.raises(SeenBeforeError, match="a score"):
        gallery.tune(threshold=float("nan"))
    for change in ({}, {"scorer": "cosine"}, {"field": mixed(40, 0.3)[1]}):
        assert gallery.tune(threshold=0.123).threshold == 0.123
        assert gallery.tune(**change).goal.startswith("balance")


def test_answers_are_right_about_as_often_as_they_say(tmp_path):
    gallery = tiled_gallery(tmp_path, 70)
    classes, queries = mixed(600, 0.3, 70, seed=5)
    for number, (label, image) in enumerate(zip(classes, queries, strict=True)):
        save([image], tmp_path / "test" / str(label) / str(number), ".png")
    answers = list(gallery.classify(queries))
    chances = np.array([answer.probability for answer in answers])
    right = np.array(
        [a.label == (str(c) if c < 100 else None) for a, c in zip(answers, classes, strict=True)]
    )
    assert right[chances > 0.9].mean() > 0.9 > right[chances < 0.7].mean()
    measured = gallery.evaluate(tmp_path / "test").reliability
    tenths = (10 * chances).astype(int)
    naive = sum(abs((chances - right)[tenths == tenth].sum()) for tenth in range(11)) / len(right)
    assert measured.error == pytest.approx(naive, abs=0.005) and measured.error < 0.08
    assert measured.unknown_share == pytest.approx(0.3)


def test_scores_far_from_the_forecast_are_noticed_but_unknowns_are_not(gallery):
    def warning(share, noise):
        watch = DriftWatch()
        for answer in gallery.classify(mixed(120, share, noise)[1]):
            watch.note(answer)
        return watch.warning(gallery.info, "g")

    assert warning(0, AT_HOME) is warning(0.6, AT_HOME) is None
    assert "seenbefore tune g --field" in warning(0.3, IN_THE_FIELD)
    gallery.tune(field=mixed(100, 0.3, seed=4)[1])
    assert warning(0.3, IN_THE_FIELD) is None


def test_the_command_line_warns_and_takes_the_remedy(gallery, cli, tmp_path):
    files = save(mixed(40, 0.25)[1], tmp_path / "road", ".png")
    assert f"seenbefore tune {gallery.path} --field" in cli("classify", gallery.path, "road").stderr
    assert "of 40 field images" in cli("tune", gallery.path, "--field", *files).stderr
    done = cli("classify", gallery.path, "road", "--format", "csv")
    first = next(csv.DictReader(done.stdout.splitlines()))
    assert "--field" not in done.stderr and "unsure" in first
    assert 0 < float(first["probability"]) <= 1
    assert "needs --field" in cli("tune", gallery.path, "road", expect=2).stderr
    assert "is -0.10" in cli("tune", gallery.path, "--threshold", "-0.1").stderr
