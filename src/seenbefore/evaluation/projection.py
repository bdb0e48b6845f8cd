"""A flat map of the classes, on which those that look alike lie together."""

from dataclasses import dataclass

import numpy as np
from sklearn.manifold import TSNE

from seenbefore.arrays import principal_axes, unit

MOST_CLASSES = 1000
FEWEST_FOR_TSNE = 12


@dataclass(frozen=True)
class ProjectedClass:
    label: str
    x: float
    y: float


def project_classes(centres: np.ndarray, names: list[str]) -> list[ProjectedClass]:
    """By t-SNE of the centres' directions, or by their principal axes if they are few."""
    step = -(-len(names) // MOST_CLASSES)
    directions = unit(centres[::step])
    directions -= directions.mean(axis=0)
    points = directions @ principal_axes(directions, 50)[1]
    if len(points) >= FEWEST_FOR_TSNE and points.shape[1] > 2:
        perplexity = min(15, len(points) / 4)
        points = TSNE(perplexity=perplexity, max_iter=450, random_state=0).fit_transform(points)
    flat = np.pad(points, [(0, 0), (0, 2)])[:, :2].tolist()
    return [ProjectedClass(name, *point) for name, point in zip(names[::step], flat, strict=True)]
