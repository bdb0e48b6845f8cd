"""When the strong encoder is kept, on made-up features."""

import numpy as np
import pytest

from seenbefore.arrays import unit
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.registry import DEFAULT_VIT, STRONG_VIEWS, TEXT_VIEW
from seenbefore.encoders.spec import COLOUR, Shape
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.name_evidence import NameEvidence
from seenbefore.tuning import stronger
from seenbefore.tuning.search import Configuration, CrossValidator, gains

SHAPE, SMALL = Shape(224, 224), DEFAULT_VIT.views[0]
LABELS = np.arange(30).repeat(4)
CENTRES = unit(np.random.default_rng(0).normal(size=(3, 30, 160)))


def seen(small, strong, seed):
    """In each view, with that much noise."""
    noise = unit(np.random.default_rng(seed).normal(size=(3, len(LABELS), 160)))
    vectors = unit(CENTRES[:, LABELS] + np.array([small, strong, 9])[:, None, None] * noise)
    views = (SMALL, *STRONG_VIEWS)
    return {v: Examples(LABELS, x.astype("f4")) for v, x in zip(views, vectors, strict=True)}


def contest(clean, worn, names=False):
    asked = []

    def wear(views):
        asked.append(views)
        return np.arange(len(LABELS)), seen(*worn, 2)

    validator = CrossValidator(EncoderSet("auto"), np.arange(len(LABELS)) % 4, lambda: None, wear)
    validator.pooled[SHAPE], small = seen(*clean, 1), Configuration.usual(SHAPE, {SMALL: 1.0})
    if names:
        means = validator.pooled[SHAPE][TEXT_VIEW].class_means()
        validator.names = NameEvidence.fit(means, dict(enumerate(0.08 * CENTRES[1, :, None])))

    wanted = stronger.leaves_errors(validator, small, len(LABELS))
    usual = stronger.with_text_view(small, small.weights)
    return wanted and stronger.contest(validator, small, usual)[1], bool(asked)


@pytest.mark.parametrize(
    ("clean", "worn", "kept", "worn_out"),
    [
        ((1.7, 1.5), (2.2, 2.2), True, True),
        ((0.8, 0.5), (1.2, 1.2), False, False),  # the small encoder makes no errors
        ((1.7, 9), (2.2, 9), False, False),
    ],
)
def test_it_is_kept_where_it_removes_errors(clean, worn, kept, worn_out):
    assert contest(clean, worn) == (kept, worn_out)


def test_it_must_hold_on_worn_copies_too():
    assert contest((1.7, 4), (2.2, 4))[0]
    assert not contest((1.7, 4), (1.2, 99))[0]


def test_names_can_win_it_a_place():
    assert not contest((1.7, 5), (2.2, 5))[0]
    assert contest((1.7, 5), (2.2, 5), names=True)[0]


def test_varieties_lean_on_it_most_and_its_view_ends_the_embedding():
    small = Configuration.usual(SHAPE, {SMALL: 1.0})
    plain, varied = (
        stronger.with_text_view(small, guess).weights[TEXT_VIEW]
        for guess in ({SMALL: 1}, {SMALL: 1, COLOUR: 0.2})
    )
    assert plain < 1 < varied
    assert list(gains({TEXT_VIEW: 1, SMALL: 1}, seen(1, 1, 0))) == [SMALL, TEXT_VIEW]
