"""A smoothed distribution of scores: a few samples must not pin a threshold to one of them."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from seenbefore import priors

QUANTILES = (np.arange(64) + 0.5) / 64
BELL = np.array([NormalDist().inv_cdf(share) for share in QUANTILES])


@dataclass(frozen=True)
class ScoreDistribution:
    scores: np.ndarray
    weights: np.ndarray  # they sum to 1
    bandwidth: float

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray | None = None) -> "ScoreDistribution":
        weights = np.full(len(scores), 1 / len(scores)) if weights is None else weights
        deviation = max(float(np.sqrt(weights @ (scores - weights @ scores) ** 2)), 1e-4)
        narrowing = priors.BANDWIDTH * len(scores) ** -0.3 + 0.2 / len(scores)
        return cls(scores, weights, deviation * narrowing)

    @cached_property
    def median(self) -> float:
        return float(self.quantile(0.5))

    def below(self, thresholds: np.ndarray | float) -> np.ndarray:
        distances = (np.asarray(thresholds)[..., None] - self.scores) / self.bandwidth
        return (1 + np.tanh(distances / 2)) @ self.weights / 2

    def quantile(self, share: np.ndarray | float) -> np.ndarray:
        reach = 12 * self.bandwidth
        grid = np.linspace(self.scores.min() - reach, self.scores.max() + reach, 1024)
        return np.asarray(np.interp(share, self.below(grid), grid))
