"""Set the threshold, and forecast how it will do, from held-out scores."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.tuning.validation import Trials, Validation

OFFERED_RATES = [percent / 100 for percent in (*range(50, 80, 5), *range(80, 100))]
QUANTILES = (np.arange(64) + 0.5) / 64


class Assumptions(NamedTuple):
    """What a few examples cannot tell. Scores are in leads: 0 is the median unknown, and 1 the
    mean held-out example or, failing those, the mean cropped copy."""

    look_alikes: float  # the share of unknowns that are closer than other classes are
    scatter: float  # the standard deviation of known images
    copy_credit: float  # the mean of known images, where cropped copies are at 1
    least_accepted: float
    trusted_negatives: int

    def as_in_the_thesis(self) -> "Assumptions":
        """Plain balanced accuracy, against the user's negatives if there are any."""
        least = priors.LEAST_ACCEPTED_IN_THESIS
        return self._replace(look_alikes=0, least_accepted=least, trusted_negatives=1)

    @classmethod
    def about(cls, classes: int, layouts: bool) -> "Assumptions":
        """Designs come in families, and a crop changes them more than it changes a photo."""
        kind = "design" if layouts else "photo"
        usual, among_few = priors.LOOK_ALIKES[kind]
        scatter, credit = priors.SCATTER[kind], float(np.interp(classes, *priors.COPY_CREDIT[kind]))
        if layouts and classes == 1:
            scatter, credit = priors.LONE_DESIGN
        limits = priors.LEAST_KNOWN_ACCEPTED, priors.TRUSTED_NEGATIVES
        return cls(usual + among_few / classes, scatter, credit, *limits)


@dataclass(frozen=True)
class Goal:
    kind: Literal["balanced", "keep-known", "reject-unknown"] = "balanced"
    rate: float | None = None


@dataclass(frozen=True)
class Calibration:
    threshold: float
    known_accepted: float
    unknown_rejected: float
    accuracy: float | None  # of the nearest class, on held-out examples
    known_from: Literal["examples", "copies"]
    unknown_from: Literal["strangers", "classes", "empty frames"]
    known_trials: int
    unknown_trials: int
    trade_off: list[tuple[float, float]]  # known accepted and unknown rejected, at other goals
    floor: float  # the usual score of blanks and noise
    spread: float  # of scores: half the way from the median unknown to the median known


@dataclass(frozen=True)
class ScoreDistribution:
    """A smoothed distribution of scores: a few samples must not pin a threshold to one of them."""

    scores: np.ndarray
    weights: np.ndarray
    bandwidth: float

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray | None = None) -> "ScoreDistribution":
        weights = np.full(len(scores), 1 / len(scores)) if weights is None else weights
        deviation = max(float(np.sqrt(weights @ (scores - weights @ scores) ** 2)), 1e-4)
        return cls(
            scores,
            weights,
            deviation * (priors.BANDWIDTH * len(scores) ** -0.3 + 0.2 / len(scores)),
        )

    def below(self, thresholds: np.ndarray | float) -> np.ndarray:
        distances = (np.asarray(thresholds)[..., None] - self.scores) / self.bandwidth
        return (1 + np.tanh(distances / 2)) @ self.weights / 2

    def quantile(self, share: np.ndarray | float) -> np.ndarray:
        reach = 12 * self.bandwidth
        grid = np.linspace(self.scores.min() - reach, self.scores.max() + reach, 1024)
        return np.asarray(np.interp(share, self.below(grid), grid))


def calibrate(
    validation: Validation,
    empty_frames: np.ndarray,
    copies: np.ndarray | None,
    goal: Goal,
    assumed: Assumptions,
) -> Calibration:
    """`empty_frames` and `copies` are the full gallery's scores for images of nothing and for
    cropped copies of examples; give `copies` only if `needs_copies`."""
    hidden, negatives = validation.hidden, validation.negatives
    imagined = _spread(hidden) if len(hidden) else ScoreDistribution.of(empty_frames)
    known = _known(validation.known, copies, float(imagined.quantile(0.5)), assumed)
    real = _spread(negatives) if len(negatives) else None
    trusted = real if len(negatives) >= priors.ENOUGH_NEGATIVES else None
    unknown = trusted or imagined

    trust = len(negatives) / (len(negatives) + assumed.trusted_negatives)
    threshold = _balanced(known, imagined, assumed, real, trust)
    # Empty frames that score as high as examples do are one of the user's classes.
    stray = empty_frames[empty_frames < known.quantile(1 - priors.LEAST_KNOWN_ACCEPTED)]
    threshold = max(threshold, stray.max(initial=-np.inf) + known.bandwidth)
    if goal.rate is not None and goal.kind == "keep-known":
        threshold = float(known.quantile(1 - goal.rate))
    elif goal.rate is not None and trusted:
        asked = float(trusted.quantile(goal.rate))
        # A few negatives may all be easy ones: they can raise the threshold, but not lower it.
        shown = round(len(negatives) * (1 - goal.rate), 6) >= priors.ENOUGH_ACCEPTED
        threshold = asked if shown else max(asked, threshold)

    tried = validation.known
    spread = max(float(known.quantile(0.5) - unknown.quantile(0.5)) / 2, 1e-6)
    return Calibration(
        threshold=float(threshold),
        known_accepted=1 - float(known.below(threshold)),
        unknown_rejected=float(unknown.below(threshold)),
        accuracy=float(tried.weights @ tried.right) if copies is None else None,
        known_from="examples" if copies is None else "copies",
        unknown_from="strangers" if trusted else "classes" if len(hidden) else "empty frames",
        known_trials=len(tried if copies is None else copies),
        unknown_trials=len(unknown.scores),
        trade_off=[(r, float(unknown.below(known.quantile(1 - r)))) for r in OFFERED_RATES],
        floor=float(np.median(empty_frames)),
        spread=spread,
    )


def _known(
    tried: Trials, copies: np.ndarray | None, floor: float, assumed: Assumptions
) -> ScoreDistribution:
    """The held-out scores, mixed with an assumed normal distribution while they are few."""
    bell = assumed.scatter * np.array([NormalDist().inv_cdf(share) for share in QUANTILES])
    if copies is not None:
        return ScoreDistribution.of(floor + (copies.mean() - floor) * (assumed.copy_credit + bell))
    mean = tried.weights @ tried.scores
    doubt = priors.TRUSTED_KNOWN**2 / (priors.TRUSTED_KNOWN**2 + len(tried) ** 2)
    weights = np.r_[(1 - doubt) * tried.weights, np.full(len(bell), doubt / len(bell))]
    return ScoreDistribution.of(np.r_[tried.scores, mean + (mean - floor) * bell], weights)


def needs_copies(validation: Validation, examples: int) -> bool:
    """Whether too few examples could be held out to speak for the rest."""
    return len(validation.known) < min(priors.ENOUGH_KNOWN, examples / 2)


def _spread(trials: Trials) -> ScoreDistribution:
    return ScoreDistribution.of(trials.scores, trials.weights)


def _balanced(
    known: ScoreDistribution,
    imagined: ScoreDistribution,
    assumed: Assumptions,
    real: ScoreDistribution | None,
    trust: float,
) -> float:
    """The threshold with the best mean of known accepted and unknown rejected.

    Real unknowns come closer than a gallery's classes come to each other, so a share of the
    imagined ones are look-alikes, scoring anywhere between a hidden class and a known image.
    """
    share, highest = assumed.look_alikes, known.quantile(1 - assumed.least_accepted)
    thresholds = np.linspace(known.quantile(0.001), highest, 256)
    far, near = imagined.quantile(QUANTILES)[:, None], known.quantile(QUANTILES)
    gaps = np.maximum(near - far, 1e-6)
    look_alikes = ((thresholds[:, None, None] - far) / gaps).clip(0, 1).mean(axis=(1, 2))
    rejected = (1 - share) * imagined.below(thresholds) + share * look_alikes
    if real:
        rejected += trust * (real.below(thresholds) - rejected)
    gains = rejected - known.below(thresholds)
    return float(thresholds[gains >= gains.max() - priors.FLAT_TOP].mean())
