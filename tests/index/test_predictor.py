import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from drawn import KNOWN, NAMES, NOTHING, UNKNOWNS, objects, plates, save, share
from threadpoolctl import threadpool_info

from seenbefore import Gallery
from seenbefore.images.augment import SHIFTED
from seenbefore.scoring.roc import oscr


def test_it_names_known_images_and_rejects_others(gallery):
    assert np.mean([share(gallery, plates(d, 8), NAMES[d]) for d in KNOWN]) >= 0.9
    assert share(gallery, UNKNOWNS, None) >= 0.85
    assert share(gallery, NOTHING, None) == 1


def test_an_answer_carries_its_grounds(gallery):
    answer = gallery.classify_one(plates(0, 1)[0], top=3)
    assert (answer.label, answer.group, answer.example.label) == (NAMES[0], "north", NAMES[0])
    second, third = answer.runners_up
    assert answer.score >= max(answer.threshold, second.score) >= second.score >= third.score
    assert len({answer.label, second.label, third.label}) == 3
    unknown = gallery.classify_one(NOTHING[0])
    assert (unknown.label, unknown.group) == (None, None)
    assert unknown.nearest in NAMES


def test_an_answer_does_not_depend_on_the_batch(gallery):
    images = [*plates(1, 3), *UNKNOWNS[:9]]
    alone = [gallery.classify_one(image, top=3) for image in images]
    assert list(gallery.classify(images[::-1], top=3))[::-1] == alone


def test_threads_share_a_gallery_and_leave_blas_as_it_was(gallery):
    before, alone = threadpool_info(), list(gallery.classify(UNKNOWNS))
    with ThreadPoolExecutor(4) as pool:
        together = [answer.score for answer in pool.map(gallery.classify_one, UNKNOWNS)]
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
    assert share(gallery, UNKNOWNS, None) >= 0.7
    assert share(gallery, NOTHING, None) == 1


def test_a_large_class_does_not_absorb_unknowns(tmp_path):
    for design in range(8):
        save(plates(design, 3 if design else 100, seed=0), tmp_path / "in" / NAMES[design])
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "in", encoder="dinov2-small")
    assert share(gallery, UNKNOWNS, NAMES[0]) <= 0.04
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
    gallery.add(tmp_path / "in", encoder="dinov2-small")  # or it would spend a minute on SigLIP
    loose = [SHIFTED(plate, random) for design in range(20) for plate in plates(design, 4)]
    nearest = [answer.nearest for answer in gallery.classify(loose)]
    assert np.mean(nearest == np.repeat(NAMES[:20], 4)) >= 0.9


def test_photos_are_named_and_other_kinds_rejected(tmp_path):
    """The subject may lie anywhere and at any angle, so a layout tells nothing."""
    kinds = range(8)
    for kind in kinds:
        save(objects(kind, 4, seed=0), tmp_path / "in" / str(kind))
    gallery = Gallery(tmp_path / "g")
    gallery.add(tmp_path / "in")
    known = list(gallery.classify(image for kind in kinds for image in objects(kind, 5)))
    unknown = list(gallery.classify(objects(kind, 1)[0] for kind in range(8, 38)))
    named = np.array([answer.nearest for answer in known]) == np.repeat(kinds, 5).astype(str)
    scores = (np.array([answer.score for answer in each]) for each in (known, unknown))
    assert not gallery.info().choice.detail_check
    assert oscr(next(scores), named, next(scores)) > 0.93
    assert np.mean([answer.kind == "known" for answer in known]) >= 0.8
    assert np.mean([answer.kind == "unknown" for answer in unknown]) >= 0.7
