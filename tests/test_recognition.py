import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from drawn import KNOWN, NAMES, labels, patch, plates, save, share
from PIL import Image
from sklearn.datasets import load_sample_images
from threadpoolctl import threadpool_info

from seenbefore import Gallery, SeenBeforeError
from seenbefore.images.augment import augmented_copy
from seenbefore.scoring.model import SCORERS
from seenbefore.synthetic import draw_plate, invent_designs, write_plates

STRANGERS = [plates(design, 1)[0] for design in range(15, 40)]
NOTHING = [
    *(Image.new("RGB", (300, 150), colour) for colour in ("black", "#eee", "red", "#567")),
    np.random.default_rng(5).integers(0, 256, (100, 200, 3), np.uint8),
    *load_sample_images().images,
]


def test_it_names_known_images_and_rejects_others(gallery):
    assert np.mean([share(gallery, plates(d, 8), NAMES[d]) for d in KNOWN]) >= 0.9
    assert share(gallery, STRANGERS, None) >= 0.85
    assert share(gallery, NOTHING, None) == 1


def test_an_answer_carries_its_grounds(gallery):
    answer = gallery.classify_one(plates(0, 1)[0], top=3)
    assert (answer.label, answer.group, answer.example.label) == (NAMES[0], "north", NAMES[0])
    second, third = answer.runners_up
    assert answer.score >= max(answer.threshold, second.score) >= second.score >= third.score
    assert len({answer.label, second.label, third.label}) == 3
    stranger = gallery.classify_one(NOTHING[0])
    assert (stranger.label, stranger.group) == (None, None)
    assert stranger.nearest in NAMES


def test_an_answer_does_not_depend_on_the_batch(gallery):
    images = [*plates(1, 3), *STRANGERS[:9]]
    alone = [gallery.classify_one(image, top=3) for image in images]
    assert list(gallery.classify(images[::-1], top=3))[::-1] == alone


def test_threads_share_a_gallery_and_leave_blas_as_it_was(gallery):
    before, alone = threadpool_info(), list(gallery.classify(STRANGERS))
    with ThreadPoolExecutor(4) as pool:
        together = [answer.score for answer in pool.map(gallery.classify_one, STRANGERS)]
    assert together == pytest.approx([answer.score for answer in alone], abs=1e-5)
    assert threadpool_info() == before


def test_queries_stream(gallery):
    endless = itertools.repeat(plates(0, 1)[0])
    assert [p.label for p in itertools.islice(gallery.classify(endless), 3)] == [NAMES[0]] * 3


@pytest.mark.parametrize(("classes", "each"), [(1, 1), (1, 6), (2, 2), (8, 1)])
def test_tiny_galleries(tmp_path, classes, each):
    for design in range(classes):
        save(plates(design, each, seed=0), tmp_path / "in" / NAMES[design])
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "in")
    assert np.mean([share(gallery, plates(d, 8), NAMES[d]) for d in range(classes)]) >= 0.75
    assert share(gallery, STRANGERS, None) >= 0.7
    assert share(gallery, NOTHING, None) == 1


def test_a_large_class_does_not_absorb_strangers(tmp_path):
    for design in range(8):
        save(plates(design, 3 if design else 200, seed=0), tmp_path / "in" / NAMES[design])
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "in")
    assert share(gallery, STRANGERS, NAMES[0]) <= 0.04
    assert share(gallery, plates(0, 10), NAMES[0]) >= 0.9
    assert np.mean([share(gallery, plates(d, 5), NAMES[d]) for d in range(1, 8)]) >= 0.8


@pytest.mark.parametrize("second_look", [5, 40])
def test_a_merged_class_is_recognised_in_both_looks(gallery, second_look):
    gallery.add(plates(1, second_look, seed=7)[5:] or plates(1, 1, seed=7), NAMES[1])
    gallery.merge(NAMES[:2], "both")
    assert share(gallery, plates(0, 10), "both") >= 0.8
    assert share(gallery, plates(1, 10), "both") >= 0.8


def test_one_example_copes_with_loose_crops(tmp_path):
    random, gallery = np.random.default_rng(0), Gallery(tmp_path / "g")
    for design in range(20):
        save(plates(design, 1, seed=0), tmp_path / "in" / NAMES[design])
    gallery.add(tmp_path / "in")
    loose = [augmented_copy(plate, random) for design in range(20) for plate in plates(design, 4)]
    nearest = [answer.nearest for answer in gallery.classify(loose)]
    assert np.mean(nearest == np.repeat(NAMES[:20], 4)) >= 0.9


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


def test_goals_move_the_threshold_and_hold(gallery):
    default = gallery.info()
    strict, lenient = gallery.tune(keep_known=0.5), gallery.tune(keep_known=0.999)
    assert strict.threshold > default.threshold > lenient.threshold
    assert strict.choice == default.choice
    assert gallery.tune(balanced=True).threshold == default.threshold
    gallery.tune(keep_known=0.7)
    gallery.add(plates(7, 3), "new")
    assert gallery.info().expected.known_accepted == pytest.approx(0.7, abs=0.01)
    with pytest.raises(SeenBeforeError, match="fraction"):
        gallery.tune(keep_known=99)


def test_real_strangers_set_the_threshold_and_are_no_class(gallery):
    with pytest.raises(SeenBeforeError, match="add --unknown"):
        gallery.tune(reject_unknown=0.95)
    assert gallery.info().expected.at_best
    assert gallery.add(STRANGERS[:15], unknown=True).strangers == 15
    info = gallery.tune(reject_unknown=0.95)
    assert (len(info.classes), info.strangers, info.expected.at_best) == (6, 15, False)
    assert info.expected.unknown_rejected >= 0.945
    assert share(gallery, STRANGERS, None) >= 0.85
    assert labels(gallery, plates(2, 3)) == [NAMES[2]] * 3
    assert gallery.remove(unknown=True) == 15
    assert gallery.info().threshold == gallery.tune(balanced=True).threshold


def test_a_few_easy_strangers_cannot_lower_the_threshold(gallery):
    gallery.add([plate.rotate(180) for plate in STRANGERS[:10]], unknown=True)
    balanced = gallery.info().threshold
    assert gallery.tune(reject_unknown=0.95).threshold == balanced
    assert gallery.tune(reject_unknown=0.5).threshold < balanced  # ten are enough to show that


def test_fast_tuning_does_less_work_and_says_what_it_cost(gallery):
    before, after = gallery.info().choice, gallery.tune(fast=True).choice
    assert after.width * after.height < before.width * before.height
    assert "points of OSCR" in after.description
    assert np.mean([share(gallery, plates(d, 5), NAMES[d]) for d in KNOWN]) >= 0.8
    assert gallery.tune().choice == before


def test_it_tunes_again_only_when_it_has_doubled(tmp_path):
    gallery = Gallery(tmp_path / "g")
    assert [gallery.add(plates(d, 2), NAMES[d]).tuned for d in range(5)] == [1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("scorer", "reject_by"),
    [(name, "distance") for name in SCORERS if name != "meta"] + [("cosine", "confidence")],
)
def test_images_of_no_class_lower_the_scores_near_them(quick, scorer, reject_by):
    quick.tune(scorer=scorer, reject_by=reject_by)
    twin = (0.6 * patch(0) + 0.4 * patch(30)).astype(np.uint8)
    queries = [(0.9 * image + 0.1 * patch(31)).astype(np.uint8) for image in (twin, patch(4))]
    before = [answer.score for answer in quick.classify(queries)]
    quick.add(twin, unknown=True)
    near, far = (answer.score for answer in quick.classify(queries))
    assert near < before[0] - 0.25 * abs(before[0])
    assert far == pytest.approx(before[1], rel=0.25)


def test_a_designs_twin_scores_lower_once_it_is_known_to_be_of_no_class(tmp_path):
    designs, random = invent_designs(12, family_size=2), np.random.default_rng(0)
    gallery = Gallery(tmp_path / "g")

    def draw(design, count):
        return [draw_plate(design, random).image for _ in range(count)]

    for design in designs[::2]:
        save(draw(design, 4), tmp_path / "in" / design.name)
    gallery.add(tmp_path / "in")
    assert gallery.info().choice.scorer == "prototype"
    queries = [image for design in designs for image in draw(design, 3)]
    before = np.array([answer.score for answer in gallery.classify(queries)])
    gallery.add([image for design in designs[1::2] for image in draw(design, 3)], unknown=True)
    falls = (before - [answer.score for answer in gallery.classify(queries)]).reshape(6, 2, 3)
    assert falls[:, 1].mean() > max(0.03, 3 * falls[:, 0].mean())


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
