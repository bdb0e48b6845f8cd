import numpy as np
import pytest
from drawn import NAMES, UNKNOWNS, labels, patch, plates, save, share
from PIL import Image
from tiny_onnx import pooling_model

from seenbefore import Gallery, SeenBeforeError
from seenbefore.synthetic import write_plates


def test_look_alikes_and_the_forecast(tmp_path):
    write_plates(tmp_path / "set", classes=24, unknown=6, train=5, test=6)
    hidden = (tmp_path / "set" / "unknown.txt").read_text().split()
    for name in hidden:
        (tmp_path / "set" / "train" / name).rename(tmp_path / name)
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "set" / "train")
    queries = sorted((tmp_path / "set" / "test").glob("*/*"))
    answers = zip(queries, gallery.classify(queries), strict=True)
    known = [(q.parent.name, answer) for q, answer in answers if q.parent.name not in hidden]
    info = gallery.info()
    assert info.choice.width == 2 * info.choice.height
    assert np.mean([answer.nearest == name for name, answer in known]) >= 0.9
    accepted = np.mean([answer.label is not None for _, answer in known])
    assert accepted == pytest.approx(info.expected.known_accepted, abs=0.1)


def test_goals_move_the_threshold(gallery):
    default = gallery.info()
    strict, lenient = gallery.tune(keep_known=0.5), gallery.tune(keep_known=0.999)
    assert strict.threshold > default.threshold > lenient.threshold
    assert strict.choice == default.choice
    assert gallery.tune(balanced=True).threshold == default.threshold
    with pytest.raises(SeenBeforeError, match="fraction"):
        gallery.tune(keep_known=99)


def test_real_negatives_set_the_threshold_and_are_no_class(gallery):
    with pytest.raises(SeenBeforeError, match="add --unknown"):
        gallery.tune(reject_unknown=0.95)
    assert gallery.info().expected.at_best
    assert gallery.add(UNKNOWNS[:15], unknown=True).strangers == 15
    info = gallery.tune(reject_unknown=0.95)
    assert (len(info.classes), info.strangers, info.expected.at_best) == (6, 15, False)
    assert share(gallery, UNKNOWNS, None) >= 0.85
    assert labels(gallery, plates(2, 3)) == [NAMES[2]] * 3
    assert gallery.remove(unknown=True) == 15
    assert gallery.info().threshold == gallery.tune(balanced=True).threshold


def test_a_few_easy_negatives_cannot_lower_the_threshold(gallery):
    gallery.add([plate.rotate(180) for plate in UNKNOWNS[:10]], unknown=True)
    balanced = gallery.info().threshold
    assert gallery.tune(reject_unknown=0.95).threshold == balanced
    assert gallery.tune(reject_unknown=0.5).threshold < balanced  # ten are enough to show that


def test_a_gallery_that_cannot_name_its_classes_says_so(quick, cli, tmp_path):
    for name, first in (("d", 20), ("e", 30)):
        save([Image.fromarray(patch(first + n)) for n in range(6)], tmp_path / "in" / name, ".png")
    said = cli("add", quick.path, "in").stderr
    accuracy = quick.info().expected.accuracy
    assert accuracy < 0.5 and f"right for {accuracy:.0%}" in said and "a wrong name" in said


def test_confirming_a_class_lets_it_count_for_the_threshold(gallery):
    (name,) = gallery.discover(plates(9, 8), grow=True).founded
    before = gallery.info().expected
    gallery.rename(name, "confirmed")
    assert before != gallery.info().expected == gallery.tune(balanced=True).expected


def test_goals_are_achieved_on_new_images_and_hold_as_classes_come(tmp_path):
    random = np.random.default_rng(0)
    looks = random.uniform(60, 200, (400, 4, 4, 3))

    def images(classes, each):
        tiles = looks[np.repeat(classes, each)]
        return (tiles + random.normal(0, 30, tiles.shape)).clip(0, 255).repeat(8, 1).repeat(8, 2)

    def accepted(queries):
        return 1 - share(gallery, queries, None)

    for label in range(20):
        save(
            [*map(Image.fromarray, images(label, 15).astype("u1"))],
            tmp_path / f"in/{label}",
            ".png",
        )
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "in", encoder=pooling_model(tmp_path / "m.onnx", size=(32, 32)))
    for rate in (0.95, 0.7):
        gallery.tune(keep_known=rate)
        assert accepted(images(range(20), 25)) == pytest.approx(rate, abs=(1 - rate) / 6 + 0.03)
    gallery.add(images(20, 15), "new")
    assert accepted(images(range(21), 25)) == pytest.approx(0.7, abs=0.08)
    gallery.add(images(range(100, 250), 1), unknown=True)
    gallery.tune(reject_unknown=0.8)
    assert accepted(images(range(250, 400), 3)) == pytest.approx(0.2, abs=0.1)
