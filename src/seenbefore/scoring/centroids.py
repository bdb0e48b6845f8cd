"""Class centres, which pick the few classes of a large gallery that are worth scoring."""

import numpy as np

from seenbefore import priors
from seenbefore.arrays import k_means, principal_axes, unit
from seenbefore.scoring.whitening import Whitening

SAMPLE = 200  # of its examples
WIDTH, AXES_SAMPLE, AT_ONCE = 256, 800, 2000


def centroids_of(vectors: np.ndarray) -> np.ndarray:
    """(1 to MOST_CENTRES, width): enough that each of a class's examples is near one."""
    points = vectors[:: -(-len(vectors) // SAMPLE)]
    gram = points @ points.T
    squares = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    reach = priors.CENTROID_REACH * np.median(np.sort(squares, axis=1)[:, :2].max(axis=1)) + 1e-6
    centres = points.mean(axis=0, keepdims=True)
    while len(centres) < priors.MOST_CENTROIDS:
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).min(axis=1)
        if nearest.max() <= reach:
            break
        more = k_means(points, np.vstack([centres, points[nearest.argmax()]]), rounds=1)
        if len(more) <= len(centres):
            break
        centres = more
    return centres


class CentroidSearch:
    def __init__(self, owners: np.ndarray, centres: np.ndarray, whitening: Whitening) -> None:
        """`owners` has each centre's class. Centres are kept narrow, since each query reads all."""
        self.owners, self._whitening = owners, whitening
        self._projection = None
        if centres.shape[1] > 2 * WIDTH:
            sample = whitening(centres[:: -(-len(centres) // AXES_SAMPLE)].astype(np.float32))
            self._projection = whitening.onto(principal_axes(sample, WIDTH)[1])
        parts = np.split(centres, range(AT_ONCE, len(centres), AT_ONCE))
        self._points = np.vstack([self._narrowed(part.astype(np.float32)) for part in parts])

    def __call__(self, vector: np.ndarray, count: int) -> list[int]:
        """The classes with the nearest centres, the nearest first."""
        cosines = self._points @ self._narrowed(vector[None])[0]
        rows = np.argpartition(-cosines, min(len(cosines) - 1, priors.MOST_CENTROIDS * count))
        rows = rows[: priors.MOST_CENTROIDS * count]
        return list(dict.fromkeys(self.owners[rows[np.argsort(-cosines[rows])]].tolist()))[:count]

    def _narrowed(self, vectors: np.ndarray) -> np.ndarray:
        if self._projection is None:
            return unit(self._whitening(vectors))
        return unit(self._whitening.centred(vectors) @ self._projection)
