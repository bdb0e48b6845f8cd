"""Examples, a metric and a scorer together: from embeddings to a score for each class."""

from typing import NamedTuple

import numpy as np

from seenbefore.scoring.detail import COMPARED_EXAMPLES, DetailCheck
from seenbefore.scoring.examples import STRANGER, Examples
from seenbefore.scoring.kernel import KernelScorer
from seenbefore.scoring.metric import Metric
from seenbefore.scoring.protocol import References, Scorer, Settings
from seenbefore.scoring.prototype import PrototypeScorer

SCORERS: dict[str, type[Scorer]] = {"kernel": KernelScorer, "prototype": PrototypeScorer}
CHECKED_CLASSES = 3
CHECKED_GAP = 0.15  # the check seldom closes a wider gap to the best class


class Scores(NamedTuple):
    classes: np.ndarray  # (q, classes), in the order of `Model.labels`
    best: np.ndarray  # (q,) the label of the best class
    score: np.ndarray  # (q,) how surely the query is known
    example: np.ndarray  # (q,) the row of that class's nearest example


class Model:
    def __init__(self, examples: Examples, metric: Metric, settings: Settings) -> None:
        labels, numbers = np.unique(examples.labels, return_inverse=True)
        self._metric = metric
        self._references = References(metric(examples.vectors), numbers)
        self._scorer = SCORERS[settings.scorer](self._references)
        self._detail = None if examples.patches is None else DetailCheck(examples.patches)
        self._first = int(labels[0] == STRANGER)  # strangers compete, but are never the answer
        self.labels: np.ndarray = labels[self._first :]

    def score(self, vectors: np.ndarray, patches: np.ndarray | None = None) -> Scores:
        queries = self._references.compare(self._metric(vectors))
        scores = self._scorer(queries)[:, self._first :]
        if self._detail and patches is not None:
            for row, cosines, query in zip(scores, queries.cosines, patches, strict=True):
                row -= self._scorer.span * self._penalties(self._detail, row, cosines, query)
        best = scores.argmax(axis=1)
        of_best = self._references.labels == best[:, None] + self._first
        example = np.where(of_best, queries.cosines, -np.inf).argmax(axis=1)
        return Scores(scores, self.labels[best], scores.max(axis=1), example)

    def _penalties(
        self, detail: DetailCheck, scores: np.ndarray, cosines: np.ndarray, query: np.ndarray
    ) -> np.ndarray:
        """Only the leading classes are checked; the rest take the worst of their penalties."""
        leaders = np.argsort(-scores)[:CHECKED_CLASSES]
        leaders = leaders[scores[leaders] >= scores.max() - CHECKED_GAP]
        found = []
        for leader in leaders:
            rows = self._references.rows(leader + self._first)
            nearest = rows.start + np.argsort(-cosines[rows])[:COMPARED_EXAMPLES]
            found.append(detail.penalty(query, nearest.tolist()))
        penalties = np.full(len(scores), max(found))
        penalties[leaders] = found
        return penalties
