"""A Gaussian for each class (Haushofer, 2021, eq. 3.9 to 3.13).

    similarity(class) = -(x - mean)' C^-1 (x - mean) / 2 - ln|C| / 2

C is the sample covariance of a class's examples and their augmented copies: full, its diagonal, or
its mean variance. From few samples it is singular or noisy, so it is mixed with the variance that
all classes share. Its own part grows with the samples; past 200 (for a full covariance, 200 more
than the dimensions) it is the thesis's own. Rejection by distance uses the Mahalanobis distance.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from seenbefore import priors
from seenbefore.arrays import principal_axes
from seenbefore.scoring.scorers.base import QueryBatch, References, Scorer, Settings

Covariance = Literal["spherical", "diagonal", "full"]

LEAST_SHARED = 1e-6  # keeps a dimension that never varies from dividing by zero


@dataclass(frozen=True)
class Gaussian:
    """Its covariance is diag(base) + axes diag(extra) axes'; `base` is even if there are axes."""

    mean: np.ndarray  # (d,)
    base: np.ndarray  # (d,)
    axes: np.ndarray  # (d, k)
    extra: np.ndarray  # (k,)

    @classmethod
    def fit(cls, samples: np.ndarray, shared_variance: float, kind: Covariance) -> "Gaussian":
        count, width = samples.shape
        enough = priors.GAUSSIAN_SAMPLES + (width if kind == "full" else 0)
        own = min((count - 1) / enough, 1 - LEAST_SHARED)
        mean = samples.mean(axis=0)
        base = np.full(width, (1 - own) * shared_variance, samples.dtype)
        residuals = (samples - mean) * (own / max(count - 1, 1)) ** 0.5
        extra, axes = principal_axes(residuals if kind == "full" else residuals[:0], width)
        if kind != "full":
            variances = (residuals**2).sum(axis=0)
            base += variances if kind == "diagonal" else variances.mean()
        return cls(mean, base, axes, extra)

    @property
    def variances(self) -> np.ndarray:
        """Along its principal axes, largest first."""
        return np.sort(self.base + np.pad(self.extra, (0, len(self.base) - len(self.extra))))[::-1]

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        offsets = points - self.mean
        along = offsets @ self.axes
        across = offsets - along @ self.axes.T
        return across**2 @ (1 / self.base) + along**2 @ (1 / (self.base[0] + self.extra))


def fit_gaussians(samples: list[np.ndarray], kind: Covariance) -> list[Gaussian]:
    """One for each class's samples (m, d)."""
    freedom = sum(len(each) - 1 for each in samples)
    scatter = sum(float(each.var(axis=0).mean()) * len(each) for each in samples)
    shared = scatter / freedom if scatter else 1.0
    return [Gaussian.fit(each, shared, kind) for each in samples]


class FullGaussianScorer(Scorer):
    description = "a Gaussian for each class, with a full covariance"
    copies = 10
    kind: ClassVar[Covariance] = "full"

    def __init__(self, references: References, settings: Settings) -> None:
        samples = [references.samples(label) for label in range(len(references.counts))]
        self._gaussians = fit_gaussians(samples, self.kind)
        self._log_volumes = np.array(
            [np.log(g.variances, dtype=float).sum() for g in self._gaussians]
        )

    def __call__(self, queries: QueryBatch) -> np.ndarray:
        squares = np.stack([g.squared_distances(queries.points) for g in self._gaussians], axis=1)
        return -(squares + self._log_volumes) / 2

    def nearness(self, similarities: np.ndarray) -> np.ndarray:
        return -np.sqrt((-2 * similarities - self._log_volumes).clip(0))


class DiagonalGaussianScorer(FullGaussianScorer):
    description = "a Gaussian for each class, with a diagonal covariance"
    kind = "diagonal"


class SphericalGaussianScorer(FullGaussianScorer):
    description = "a spherical Gaussian for each class"
    kind = "spherical"
