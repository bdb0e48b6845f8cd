"""Cosine to the class centre, mixed with that to the class's nearest example.

score(class) = 0.7 cos(query, centre) + 0.3 max over its examples of cos(query, example)
"""

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_means, unit
from seenbefore.scoring.scorers.base import QueryBatch, References, Scorer, Settings


class PrototypeScorer(Scorer):
    description = "cosine to each class's centre and nearest example"
    whitened = True

    def __init__(self, references: References, settings: Settings) -> None:
        self._centres = unit(class_means(references.directions, references.labels))

    def __call__(self, queries: QueryBatch) -> np.ndarray:
        to_centres = unit(queries.points) @ self._centres.T
        return (
            priors.PROTOTYPE_CENTRE_SHARE * to_centres
            + (1 - priors.PROTOTYPE_CENTRE_SHARE) * queries.best
        )
