"""A gallery's second way to judge a query, for pictures that are worse than its examples."""

from dataclasses import dataclass

import numpy as np

from seenbefore import priors
from seenbefore.scoring.examples import Examples, rows_in_turns
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.wear import ScoreMap, WearProbe, WornCopies
from seenbefore.scoring.whitening import Whitening, origin_of
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.expectation import Assumptions, Expectation, needs_copies
from seenbefore.tuning.validation import Trials, cross_validate


@dataclass(frozen=True)
class WornFit:
    probe: WearProbe
    whitening: Whitening
    length: float
    scale: ScoreMap
    floor: float  # the usual score of blanks and noise


def wanted_copies(labels: np.ndarray, config: TunedConfig) -> list[tuple[int, int]]:
    """The row and the number of each worn copy that a fit needs, spread evenly over the classes.
    A further example changes few of them."""
    own = rows_in_turns(labels).tolist()
    fewest, most = priors.WORN_COPY_RANGE
    most = priors.STRONG_WORN_COPIES if config.text_gain else most
    each = max(priors.WORN_COPIES["design" if config.layouts else "photo"], -(-fewest // len(own)))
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
    """Also what it expects of worn queries, and its held-out known ones. The former is on the
    scale of `clean` queries' scores."""
    origin = origin_of(examples)
    validation = cross_validate(examples, folds, settings, _with_negatives(examples, copies, probe))
    model, stand_ins = Model.fit(examples, settings, origin, copies.embedded), None
    if needs_copies(validation, len(copies.rows)):
        # The whitening would overlook the very copies that it has learnt from.
        asked = np.arange(len(copies.rows)) % 4 == 0
        unseen = Model.fit(examples, settings, origin, copies.embedded[~asked])
        stand_ins = unseen.score(copies.embedded[asked])
    expected = Expectation.of(validation, model.score(empty_frames).score, stand_ins, assumed)
    expected = expected.rescaled(scale := _scale(expected, clean))
    floor = float(np.median(expected.empty_frames))
    return WornFit(probe, model.whitening, model.length, scale, floor), expected, validation.known


def _scale(worn: Expectation, clean: Expectation) -> ScoreMap:
    """On it, both kinds of query have one balanced threshold, and their unknowns lie equally far
    below. So a goal that lowers the threshold lets in no more of one kind than of the other."""
    own, common = worn.balanced_threshold(), clean.balanced_threshold()
    gain = (common - clean.imagined.median) / max(own - worn.imagined.median, 1e-6)
    return ScoreMap(own, common, float(np.clip(gain, *priors.WORN_GAINS)))


def _with_negatives(examples: Examples, copies: WornCopies, probe: WearProbe) -> WornCopies:
    """Negatives that are worn already stand for worn unknowns as they are."""
    negatives = examples.parted()[0]
    rows = np.flatnonzero(probe(negatives))
    embedded = Examples.joined([negatives[rows], copies.embedded])
    return WornCopies(np.r_[rows, copies.rows], embedded)
