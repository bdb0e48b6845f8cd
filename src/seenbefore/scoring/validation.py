"""Cross-validation: score examples as if the gallery lacked them, or lacked their whole class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seenbefore.scoring.examples import STRANGER, Examples, places
from seenbefore.scoring.folds import FOLDS, NEVER
from seenbefore.scoring.metric import origin_of
from seenbefore.scoring.model import Model, Scores
from seenbefore.scoring.protocol import Settings

ENOUGH_QUERIES = 600  # of each kind; further folds would add time and little knowledge
SOFTNESS = 0.25  # in standard deviations of the scores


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
    strangers: Trials  # the user's own

    def oscr(self, softness: float = 1e-6) -> float:
        """The chance that a known query is named right and scores above an unknown one.

        With `softness`, a narrow win counts for less, which still ranks blends that make no error.
        """
        known = self.known
        unknowns = [trials for trials in (self.hidden, self.strangers) if len(trials)]
        spread = np.concatenate([trials.scores for trials in (known, *unknowns)]).std() + 1e-9
        wins = [
            (1 + np.tanh((known.scores[:, None] - u.scores) / (softness * spread))) @ u.weights / 2
            for u in unknowns
        ]
        return float((known.weights * known.right) @ np.mean(wins, axis=0))


def example_folds(labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Strangers need no classmates left, so even a lone one can be hidden."""
    return np.where(labels == STRANGER, folds.clip(0), folds)


def class_folds(labels: np.ndarray) -> np.ndarray:
    """Folds that each hide whole classes; none if that would leave no class."""
    classes = np.unique(labels[labels != STRANGER])
    dealt = np.random.default_rng(0).permutation(len(classes)) % FOLDS
    hideable = (labels != STRANGER) & (len(classes) > 1)
    return np.where(hideable, dealt[np.searchsorted(classes, labels)], NEVER)


def cross_validate(examples: Examples, folds: np.ndarray, settings: Settings) -> Validation:
    """Each fold gets a metric and a scorer that never saw what it hides."""
    folds, strange = example_folds(examples.labels, folds), examples.labels == STRANGER
    tried = _trials(examples, folds, settings)
    own = tried.labels == STRANGER
    known, strangers = (
        Trials(tried.labels[rows], tried.scores[rows], tried.right[rows]) for rows in (~own, own)
    )
    if len(strangers) < min(strange.sum(), ENOUGH_QUERIES):  # among many classes, few got a turn
        strangers = _trials(examples, np.where(strange, folds, NEVER), settings)
    return Validation(known, _trials(examples, class_folds(examples.labels), settings), strangers)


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
