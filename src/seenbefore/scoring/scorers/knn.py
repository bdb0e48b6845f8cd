"""k nearest neighbours, taken within each class so that every class gets a score.

similarity(class) = -(mean distance to its k nearest examples, or to all if it has fewer)
"""

import numpy as np

from seenbefore.scoring.scorers.base import QueryBatch, Scorer


class CosineNeighbourScorer(Scorer):
    description = "cosine distance to each class's nearest examples"

    def __call__(self, queries: QueryBatch) -> np.ndarray:
        references, k = self._references, self._settings.neighbours
        distances = self._distances(queries)
        similarities = np.empty(queries.best.shape)
        for size in np.unique(references.counts):  # classes of one size go together
            classes = np.flatnonzero(references.counts == size)
            own = distances[:, references.starts[classes, None] + np.arange(size)]
            similarities[:, classes] = -np.sort(own, axis=2)[..., :k].mean(axis=2)
        return similarities

    def _distances(self, queries: QueryBatch) -> np.ndarray:
        return 1 - queries.cosines


class EuclideanNeighbourScorer(CosineNeighbourScorer):
    description = "Euclidean distance to each class's nearest examples"

    def _distances(self, queries: QueryBatch) -> np.ndarray:
        a, b = np.linalg.norm(queries.points, axis=1, keepdims=True), self._references.lengths
        return np.sqrt(((a - b) ** 2 + 2 * a * b * (1 - queries.cosines)).clip(0))


class ManhattanNeighbourScorer(CosineNeighbourScorer):
    description = "Manhattan distance to each class's nearest examples"

    def _distances(self, queries: QueryBatch) -> np.ndarray:
        from scipy.spatial.distance import cdist

        return cdist(queries.points, self._references.points, "cityblock")
