"""Set the threshold, and forecast how it will do, from what queries are expected to score."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seenbefore import priors
from seenbefore.tuning.distribution import QUANTILES, ScoreDistribution
from seenbefore.tuning.expectation import Expectation, KnownFrom

OFFERED_RATES = [percent / 100 for percent in (*range(50, 80, 5), *range(80, 100))]
Range = tuple[float, float]
UnknownFrom = Literal["strangers", "classes", "empty frames", "field", "descriptions"]


@dataclass(frozen=True)
class Goal:
    kind: Literal["balanced", "keep-known", "reject-unknown", "threshold"] = "balanced"
    rate: float | None = None  # or the threshold itself


@dataclass(frozen=True)
class Calibration:
    """What is None here was not yet worked out when a gallery had format 3."""

    threshold: float
    known_accepted: float
    unknown_rejected: float
    accuracy: float | None  # of the nearest class, on held-out examples
    known_from: KnownFrom
    unknown_from: UnknownFrom
    known_trials: int
    unknown_trials: int
    trade_off: list[tuple[float, float]]  # known accepted and unknown rejected, at other goals
    floor: float  # the usual score of blanks and noise
    spread: float  # of scores: half the way from the median unknown to the median known
    known_range: Range | None
    unknown_range: Range | None
    usual_score: float | None  # the median of the queries that are accepted
    unknown_share: float  # of queries
    poorer_camera: tuple[float, float] | None = None  # its known accepted and unknown rejected


def calibrate(
    expected: Expectation,
    negatives: np.ndarray,
    goal: Goal,
    accuracy: float | None,
    unknown_share: float,
) -> Calibration:
    """`negatives` are the held-out scores of all the user's own unknowns, worn or not."""
    known = expected.known
    trusted = ScoreDistribution.of(negatives) if len(negatives) >= priors.ENOUGH_NEGATIVES else None
    unknown, threshold = trusted or expected.imagined, expected.balanced_threshold()
    if goal.rate is not None and goal.kind == "threshold":
        threshold = goal.rate
    elif goal.rate is not None and goal.kind == "keep-known":
        threshold = float(known.quantile(1 - goal.rate))
    elif goal.rate is not None and trusted:
        asked = float(trusted.quantile(goal.rate))
        # A few negatives may all be easy ones: they can raise the threshold, but not lower it.
        shown = round(len(negatives) * (1 - goal.rate), 6) >= priors.ENOUGH_ACCEPTED
        threshold = asked if shown else max(asked, threshold)

    accepted, rejected = 1 - float(known.below(threshold)), float(unknown.below(threshold))
    trials = len(negatives) if trusted else expected.hidden_trials
    imagined: UnknownFrom = "classes" if trials else "empty frames"
    if expected.known_from in ("field", "descriptions"):
        imagined = expected.known_from
    return Calibration(
        threshold=float(threshold),
        known_accepted=accepted,
        unknown_rejected=rejected,
        accuracy=accuracy,
        known_from=expected.known_from,
        unknown_from="strangers" if trusted else imagined,
        known_trials=expected.known_trials,
        unknown_trials=trials or len(unknown.scores),
        trade_off=[(r, float(unknown.below(known.quantile(1 - r)))) for r in OFFERED_RATES],
        floor=float(np.median(expected.empty_frames)),
        spread=max((known.median - unknown.median) / 2, 1e-6),
        known_range=_known_range(expected, threshold),
        unknown_range=_range(rejected, rejected, trials)
        if trusted
        else _unknown_range(expected, threshold),
        usual_score=_usual_score(expected, threshold, unknown_share),
        unknown_share=unknown_share,
    )


def rates(expected: Expectation, threshold: float) -> tuple[float, float]:
    """Known accepted and, at best, unknown rejected."""
    return 1 - float(expected.known.below(threshold)), float(expected.imagined.below(threshold))


def _usual_score(expected: Expectation, threshold: float, unknown_share: float) -> float:
    scores = np.r_[expected.known.quantile(QUANTILES), expected.imagined.quantile(QUANTILES)]
    order = np.argsort(scores)
    weights = np.repeat([1 - unknown_share, unknown_share], len(QUANTILES)) * (scores >= threshold)
    shares = weights[order].cumsum()
    return max(threshold, float(scores[order][np.searchsorted(shares, shares[-1] / 2)]))


def _known_range(expected: Expectation, threshold: float) -> Range:
    """A few examples may be easier or harder than those to come, and copies more so."""
    trials = priors.WORTH_OF_COPIES if expected.known_from == "copies" else expected.known_trials
    doubt = priors.DOUBT_OF_LEAD * expected.lead / trials**0.5
    low, high = 1 - expected.known.below(threshold + np.array([doubt, -doubt]))
    return _range(low, high, expected.known_trials)


def _unknown_range(expected: Expectation, threshold: float) -> Range:
    """From as many look-alikes as there may be, to none."""
    at_best = float(expected.imagined.below(threshold))
    alike = float(expected.look_alikes_rejected(np.array([threshold]))[0])
    share = min(1, priors.MOST_LOOK_ALIKES * expected.assumed.look_alikes)
    low = min(at_best, at_best + share * (alike - at_best))
    return _range(low, at_best, expected.hidden_trials or priors.WORTH_OF_COPIES)


def _range(low: float, high: float, trials: int) -> Range:
    """Widened to the ends of Wilson's interval, at one standard error."""

    def end(rate: float, side: int) -> float:
        reach = np.sqrt(max(rate * (1 - rate), 0) * trials + 1 / 4)
        return float(np.clip((rate * trials + 1 / 2 + side * reach) / (trials + 1), 0, 1))

    return end(low, -1), end(high, 1)
