"""The first guess and the search, on made-up embeddings in which the right choice is known."""

import numpy as np

from seenbefore.arrays import unit
from seenbefore.encoders.encoder_set import EncoderSet
from seenbefore.encoders.spec import COLOUR, Shape
from seenbefore.scoring.examples import Examples
from seenbefore.tuning.first_guess import first_guess
from seenbefore.tuning.search import Configuration, CrossValidator, choose_views

ENCODERS, SHAPE = EncoderSet("auto"), Shape(224, 224)
MAIN, OTHER, HELPER = ENCODERS.views[0], ENCODERS.views[1], ENCODERS.views[-2]
GRIDS = [view for view in ENCODERS.views if view.pooling == "grid"]


def guess(gap, moved, classes=6):
    """Classes lie a cosine distance of `gap` apart, and a crop moves an image by `moved`."""
    originals = np.c_[np.full(classes, (1 - gap) ** 0.5), gap**0.5 * np.eye(classes)]
    crops = iter([(1 - moved) * originals])
    return first_guess(ENCODERS.views, originals, crops, np.arange(classes))


def test_the_first_guess_follows_how_crowded_the_classes_are():
    assert guess(gap=0.6, moved=0.06) == {MAIN: 1}
    assert list(guess(gap=0.3, moved=0.1)) == [MAIN, HELPER, COLOUR]
    assert 0 < guess(gap=0.3, moved=0.06)[HELPER] < guess(gap=0.3, moved=0.1)[HELPER]
    assert list(guess(gap=0.1, moved=0.1)) == GRIDS[:2]


def test_a_lone_class_is_a_design_if_a_crop_changes_it_much():
    assert list(guess(gap=0.5, moved=0.25, classes=1)) == GRIDS[:2]
    assert guess(gap=0.5, moved=0.05, classes=1) == {MAIN: 1}


def chosen(looks, classes=16, each=8, noise=0.5):
    """`looks` has, for each view, the look that it sees in each class."""
    random, labels = np.random.default_rng(0), np.arange(classes).repeat(each)
    validator = CrossValidator(ENCODERS, np.arange(len(labels)) % 4, lambda: None)
    validator.pooled[SHAPE] = {}
    for view, look in looks.items():
        centres = random.normal(size=(classes, 24))[look(labels)]
        vectors = unit(centres + noise * random.normal(size=centres.shape))
        validator.pooled[SHAPE][view] = Examples(labels, vectors)
    return set(choose_views(validator, Configuration.usual(SHAPE, {MAIN: 1.0})).weights)


def test_the_search_leaves_a_guess_that_cannot_tell_the_classes_apart():
    assert chosen({MAIN: lambda c: 0 * c, OTHER: lambda c: c, HELPER: lambda c: 0 * c}) == {OTHER}


def test_the_search_joins_views_that_each_tell_half():
    looks = {MAIN: lambda c: c // 4, OTHER: lambda c: 0 * c, HELPER: lambda c: c % 4}
    assert chosen(looks) == {MAIN, HELPER}


def test_the_search_keeps_the_guess_against_a_view_that_is_only_as_good():
    assert chosen({MAIN: lambda c: c, OTHER: lambda c: c}, each=4, noise=0.3) == {MAIN}


def test_colour_is_never_chosen_alone():
    assert chosen({MAIN: lambda c: c // 2, COLOUR: lambda c: c}) == {MAIN, COLOUR}


def test_the_first_guess_takes_more_crops_only_while_it_is_in_doubt():
    originals, random = (
        np.c_[np.full(12, 0.5**0.5), 0.5**0.5 * np.eye(12)],
        np.random.default_rng(0),
    )

    def rounds_left(moved):
        crops = iter((1 - random.normal(moved, moved / 4, (8, 12, 1))) * originals)
        first_guess(ENCODERS.views, originals, crops, np.arange(12))
        return len(list(crops))

    assert (rounds_left(0.03), rounds_left(0.1)) == (6, 0)
