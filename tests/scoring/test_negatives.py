import numpy as np
import pytest
from drawn import patch, save

from seenbefore import Gallery
from seenbefore.scoring.scorers import SCORERS
from seenbefore.synthetic import draw_plate, invent_designs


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
