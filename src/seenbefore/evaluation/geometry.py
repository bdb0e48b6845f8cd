"""The size, shape and spacing of classes among raw embeddings (Haushofer, 2021, section 3.3.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import jensenshannon, pdist
from scipy.stats import chi, kstest

from seenbefore.arrays import class_means, principal_axes, unit
from seenbefore.evaluation.densities import axis_for, density
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.scorers.base import References
from seenbefore.scoring.scorers.gaussian import Gaussian, fit_gaussians

DIMENSIONS = 32  # the thesis's; a few examples cannot shape a Gaussian in hundreds
COVERAGE = 0.999
MOST_FOR_AXES = 1000  # examples
MOST_FOR_PAIRS = 3000  # classes


@dataclass(frozen=True)
class Curve:
    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class Dispersion:
    """Where queries lie around the centres of their own classes."""

    maad: float  # radians
    stdaad: float | None  # needs two classes
    angular: Curve
    euclidean: Curve
    mahalanobis: Curve
    chi: Curve  # what `mahalanobis` would be if the classes were their Gaussians
    kolmogorov_smirnov: float
    kolmogorov_smirnov_p: float
    jensen_shannon_similarity: float


@dataclass(frozen=True)
class Geometry:
    classes: int
    dimensions: int  # of the Gaussians
    centre_norms: list[float]
    spectrum: list[float] | None  # this and the next two need classes that vary
    grr: float | None
    grr_lower_bound: float | None
    spread: Dispersion | None


class ClassGaussians:
    """Classes as the thesis models them. Labels are columns: every number from 0 up."""

    def __init__(self, examples: Examples) -> None:
        raw = examples.raw
        self.centres = class_means(raw, examples.labels).astype(np.float64)
        self._axes = None
        if raw.shape[1] > DIMENSIONS:
            sample = raw[:: -(-len(raw) // MOST_FOR_AXES)].astype(np.float64)
            axes = principal_axes(sample - sample.mean(axis=0), DIMENSIONS)[1]
            self._axes = axes if axes.size else np.eye(raw.shape[1], 1)
        copies = None if examples.copies is None else self.reduced(examples.copies)
        references = References(self.reduced(raw), examples.labels, copies)
        self.samples = [references.samples(label) for label in range(len(self.centres))]
        self.gaussians = fit_gaussians(self.samples, "full")
        self.dimensions = self.samples[0].shape[1]

    def reduced(self, vectors: np.ndarray) -> np.ndarray:
        if self._axes is not None:
            vectors = vectors @ self._axes.astype(vectors.dtype)
        return vectors.astype(np.float64)

    def distances(self, queries: Examples) -> np.ndarray:
        """(q, 4): each query's class, and its angle, Euclidean and Mahalanobis distance to it."""
        raw, centres = queries.raw.astype(np.float64), self.centres[queries.labels]
        angles = np.arccos((unit(raw) * unit(centres)).sum(axis=1).clip(-1, 1))
        pairs = zip(queries.labels, self.reduced(raw), strict=True)
        squares = [self.gaussians[label].squared_distances(point) for label, point in pairs]
        offsets = np.linalg.norm(raw - centres, axis=1)
        return np.column_stack([queries.labels, angles, offsets, np.sqrt(squares)])


def measure_geometry(
    space: ClassGaussians, distances: np.ndarray, members: np.ndarray
) -> Geometry | None:
    """For the classes that the mask `members` picks; `distances` are from the `space`."""
    classes = np.flatnonzero(members)
    if not len(classes):
        return None
    spectra = [
        _spectrum(space.samples[label]) for label in classes if space.samples[label].var(0).any()
    ]
    gaussians = [space.gaussians[label] for label in classes[:MOST_FOR_PAIRS]]
    paired = bool(spectra) and len(classes) > 1
    own = distances[members[distances[:, 0].astype(int)]]
    return Geometry(
        classes=len(classes),
        dimensions=space.dimensions,
        centre_norms=np.linalg.norm(space.centres[classes], axis=1).tolist(),
        spectrum=np.mean(spectra, axis=0).tolist() if spectra else None,
        grr=_gap_radius_ratio(gaussians, 0.5) if paired else None,
        grr_lower_bound=_gap_radius_ratio(gaussians, 1) if paired else None,
        spread=_spread(own, space.dimensions) if len(own) else None,
    )


def _spectrum(samples: np.ndarray) -> np.ndarray:
    deviations = np.linalg.svd(samples - samples.mean(axis=0), compute_uv=False)
    return np.pad(deviations / deviations.sum(), (0, samples.shape[1] - len(deviations)))


def _gap_radius_ratio(gaussians: Sequence[Gaussian], quantile: float) -> float:
    """Eq. 3.22; a class's radius comes from that quantile of its principal deviations."""
    deviations = np.sqrt([gaussian.variances for gaussian in gaussians])
    radii = np.quantile(deviations, quantile, axis=1) * chi.ppf(COVERAGE, deviations.shape[1])
    first, second = np.triu_indices(len(radii), 1)
    gaps = pdist([gaussian.mean for gaussian in gaussians])
    return float((gaps / (radii[first] + radii[second])).mean())


def _spread(distances: np.ndarray, dimensions: int) -> Dispersion:
    classes = np.unique(distances[:, 0], return_inverse=True)[1]
    angles, offsets, mahalanobis = distances[:, 1:].T
    by_class = np.bincount(classes, angles) / np.bincount(classes)

    def curve(values: np.ndarray, *also_covering: np.ndarray) -> Curve:
        wide = axis_for(values, *also_covering)
        axis = np.linspace(max(0, wide[0]), wide[-1], len(wide))
        return Curve(axis.tolist(), density(values, axis, classes).tolist())

    expected = chi(dimensions)
    found = curve(mahalanobis, expected.ppf(np.linspace(0.001, COVERAGE, 200)))
    ideal = Curve(found.x, expected.pdf(found.x).tolist())
    test = kstest(mahalanobis, expected.cdf)
    return Dispersion(
        maad=float(by_class.mean()),
        stdaad=float(by_class.std(ddof=1)) if len(by_class) > 1 else None,
        angular=curve(angles),
        euclidean=curve(offsets),
        mahalanobis=found,
        chi=ideal,
        kolmogorov_smirnov=float(test.statistic),
        kolmogorov_smirnov_p=float(test.pvalue),
        jensen_shannon_similarity=1 - float(np.nan_to_num(jensenshannon(found.y, ideal.y, base=2))),
    )
