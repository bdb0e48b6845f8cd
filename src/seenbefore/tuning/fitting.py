"""Fit everything that a set of examples decides, once the views and the scorer are chosen."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from seenbefore import priors
from seenbefore.errors import MissingWeights
from seenbefore.scoring.descriptions import Descriptions
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.model import Model, Scores
from seenbefore.scoring.scorers import SCORERS, is_own
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.texts import Texts
from seenbefore.scoring.wear import ScoreMap, WearProbe, WornCopies
from seenbefore.scoring.whitening import Whitening, origin_of
from seenbefore.tuning.calibration import Calibration, Goal, calibrate, rates
from seenbefore.tuning.cascade import Cascade, CascadeFitter, Outlook
from seenbefore.tuning.confidence import best_scale
from seenbefore.tuning.config import TunedConfig
from seenbefore.tuning.expectation import Assumptions, Expectation, needs_copies
from seenbefore.tuning.field import Field
from seenbefore.tuning.probability import ProbabilityCurve
from seenbefore.tuning.validation import Trials, Validation, cross_validate
from seenbefore.tuning.worn import WornFit, fit_worn

DESCRIBED_SCALE = 0.5, 10.0  # where there are only descriptions: scores mostly lie from 0 to 1


@dataclass(frozen=True)
class Fit:
    settings: Settings
    whitening: Whitening
    calibration: Calibration
    length: float  # of a usual example, in the scorer's space
    near_copy: float  # the distance within which examples count as one
    worn: WornFit | None
    curves: tuple[ProbabilityCurve, ...]  # for clean queries, then worn ones; none in format 3
    anchors: tuple[float, float] | None  # the usual unknown's score, and the usual known's lead
    sizes: tuple[int, ...] = ()  # its examples, classes, negatives and counted names at the time
    text_scale: tuple[float, float] | None = None  # see `Descriptions.scale`; came with format 5
    cascade: Cascade | None = None  # came with format 5
    descriptions: Descriptions | None = None  # stored apart, as `settings.names` is
    scale: ScoreMap | None = None  # only that of a first stage has one

    @classmethod
    def of_descriptions(cls, width: int, goal: Goal, field: Field | None) -> "Fit":
        """For a gallery whose classes have no examples."""
        scale = DESCRIBED_SCALE
        expected = clean = Expectation.of_descriptions(*scale)
        share = priors.UNKNOWN_SHARE
        if field:
            expected, share = field.expectation(clean, clean)
        calibration = calibrate(expected, expected.negatives, goal, None, share)
        curves = (ProbabilityCurve.fit(expected, Trials.none()),)
        anchors = clean.imagined.median, clean.lead
        space = Whitening.plain(width)
        return cls(Settings(), space, calibration, 1, 0, None, curves, anchors, text_scale=scale)

    def with_texts(self, texts: Texts) -> "Fit":
        described = texts.descriptions
        if described and self.text_scale:
            described = replace(described, scale=self.text_scale)
        settings = replace(self.settings, names=texts.names)
        cascade = None if described else self.cascade  # its first stage cannot read them
        return replace(self, settings=settings, descriptions=described, cascade=cascade)

    def first_stage(self) -> "Fit":
        own, settings = self.cascade, replace(self.settings, names=None)
        assert own
        return replace(
            self, settings=settings, whitening=own.whitening, length=own.length, scale=own.scale,
            worn=None, cascade=own.earlier,
        )  # fmt: skip

    def settled(self, queries: Examples, scores: Scores) -> np.ndarray:
        """Whether the first stage's `scores` stand."""
        assert self.cascade
        clear = self.cascade.exits.taken(scores.score - self.calibration.threshold, scores.margin)
        return clear & ~self.cascade.probe(queries)

    @property
    def predates_checksums(self) -> bool:
        return not self.settings.negatives_lower_scores  # both came with format 3

    @property
    def predates_wear(self) -> bool:
        return self.anchors is None  # both came with format 4

    def is_worn(self, queries: Examples) -> np.ndarray:
        return self.worn.probe(queries) if self.worn else np.zeros(len(queries), bool)

    def probabilities(self, scores: Scores, worn: bool) -> np.ndarray:
        """That each answer is right; NaN from a fit that has no curves."""
        if not self.curves:
            return np.full(len(scores.score), np.nan)
        accepted, share = scores.score >= self.calibration.threshold, self.calibration.unknown_share
        return self.curves[worn](scores.score, scores.margin, accepted, share)

    def space(self, worn: bool) -> Whitening:
        return self.worn.whitening if worn and self.worn else self.whitening

    def model(self, examples: Examples, worn: bool = False, mapped: bool = False) -> Model:
        """For `worn` queries, or for clean ones."""
        described = self.descriptions
        if worn and (own := self.worn):
            settings = replace(self.settings, worn=True)
            return Model(
                examples, own.whitening, settings, own.length, mapped, own.scale, described
            )
        return Model(
            examples, self.whitening, self.settings, self.length, mapped, self.scale, described
        )


@dataclass(frozen=True)
class Fitter:
    examples: Examples  # less their near-copies
    folds: np.ndarray
    near_copy: float
    config: TunedConfig
    empty_frames: Examples
    cropped_copies: Callable[[], Examples]  # embedded only if too few examples can be held out
    worn_copies: Callable[[], WornCopies]  # and these only for a scorer that uses them
    cascades: CascadeFitter | None = None

    def fit(self, settings: Settings, goal: Goal, field: Field | None = None) -> Fit:
        examples, own = self.examples, self.examples.labels[self.examples.labels != NEGATIVE]
        classes = len(np.unique(own))
        if classes == 1:  # it has all the confidence, and its scores are on another scale
            if settings.reject_by == "confidence" and goal.kind == "threshold":
                goal = Goal()
            settings, field = replace(settings, reject_by="distance"), None
        if settings.reject_by == "confidence":
            settings = replace(settings, scale=best_scale(examples, self.folds, settings))
        assumed = Assumptions.about(classes, self.config.layouts)
        if classes > 1 and not SCORERS[settings.scorer].whitened:
            assumed = assumed.as_in_the_thesis()

        validation = cross_validate(examples, self.folds, settings)
        model = Model.fit(examples, settings, origin_of(examples))
        copies = self.cropped_copies() if needs_copies(validation, len(own)) else None
        probe = None
        if is_own(settings):
            config = self.config
            probe = WearProbe.fit(
                examples,
                self.worn_copies(),
                priors.WORN_FROM["design" if config.layouts else "photo"],
                config.flatness / 2 if config.drawings else 0,
                examples.vectors.shape[1] - config.unread_when_worn,
            )
        clean = Expectation.of(
            self._without_worn_negatives(validation, probe),
            model.score(self.empty_frames).score,
            None if copies is None else model.score(copies),
            assumed,
        )
        expectations, tried, worn = [clean], [validation.known], None
        if probe:
            poorer = assumed.when_worn(self.config.layouts) if classes > 1 else assumed
            worn, expected, known = fit_worn(
                examples,
                self.folds,
                replace(settings, unread_when_worn=self.config.unread_when_worn),
                self.worn_copies(),
                probe,
                self.empty_frames,
                poorer,
                clean,
            )
            expectations, tried = [clean, expected], [*tried, known]

        negatives = np.concatenate([each.negatives for each in expectations])
        share = priors.UNKNOWN_SHARE
        if field:
            there, share = field.expectation(clean, expectations[-1])
            expectations = [replace(there, negatives=negatives)] * len(expectations)
        named = float(tried[0].weights @ tried[0].right) if copies is None else None
        calibration = calibrate(expectations[0], negatives, goal, named, share)
        if worn and not field:
            poorer_camera = rates(expectations[1], calibration.threshold)
            calibration = replace(calibration, poorer_camera=poorer_camera)
        curves = tuple(map(ProbabilityCurve.fit, expectations, tried))
        anchors = clean.imagined.median, clean.lead
        gain = priors.DESCRIBED_CREDIT * clean.lead / priors.DESCRIBED_GAP
        cascade = None
        if self.cascades and probe:
            outlook = Outlook(validation, calibration.threshold, share, field.worn if field else 0)
            with suppress(MissingWeights):  # it only saves time, and must not stop an erasing
                worn_copies = self.worn_copies()
                cascade = self.cascades.fit(examples, self.folds, settings, worn_copies, outlook)
        return Fit(
            settings,
            model.whitening,
            calibration,
            model.length,
            self.near_copy,
            worn,
            curves,
            anchors,
            text_scale=(clean.balanced_threshold(), gain),
            cascade=cascade,
        )

    def _without_worn_negatives(
        self, validation: Validation, probe: WearProbe | None
    ) -> Validation:
        """Those are judged as worn queries are."""
        if not probe:
            return validation
        negatives = validation.negatives
        return replace(validation, negatives=negatives[~probe(self.examples[negatives.rows])])
