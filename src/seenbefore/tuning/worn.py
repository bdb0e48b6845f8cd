"""A gallery's second way to judge a query, for pictures that are worse than its examples."""

from dataclasses import dataclass, replace

import numpy as np

from seenbefore import priors
from seenbefore.scoring.examples import NEGATIVE, Examples, places
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.wear import WearProbe, WornCopies
from seenbefore.scoring.whitening import Whitening, origin_of
from seenbefore.tuning.expectation import Assumptions, Expectation, needs_copies
from seenbefore.tuning.validation import Trials, cross_validate


@dataclass(frozen=True)
class WornFit:
    probe: WearProbe
    whitening: Whitening
    length: float
    scale: tuple[float, float]  # a gain and an offset, to the scale of clean queries' scores


def wanted_copies(labels: np.ndarray, layouts: bool) -> list[tuple[int, int]]:
    """The row and the number of each worn copy that a fit needs, spread evenly over the classes.
    A further example changes few of them."""
    own = np.flatnonzero(labels != NEGATIVE)
    own = own[np.argsort(places(labels[own]), kind="stable")].tolist()
    fewest, most = priors.WORN_COPY_RANGE
    each = max(priors.WORN_COPIES["design" if layouts else "photo"], -(-fewest // len(own)))
    numbers = range(min(each, priors.MOST_WORN_COPIES))
    return sorted([(row, number) for number in numbers for row in own[:most]][:most])


def fit_worn(
    examples: Examples,
    folds: np.ndarray,
    settings: Settings,
    copies: WornCopies,
    probe: WearProbe,
    empty_frames: Examples,
    assumed: Assumptions,
    clean: Expectation,
) -> tuple[WornFit, Expectation, Trials]:
    """Also what it expects of worn queries, and its held-out known ones; both on the scale of
    `clean` queries' scores."""
    origin = origin_of(examples)
    validation = cross_validate(examples, folds, settings, _with_negatives(examples, copies, probe))
    model, stand_ins = Model.fit(examples, settings, origin, copies.embedded), None
    if needs_copies(validation, len(copies.rows)):
        # The whitening would overlook the very copies that it has learnt from.
        asked = np.arange(len(copies.rows)) % 4 == 0
        unseen = Model.fit(examples, settings, origin, copies.embedded[~asked])
        stand_ins = unseen.score(copies.embedded[asked]).score
    expected = Expectation.of(validation, model.score(empty_frames).score, stand_ins, assumed)
    gain, offset = _scale(expected, clean)
    return (
        WornFit(probe, model.whitening, model.length, (gain, offset)),
        expected.rescaled(gain, offset),
        replace(validation.known, margins=gain * validation.known.margins),
    )


def _scale(worn: Expectation, clean: Expectation) -> tuple[float, float]:
    """On it, both kinds of query have one balanced threshold, and a step from there changes the
    odds of being known alike for both."""
    gain = float(np.clip(worn.steepness / clean.steepness, *priors.WORN_GAINS))
    return gain, clean.balanced_threshold() - gain * worn.balanced_threshold()


def _with_negatives(examples: Examples, copies: WornCopies, probe: WearProbe) -> WornCopies:
    """Negatives that are worn already stand for worn unknowns as they are."""
    negatives = examples.parted()[0]
    rows = np.flatnonzero(probe(negatives))
    embedded = Examples.joined([negatives[rows], copies.embedded])
    return WornCopies(np.r_[rows, copies.rows], embedded)
