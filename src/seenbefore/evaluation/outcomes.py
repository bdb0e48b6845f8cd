"""What a gallery answered for labelled queries: test images, or its own examples held out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seenbefore.evaluation.test_set import Case
from seenbefore.scoring.examples import NEGATIVE, Examples
from seenbefore.scoring.model import NO_EXAMPLE, Model, Scores
from seenbefore.tuning.fitting import Fit
from seenbefore.tuning.validation import class_folds, example_folds, held_out

QUERIES_AT_ONCE = 256
MOST_HELD_OUT = 1000  # in each fold


@dataclass(frozen=True)
class Outcomes:
    """Classes are columns: places in `Case.classes`. Unknown queries have truth -1."""

    threshold: float
    query: np.ndarray  # (q,) its row among the test images, or among the examples
    truth: np.ndarray  # (q,)
    best: np.ndarray  # (q,)
    score: np.ndarray  # (q,)
    probability: np.ndarray  # (q,) that the answer is right; NaN if the gallery cannot tell
    example: np.ndarray  # (q,) the row of the nearest example of the best class, or NO_EXAMPLE
    similarities: np.ndarray  # (known queries, classes)
    class_scores: np.ndarray  # (known queries, classes)

    @property
    def known(self) -> np.ndarray:
        return self.truth >= 0

    @property
    def named(self) -> np.ndarray:
        """Whether the best class is right, whatever the threshold."""
        return self.best == self.truth

    @property
    def accepted(self) -> np.ndarray:
        return self.score >= self.threshold

    @property
    def misnamed(self) -> np.ndarray:
        """Whether a known query was answered with another class, and not with unknown."""
        return self.known & self.accepted & ~self.named

    @property
    def right(self) -> np.ndarray:
        """Whether the final answer, a class or unknown, is right."""
        return np.where(self.known, self.named & self.accepted, ~self.accepted)


def outcomes_of(case: Case, fit: Fit) -> Outcomes:
    """With no test images, each example is a known query in one fold, and unknown in another."""
    examples, test = case.subset.embedded, case.queries
    nothing, no_rows = np.zeros(0, int), np.zeros((0, len(case.classes)), np.float32)
    parts: list[tuple[np.ndarray, ...]] = [
        (nothing, nothing, nothing, np.zeros(0), np.zeros(0), nothing, no_rows, no_rows)
    ]

    def keep(
        rows: np.ndarray, labels: np.ndarray, scores: Scores, shown: np.ndarray, worn: bool = False
    ) -> None:
        known = labels != NEGATIVE
        truth, best = case.columns(labels), case.columns(scores.best)
        by_class = [each[known] if known.any() else no_rows for each in scores[:2]]
        parts.append(
            (
                rows,
                truth,
                best,
                scores.score,
                fit.probabilities(scores, worn),
                np.r_[shown, NO_EXAMPLE][scores.example],
                *by_class,
            )
        )

    if test is not None:
        for model, asked, queries in _judges(case, test, fit):
            for start in range(0, len(asked), QUERIES_AT_ONCE):
                rows = asked[part := slice(start, start + QUERIES_AT_ONCE)]
                scores = model.score(queries[part], recurring=True)
                keep(rows, test.labels[rows], scores, np.arange(len(examples)), model.worn)
    else:
        for split, truths in (
            (example_folds(examples.labels, case.folds), examples.labels),
            (class_folds(examples.labels), np.full(len(examples), NEGATIVE)),
        ):
            for rows, scores in held_out(examples, split, fit.settings, MOST_HELD_OUT):
                keep(rows, truths[rows], scores, np.flatnonzero(split != split[rows[0]]))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    if test is not None:  # back into the order of the test images, which rivals share
        order = np.argsort(columns[0])
        among_known = np.argsort(columns[0][columns[1] >= 0])
        columns = [*(c[order] for c in columns[:-2]), *(c[among_known] for c in columns[-2:])]
    return Outcomes(fit.calibration.threshold, *columns)


def _judges(case: Case, test: Examples, fit: Fit) -> Iterator[tuple[Model, np.ndarray, Examples]]:
    """Each model that `classify` would use, with the rows that it judges and their embeddings."""
    examples, stage, number = case.subset.embedded, fit, 0
    spared, left = np.array([each[0] for each in case.answering]), np.ones(len(test), bool)
    while stage.cascade:
        stage, number = stage.first_stage(), number + 1
        if len(rows := np.flatnonzero(spared == number)):
            left[rows] = False
            queries = Examples.of_queries(case.answering[row][1] for row in rows.tolist())
            yield stage.model(examples), rows, queries
    worn = fit.is_worn(test)
    for kind in np.unique(worn[left]).tolist():
        rows = np.flatnonzero(left & (worn == kind))
        yield fit.model(examples, kind), rows, test[rows]
