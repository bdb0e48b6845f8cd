"""Cross-validation: score examples as if the gallery lacked them, or lacked their whole class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seenbefore.scoring.examples import STRANGER, Examples, places
from seenbefore.scoring.folds import FOLDS
from seenbefore.scoring.metric import Metric, origin_of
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


def cross_validate(examples: Examples, folds: np.ndarray, settings: Settings) -> Validation:
    """Each fold gets a metric and a scorer that never saw what it hides."""
    labels = examples.labels
    stranger = labels == STRANGER
    classes = np.unique(labels[~stranger])
    class_folds = np.random.default_rng(0).permutation(len(classes)) % FOLDS
    by_class = np.where(stranger, -1, class_folds[np.searchsorted(classes, labels)])
    if len(classes) == 1:
        by_class[:] = -1
    # Strangers need no classmates left, so even a lone one can be hidden.
    by_example = np.where(stranger, folds.clip(0), folds)
    tried = _trials(examples, by_example, settings)
    own = tried.labels == STRANGER
    known, strangers = (
        Trials(tried.labels[rows], tried.scores[rows], tried.right[rows]) for rows in (~own, own)
    )
    return Validation(known, _trials(examples, by_class, settings), strangers)


def held_out(
    examples: Examples, folds: np.ndarray, settings: Settings, most: int
) -> Iterator[tuple[np.ndarray, Model, Scores]]:
    """For each fold: up to `most` of its rows, the model without it, and those rows' scores."""
    origin = origin_of(examples)  # shared, so that every fold scores on the gallery's scale
    for fold in np.unique(folds[folds >= 0]):
        shown, rows = examples[folds != fold], np.flatnonzero(folds == fold)
        rows = rows[np.argsort(places(examples.labels[rows]), kind="stable")[:most]]
        model = Model(shown, Metric.fit(shown, settings.shrinkage, origin), settings)
        queries = examples[rows]
        yield rows, model, model.score(queries.vectors, queries.patches)


def _trials(examples: Examples, folds: np.ndarray, settings: Settings) -> Trials:
    rows, scores, best = np.zeros(0, int), np.zeros(0), np.zeros(0, int)
    for hidden, _, scored in held_out(examples, folds, settings, ENOUGH_QUERIES):
        rows, scores = np.r_[rows, hidden], np.r_[scores, scored.score]
        best = np.r_[best, scored.best]
        if len(rows) >= ENOUGH_QUERIES:
            break
    return Trials(examples.labels[rows], scores, best == examples.labels[rows])
