"""The meta-classifier: a trained network judges a query against its k nearest examples of a class.

    similarity(class) = logit of p(class | query, its k nearest examples by cosine)

It knows no class by name, so classes come and go without retraining.
"""

import numpy as np

from seenbefore.errors import SeenBeforeError
from seenbefore.scoring.scorers.base import QueryBatch, Scorer

NEAREST = 5
SHORTLIST = 16  # classes that it judges; the others follow them, in the order of their cosines
NO_HEAD = "the meta scorer needs an encoder made by train --recipe meta or meta-joint"


def nearest_examples(cosines: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The k of those rows with the highest cosines; where there are fewer, they repeat."""
    return np.resize(rows[np.argsort(-cosines[rows], kind="stable")[:NEAREST]], NEAREST)


class MetaScorer(Scorer):
    description = "the meta-classifier that was trained with its encoder"

    def __call__(self, queries: QueryBatch) -> np.ndarray:
        references, head = self._references, self._settings.head
        if head is None:
            raise SeenBeforeError(NO_HEAD)
        everyone = np.arange(len(references.labels))
        similarities = queries.best - 2.0
        for row, query, cosines in zip(similarities, queries.points, queries.cosines, strict=True):
            classes = np.resize(np.argsort(-row)[:SHORTLIST], SHORTLIST).tolist()
            nearest = [nearest_examples(cosines, everyone[references.rows(c)]) for c in classes]
            sets = np.insert(references.points[np.array(nearest)], 0, query, axis=1)
            logits = head(sets)
            row += logits.min()
            row[classes] = logits
        return similarities
