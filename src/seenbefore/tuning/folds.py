"""Split examples for cross-validation so that nothing hidden has a twin left in view."""

from collections.abc import Sequence

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_rows
from seenbefore.images.duplicates import fingerprint_vectors

FOLDS = 5
NEVER = -1  # the fold of an example that cannot be hidden: its class would have none left
COMPARED_FINGERPRINTS = 2000  # before each one; bursts and their copies are added close together


def assign_folds(
    labels: np.ndarray, sources: Sequence[str], fingerprints: list[bytes]
) -> np.ndarray:
    """A fold for each example; `labels` is sorted.

    A class's examples from one source (such as a camera) share a fold, or the tuner would learn
    to recognise the background. So do near-duplicates.
    """
    folds = np.full(len(labels), NEVER)
    vectors, places = (
        fingerprint_vectors(fingerprints),
        np.array([source.partition("/")[0] for source in sources]),
    )
    dealt = 0
    for rows in class_rows(labels):
        units = np.unique(places[rows], return_inverse=True)[1]
        units = _join_near_duplicates(units if units.any() else rows.copy(), vectors[rows])
        if units.any():
            folds[rows] = (units + dealt) % FOLDS
            dealt += int(units.max()) + 1
    return folds


def _join_near_duplicates(units: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    for row in range(1, len(units)):
        start = max(0, row - COMPARED_FINGERPRINTS)
        twins = units[start:row][vectors[start:row] @ vectors[row] > priors.NEAR_DUPLICATE]
        if len(twins):
            units[np.isin(units, twins)] = units[row]
    return np.unique(units, return_inverse=True)[1]
