"""Gaussian kernel density estimates (Haushofer, 2021, eq. 3.17)."""

import numpy as np
from sklearn.neighbors import KernelDensity

POINTS = 160


def axis_for(*samples: np.ndarray) -> np.ndarray:
    """Evenly spaced points that cover all samples, with room for their tails."""
    joined = np.concatenate(samples)
    room = 3 * max(bandwidth(each) for each in samples if len(each))
    return np.linspace(joined.min() - room, joined.max() + room, POINTS)


def bandwidth(values: np.ndarray) -> float:
    """Scott's rule."""
    spread = values.std(ddof=1) if len(values) > 1 else 0
    return float(spread * len(values) ** -0.2) or 0.01 * max(abs(float(values[0])), 1e-3)


def density(values: np.ndarray, axis: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
    """With `classes`, the mean of each class's own density."""
    weights = np.ones(len(values)) if classes is None else 1 / np.bincount(classes)[classes]
    width = max(bandwidth(values), (axis[1] - axis[0]) / 2)  # narrower would slip between points
    estimate = KernelDensity(bandwidth=width).fit(values[:, None], sample_weight=weights)
    return np.exp(estimate.score_samples(axis[:, None]))
