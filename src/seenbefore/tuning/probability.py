"""The chance that an answer is right.

    P(known | score) = sigmoid(slope (score - even) + ln((1 - share) / share))
    P(named right | known, margin) = sigmoid(sharpness * margin)

for a `share` of unknowns among the queries. A class is the right answer if both hold, and
"unknown" if the first does not. The margin is the best class's lead over the next.
"""

from dataclasses import dataclass

import numpy as np

from seenbefore import priors
from seenbefore.arrays import sigmoid, softmax
from seenbefore.tuning.distribution import QUANTILES
from seenbefore.tuning.expectation import Expectation
from seenbefore.tuning.validation import Trials

STEPS = 2 ** np.linspace(-3, 3, 37)  # times a first guess


@dataclass(frozen=True)
class ProbabilityCurve:
    even: float  # the score that known and unknown queries are equally likely to get
    slope: float
    sharpness: float

    @classmethod
    def fit(cls, expected: Expectation, tried: Trials) -> "ProbabilityCurve":
        """By maximum likelihood on a grid; an optimiser would take longer to import."""
        known, lead = expected.known.quantile(QUANTILES), expected.lead
        scores = np.linspace(expected.imagined.median - 2 * lead, known[-1] + lead, 256)
        unknown = np.interp(QUANTILES, expected.rejected(scores), scores)
        evens = np.linspace(np.median(unknown), np.median(known), 33)[:, None, None]
        slopes = np.minimum(STEPS * 4, priors.STEEPEST_ODDS)[:, None] / lead
        losses = _loss(slopes * (known - evens)) + _loss(slopes * (evens - unknown))
        even, slope = np.unravel_index(losses.argmin(), losses.shape)

        guesses = STEPS * priors.MARGIN_ODDS / lead
        signed = np.where(tried.right, 1, -1) * tried.margins
        losses = _loss(guesses[:, None] * signed) + priors.MARGIN_TRUST * np.log(STEPS) ** 2
        return cls(evens[even].item(), slopes[slope].item(), guesses[losses.argmin()].item())

    def __call__(
        self, scores: np.ndarray, margins: np.ndarray, accepted: np.ndarray, share: float
    ) -> np.ndarray:
        known = self._known(scores, share)
        return np.where(accepted, known * sigmoid(self.sharpness * margins), 1 - known)

    def distribution(self, scores: np.ndarray, share: float) -> np.ndarray:
        """From one query's score for each class to the chance of each, and last that of none."""
        known = self._known(scores.max(keepdims=True), share)
        return np.r_[known * softmax(self.sharpness * scores), 1 - known]

    def _known(self, scores: np.ndarray, share: float) -> np.ndarray:
        return sigmoid(self.slope * (scores - self.even) + np.log((1 - share) / share))


def _loss(logits: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, -logits).sum(axis=-1)
