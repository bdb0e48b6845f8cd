"""Kernel ridge regression on the examples nearest to the query.

    weights = (K + ridge I)^-1 k,   k(a, b) = exp(sharpness (cos(a, b) - 1))
    score(class) = (sum of its examples' weights) / ceiling(its size) / (the query's length)

Look-alike classes take weight from each other, a class may have several looks, and far from all
examples every score falls to 0. Nothing is fitted ahead of the query.
"""

import numpy as np

from seenbefore import priors
from seenbefore.scoring.scorers.base import QueryBatch, References, Scorer, Settings


class KernelScorer(Scorer):
    description = "kernel regression on the nearest examples"
    whitened = True
    neighbours = priors.KERNEL_NEIGHBOURS

    def __init__(self, references: References, settings: Settings) -> None:
        super().__init__(references, settings)
        # n examples with kernel r among them give a further one n r / (1 + (n - 1) r) at most.
        # Without this, a large class outbids small ones and draws in unknowns.
        sizes = np.minimum(references.counts, priors.KERNEL_NEIGHBOURS)
        self._ceilings = (
            sizes * priors.KERNEL_OF_CLASSMATES / (1 + (sizes - 1) * priors.KERNEL_OF_CLASSMATES)
        )

    def __call__(self, queries: QueryBatch) -> np.ndarray:
        references = self._references
        count = min(priors.KERNEL_NEIGHBOURS, len(references.labels))
        nearest = np.argpartition(-queries.cosines, count - 1, axis=1)[:, :count]
        rows = np.arange(len(nearest))[:, None]
        if len(nearest) * count**2 > len(references.labels) ** 2 / 8:  # cheaper all at once
            gram = references.directions @ references.directions.T
            among = gram[nearest[:, :, None], nearest[:, None, :]]
        else:
            chosen = references.directions[nearest]
            among = chosen @ chosen.transpose(0, 2, 1)
        system = _kernel(among) + priors.KERNEL_RIDGE * np.eye(count, dtype=np.float32)
        weights = np.linalg.solve(system, _kernel(queries.cosines[rows, nearest])[..., None])
        sums = np.zeros(queries.best.shape)
        np.add.at(sums, (rows, references.labels[nearest]), weights[..., 0])
        # A long query differs from all examples in ways that no class's examples do.
        lengths = np.linalg.norm(queries.points, axis=1, keepdims=True) / references.usual_length
        return (
            sums / self._ceilings / np.maximum(lengths, priors.KERNEL_SHORTEST_QUERY)
            + priors.KERNEL_TIE_BREAK * queries.best
        )


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(priors.KERNEL_SHARPNESS * (cosines - 1))
