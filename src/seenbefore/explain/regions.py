"""Cut an image into a few regions that each show one thing."""

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

from seenbefore import priors
from seenbefore.arrays import k_means, unit

COLOUR_CELLS = 200  # for an encoder that shows no patches
ROUNDS = 7


def colour_patches(image: Image.Image) -> np.ndarray:
    rows = max(1, round((COLOUR_CELLS * image.height / image.width) ** 0.5))
    small = image.resize((max(1, COLOUR_CELLS // rows), rows), Image.Resampling.BOX)
    return np.dstack([np.asarray(small) / 255, np.ones(small.size[::-1])])


def regions(patches: np.ndarray, count: int) -> np.ndarray:
    """(rows, columns, regions): each patch's shares, by k-means on its look and place."""
    rows, columns, _ = patches.shape
    places = np.indices((rows, columns)).reshape(2, -1).T / (rows * columns) ** 0.5
    looks = unit(patches).reshape(rows * columns, -1)
    looks = (looks - looks.mean(axis=0)) / max(looks.var(axis=0).sum() ** 0.5, 1e-3)
    points = np.hstack([looks, priors.REGION_COMPACTNESS * count**0.5 * places])
    down = min(rows, max(1, round((count * rows / columns) ** 0.5)))
    y, x = np.indices((rows, columns)).reshape(2, -1)
    owners = y * down // rows * count + x * (count // down) // columns
    seeds = np.stack([points[owners == owner].mean(axis=0) for owner in np.unique(owners)])
    squares = cdist(points, k_means(points, seeds, ROUNDS), "sqeuclidean")
    nearest = squares.min(axis=1, keepdims=True)
    shares = np.exp((nearest - squares) / max(priors.REGION_SOFTNESS * nearest.mean(), 1e-6))
    return (shares / shares.sum(axis=1, keepdims=True)).reshape(rows, columns, -1)
