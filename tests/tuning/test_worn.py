"""Queries that are worse than the examples, with the real encoder."""

import io

import numpy as np
import pytest
from drawn import KNOWN, NAMES, NOTHING, labels, patch, plates, save
from PIL import Image

from seenbefore import Gallery, priors
from seenbefore.images.wear import flatness, worn_copy
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.wear import with_worn_copies


def on_the_road(plate):
    """By other steps than the gallery's own copies."""
    framed = Image.new("RGB", plate.size, "#222")
    framed.paste(plate.crop((8, 14, 312, 146)), (8, 14))
    small = framed.rotate(2, fillcolor="#333").resize((72, 36), Image.Resampling.BOX)
    small.point(lambda value: 20 + value**1.2 / 6).save(file := io.BytesIO(), "WEBP", quality=60)
    return file.getvalue()


ROAD = [on_the_road(plate) for design in range(10) for plate in plates(design, 3)]
TRUTH = [NAMES[design] if design in KNOWN else None for design in range(10) for _ in range(3)]


def test_a_poor_cameras_pictures_are_named_and_clean_ones_lose_nothing(gallery, monkeypatch):
    clean = [plate for design in range(10) for plate in plates(design, 1)]
    poor, answers = list(gallery.classify(ROAD)), list(gallery.classify(clean))
    assert all(answer.worn for answer in poor) and sum(a.worn for a in answers) <= 1
    right = np.mean([answer.label == truth for answer, truth in zip(poor, TRUTH, strict=True)])
    expected = gallery.info().expected
    assert expected.poorer_camera.known_accepted < expected.known_accepted

    monkeypatch.setattr(priors, "WORN_FROM", {"design": 1e9})
    gallery.tune(balanced=True)
    assert right >= 0.75 > 0.55 > np.mean(np.array(labels(gallery, ROAD)) == TRUTH)
    for before, after in zip(answers, gallery.classify(clean), strict=True):
        assert before.worn or before.score == after.score


def test_a_lenient_goal_lets_in_no_more_worn_unknowns_than_it_must(gallery):
    gallery.tune(keep_known=0.99)
    assert not any(labels(gallery, NOTHING))
    assert labels(gallery, ROAD[18:]).count(None) >= 6


def test_evaluate_and_explain_judge_them_as_classify_does(gallery, tmp_path):
    queries = [*(Image.open(io.BytesIO(each)) for each in ROAD[:3]), *plates(0, 2)]
    paths = save(queries[::-1], tmp_path / "test" / NAMES[0], ".png")
    answers = list(gallery.classify(paths))
    reliability = gallery.evaluate(tmp_path / "test", compare="kernel").reliability
    assert sum(each.answers * each.probability for each in reliability.bins) == pytest.approx(
        sum(answer.probability for answer in answers), abs=1e-3
    )
    explained = gallery.explain(paths[-1]).prediction
    assert explained.worn and explained.score == pytest.approx(answers[-1].score, abs=1e-4)


def test_worn_negatives_count_as_they_will_be_judged(gallery):
    strays = [on_the_road(plates(design, 1)[0]) for design in range(10, 40)]
    gallery.add(strays[:18], unknown=True)
    gallery.tune(reject_unknown=0.6)
    assert np.mean([label is None for label in labels(gallery, strays[18:])]) == pytest.approx(
        0.6, abs=0.3
    )


def test_beside_drawings_any_photo_is_from_another_camera(tmp_path):
    def drawing(plate):
        return plate.quantize(6).convert("RGB")

    for design in KNOWN:
        save([drawing(plates(design, 1, seed=0)[0])], tmp_path / "in" / NAMES[design], ".png")
    (gallery := Gallery(tmp_path / "g")).add(tmp_path / "in")
    (photo,) = plates(2, 1)
    assert flatness(drawing(photo)) > 0.3 > 0.03 > flatness(photo)
    for _ in range(2):  # the second answer comes from the cache
        answers = list(gallery.classify(save([photo], tmp_path), cache=True))
        assert (answers[0].worn, answers[0].label) == (True, NAMES[2])
    assert not gallery.classify_one(drawing(photo)).worn


def test_turned_plates_are_known_only_when_asked(gallery):
    turned = [plates(d, 1)[0].rotate(90 * (d % 3 + 1), expand=True) for d in KNOWN]
    assert labels(gallery, turned).count(None) >= 5
    assert gallery.tune(any_orientation=True).choice.any_orientation
    assert sum(np.array(labels(gallery, turned)) == NAMES[:6]) >= 5
    scores = [
        a.score for a in gallery.classify(turned[0].rotate(a, expand=True) for a in (0, 90, 180))
    ]
    assert scores == pytest.approx([scores[0]] * 3, abs=1e-3)
    assert gallery.explain(turned[0]).maps


@pytest.mark.parametrize("size", [(1, 1), (2, 448), (448, 3), (30, 20), (448, 448)])
def test_any_image_has_worn_copies_and_they_depend_on_it_alone(size):
    image = plates(0, 1)[0].resize(size)
    copies = [worn_copy(image, number).tobytes() for number in range(12)]
    assert copies[3] == worn_copy(image.copy(), 3).tobytes() and len(set(copies)) > 8


def test_a_whitening_learns_all_of_wear_but_the_fading_of_a_class():
    random = np.random.default_rng(0)
    examples = Examples(np.arange(4), random.normal(size=(4, 50)))
    copies = Examples(np.arange(4), 0.5 * examples.vectors + random.normal(0, 0.1, (4, 50)) + 3)
    restored = with_worn_copies(examples, copies, np.zeros(50)).vectors[::2]
    shift = (copies.vectors - examples.vectors).mean(axis=0)
    for centre, copy, ours in zip(examples.vectors, copies.vectors, restored, strict=True):
        assert (ours - shift) @ centre == pytest.approx(centre @ centre)
        assert ours - copy == pytest.approx(centre * ((ours - copy) @ centre) / (centre @ centre))


def test_square_images_are_seen_at_eight_angles(quick):
    assert "8 times" in quick.tune(any_orientation=True).choice.description
    image = Image.fromarray(patch(0))
    upright, turned = quick.classify([image, image.rotate(90)])
    assert turned.score == pytest.approx(upright.score, abs=0.02) and turned.nearest == "a"
    assert not quick.tune(any_orientation=False).choice.any_orientation
