"""Cross-validation: score examples as if the gallery lacked them, or lacked their whole class."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from seenbefore.scoring import roc
from seenbefore.scoring.examples import NEGATIVE, Examples, places
from seenbefore.scoring.model import Model, Scores
from seenbefore.scoring.scorers.base import Settings
from seenbefore.scoring.wear import WornCopies
from seenbefore.scoring.whitening import origin_of
from seenbefore.tuning.folds import FOLDS, NEVER

ENOUGH_QUERIES = 600  # of each kind; further folds would add time and little knowledge
ENOUGH_WORN_QUERIES = 250


@dataclass(frozen=True)
class Trials:
    """Held-out queries of one kind."""

    labels: np.ndarray
    scores: np.ndarray
    right: np.ndarray
    margins: np.ndarray
    rows: np.ndarray  # among the examples
    unnamed: np.ndarray  # the scores without names

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, scores: Scores) -> "Trials":
        return cls(labels, scores.score, scores.best == labels, scores.margin, rows, scores.unnamed)

    @classmethod
    def none(cls) -> "Trials":
        return cls(*(np.zeros(0, kind) for kind in (int, float, bool, float, int, float)))

    @classmethod
    def joined(cls, parts: Iterable["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, chosen: np.ndarray) -> "Trials":
        return Trials(*(column[chosen] for column in vars(self).values()))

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


def cross_validate(
    examples: Examples, folds: np.ndarray, settings: Settings, worn: WornCopies | None = None
) -> Validation:
    """Each fold gets a whitening and a scorer that never saw what it hides. With `worn` copies,
    those of the hidden examples are the queries."""
    folds, negative = example_folds(examples.labels, folds), examples.labels == NEGATIVE
    tried = trials(examples, folds, settings, worn)
    known, negatives = tried[tried.labels != NEGATIVE], tried[tried.labels == NEGATIVE]
    askable = negative if worn is None else negative[worn.rows]
    if len(negatives) < min(askable.sum(), ENOUGH_QUERIES):  # among many classes, few got a turn
        negatives = trials(examples, np.where(negative, folds, NEVER), settings, worn)
    hidden = trials(examples, class_folds(examples.labels), settings, worn)
    return Validation(known, hidden, negatives)


def held_out(
    examples: Examples,
    folds: np.ndarray,
    settings: Settings,
    most: int,
    worn: WornCopies | None = None,
) -> Iterator[tuple[np.ndarray, Scores]]:
    """For each fold: up to `most` of its rows, and their scores from a model without the fold.
    With `worn` copies, a row comes once for each of its copies."""
    origin = origin_of(examples)  # shared, so that every fold scores on the gallery's scale
    owners, queries = worn or (np.arange(len(examples)), examples)
    for fold in np.unique(folds[owners][folds[owners] >= 0]):
        hidden = folds[owners] == fold
        asked = np.flatnonzero(hidden)
        asked = asked[np.argsort(places(queries.labels[asked]), kind="stable")[:most]]
        copies = Examples(queries.labels, queries.vectors)[~hidden] if worn else None
        model = Model.fit(examples[folds != fold], settings, origin, copies)
        yield owners[asked], model.score(queries[asked], recurring=True)


def trials(
    examples: Examples, folds: np.ndarray, settings: Settings, worn: WornCopies | None = None
) -> Trials:
    enough, parts = ENOUGH_WORN_QUERIES if worn else ENOUGH_QUERIES, [Trials.none()]
    for rows, scores in held_out(examples, folds, settings, enough, worn):
        parts.append(Trials.of(rows, examples.labels[rows], scores))
        if sum(map(len, parts)) >= enough:
            break
    return Trials.joined(parts)
