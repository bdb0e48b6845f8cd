"""Fit everything that a set of examples decides, once the views and the scorer are chosen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.model import Model
from seenbefore.scoring.scorers import SCORERS
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import Whitening, origin_of
from seenbefore.tuning.calibration import Assumptions, Calibration, Goal, calibrate, needs_copies
from seenbefore.tuning.confidence import best_scale
from seenbefore.tuning.validation import cross_validate

FEWEST_FOR_CONFIDENCE = 2  # classes; a lone one always has all the confidence


@dataclass(frozen=True)
class Fit:
    settings: Settings
    whitening: Whitening
    calibration: Calibration
    length: float  # of a usual example, in the scorer's space
    sizes: tuple[int, ...] = ()  # the gallery's examples, classes and negatives at the time

    @property
    def predates_checksums(self) -> bool:
        return not self.settings.negatives_lower_scores  # both came with format 3

    def model(self, examples: Examples, mapped: bool = False) -> Model:
        return Model(examples, self.whitening, self.settings, self.length, mapped)


@dataclass(frozen=True)
class Fitter:
    examples: Examples
    folds: np.ndarray
    layouts: bool  # whether the classes are designs
    empty_frames: Examples
    cropped_copies: Callable[[], Examples]  # embedded only if too few examples can be held out

    def fit(self, settings: Settings, goal: Goal) -> Fit:
        examples = self.examples
        own = examples.labels[examples.labels != NEGATIVE]
        classes = len(np.unique(own))
        if classes < FEWEST_FOR_CONFIDENCE:
            settings = replace(settings, reject_by="distance")
        if settings.reject_by == "confidence":
            settings = replace(settings, scale=best_scale(examples, self.folds, settings))
        validation = cross_validate(examples, self.folds, settings)
        model = Model.fit(examples, settings, origin_of(examples))
        copies = self.cropped_copies() if needs_copies(validation, len(own)) else None
        assumed = Assumptions.about(classes, self.layouts)
        if classes > 1 and not SCORERS[settings.scorer].whitened:
            assumed = assumed.as_in_the_thesis()
        calibration = calibrate(
            validation,
            model.score(self.empty_frames).score,
            None if copies is None else model.score(copies).score,
            goal,
            assumed,
        )
        return Fit(settings, model.whitening, calibration, model.length)
