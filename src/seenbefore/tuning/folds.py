"""Split examples for cross-validation so that nothing hidden has a twin left in view."""

from collections.abc import Sequence

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_rows

FOLDS = 5
NEVER = -1  # the fold of an example that cannot be hidden: its class would have none left


def assign_folds(labels: np.ndarray, sources: Sequence[str], bursts: np.ndarray) -> np.ndarray:
    """A fold for each example; `labels` is sorted.

    A class's examples from one source (such as a camera) share a fold, or the tuner would learn
    to recognise the background. So do those of one of the `bursts`.
    """
    folds, dealt = np.full(len(labels), NEVER), 0
    places = np.array([source.partition("/")[0] for source in sources])
    for rows in class_rows(labels):
        units = bursts[rows]
        for members in _sources(places[rows]):
            units = np.where(np.isin(units, units[members]), units[members].min(), units)
        if (units := np.unique(units, return_inverse=True)[1]).any():
            folds[rows] = (units + dealt) % FOLDS
            dealt += int(units.max()) + 1
    return folds


def _sources(places: np.ndarray) -> list[np.ndarray]:
    """Each one's examples, as a mask. Loose examples have no source, and one that holds nearly
    all the others cannot be hidden whole: what is left would not stand for the class."""
    names, counts = np.unique(places[places != ""], return_counts=True)
    return [places == name for name in names[counts < priors.MAIN_SOURCE * counts.sum()]]
