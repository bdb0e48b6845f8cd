"""The cosine classifier (Haushofer, 2021, eq. 3.2).

similarity(class) = cos(query, mean of its examples)
"""

from functools import cached_property

import numpy as np

from seenbefore.arrays import class_means, unit
from seenbefore.scoring.scorers.base import QueryBatch, Scorer


class CosineScorer(Scorer):
    description = "cosine to each class's centre"

    @cached_property
    def centres(self) -> np.ndarray:
        return unit(class_means(self._references.points, self._references.labels))

    def __call__(self, queries: QueryBatch) -> np.ndarray:
        return unit(queries.points) @ self.centres.T
