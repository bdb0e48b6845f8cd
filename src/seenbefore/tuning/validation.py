"""Cross-validation: score examples as if the gallery lacked them, or lacked their whole class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seenbefore.scoring import roc
from seenbefore.scoring.examples import NEGATIVE, Examples, places
from seenbefore.scoring.model import Model, Scores
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.whitening import origin_of
from seenbefore.tuning.folds import FOLDS, NEVER

ENOUGH_QUERIES = 600  # of each kind; further folds would add time and little knowledge


@dataclass(frozen=True)
class Trials:
    """Held-out queries of one kind."""

    labels: np.ndarray
    scores: np.ndarray
    right: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def weights(self) -> np.ndarray:
        """Sum to 1. A large class counts for little more than a usual one."""
        _, numbers, counts = np.unique(self.labels, return_inverse=True, return_counts=True)
        weights = np.minimum(1, np.median(counts) / counts)[numbers]
        return weights / weights.sum()


@dataclass(frozen=True)
class Validation:
    known: Trials  # examples hidden from their class
    hidden: Trials  # examples whose whole class was hidden
    negatives: Trials  # the user's own

    def oscr(self, softness: float = 0) -> float:
        """The chance that a known query is named right and scores above an unknown one.

        With `softness`, a narrow win counts for less, so that it can rise once no query is wrong.
        """
        known = self.known
        unknowns = [trials for trials in (self.hidden, self.negatives) if len(trials)]
        spread = np.concatenate([trials.scores for trials in (known, *unknowns)]).std() + 1e-9
        each = [
            roc.oscr(
                known.scores, known.right, u.scores, (known.weights, u.weights), softness * spread
            )
            for u in unknowns
        ]
        return float(np.mean(each))


def example_folds(labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Negatives need no classmates left, so even a lone one can be hidden."""
    return np.where(labels == NEGATIVE, folds.clip(0), folds)


def class_folds(labels: np.ndarray) -> np.ndarray:
    """Folds that each hide whole classes; none if that would leave no class."""
    classes = np.unique(labels[labels != NEGATIVE])
    dealt = np.random.default_rng(0).permutation(len(classes)) % FOLDS
    hideable = (labels != NEGATIVE) & (len(classes) > 1)
    return np.where(hideable, dealt[np.searchsorted(classes, labels)], NEVER)


def cross_validate(examples: Examples, folds: np.ndarray, settings: Settings) -> Validation:
    """Each fold gets a whitening and a scorer that never saw what it hides."""
    folds, negative = example_folds(examples.labels, folds), examples.labels == NEGATIVE
    tried = _trials(examples, folds, settings)
    own = tried.labels == NEGATIVE
    known, negatives = (
        Trials(tried.labels[rows], tried.scores[rows], tried.right[rows]) for rows in (~own, own)
    )
    if len(negatives) < min(negative.sum(), ENOUGH_QUERIES):  # among many classes, few got a turn
        negatives = _trials(examples, np.where(negative, folds, NEVER), settings)
    return Validation(known, _trials(examples, class_folds(examples.labels), settings), negatives)


def held_out(
    examples: Examples, folds: np.ndarray, settings: Settings, most: int
) -> Iterator[tuple[np.ndarray, Scores]]:
    """For each fold: up to `most` of its rows, and their scores from a model without the fold."""
    origin = origin_of(examples)  # shared, so that every fold scores on the gallery's scale
    for fold in np.unique(folds[folds >= 0]):
        shown, rows = examples[folds != fold], np.flatnonzero(folds == fold)
        rows = rows[np.argsort(places(examples.labels[rows]), kind="stable")[:most]]
        yield rows, Model.fit(shown, settings, origin).score(examples[rows], recurring=True)


def _trials(examples: Examples, folds: np.ndarray, settings: Settings) -> Trials:
    rows, scores, best = np.zeros(0, int), np.zeros(0), np.zeros(0, int)
    for hidden, scored in held_out(examples, folds, settings, ENOUGH_QUERIES):
        rows, scores = np.r_[rows, hidden], np.r_[scores, scored.score]
        best = np.r_[best, scored.best]
        if len(rows) >= ENOUGH_QUERIES:
            break
    return Trials(examples.labels[rows], scores, best == examples.labels[rows])
