"""Nearest neighbours and average linkage by cosine, in memory that grows only with the points."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seenbefore.arrays import class_rows

BLOCK_CELLS, FEW = 2**24, 16


class Tally(NamedTuple):
    """Of clusters, in the order of their names."""

    names: np.ndarray  # (clusters,)
    numbers: np.ndarray  # (points,): each one's place among those
    sizes: np.ndarray  # (clusters,)
    means: np.ndarray  # (clusters, width)

    def mean_of(self, values: np.ndarray) -> np.ndarray:
        """(clusters,), from a value for each point."""
        return np.bincount(self.numbers, values) / self.sizes


def tally(points: np.ndarray, clusters: np.ndarray) -> Tally:
    names, numbers, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    means = [points[rows].mean(axis=0) for rows in rows_by_cluster(clusters).values()]
    return Tally(names, numbers, sizes, np.stack(means))


def rows_by_cluster(clusters: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(clusters, kind="stable")
    return {int(clusters[order[rows[0]]]): order[rows] for rows in class_rows(clusters[order])}


def _blocks(rows: np.ndarray, columns: int) -> Iterator[np.ndarray]:
    size = max(1, BLOCK_CELLS // max(columns, 1))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def neighbours(
    queries: np.ndarray, points: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the rows (q, count) of the highest products, and those, the highest first."""
    count = min(count, len(points))
    rows, products = np.zeros((len(queries), count), int), np.zeros((len(queries), count), "f4")
    for block in _blocks(np.arange(len(queries)), len(points)):
        among, lines = queries[block] @ points.T, np.arange(len(block))
        if count > FEW:
            best = np.argpartition(among, -count, axis=1)[:, -count:]
            best = rows[block] = best[lines[:, None], np.argsort(-among[lines[:, None], best])]
            products[block] = among[lines[:, None], best]
            continue
        for place in range(count):  # for so few, much quicker than a partition
            best = rows[block, place] = among.argmax(axis=1)
            products[block, place] = among[lines, best]
            among[lines, best] = -np.inf
    return rows, products


def average_linkage(means: np.ndarray, sizes: np.ndarray, anchors: int, cut: float) -> np.ndarray:
    """Merge clusters while the mean product between their points is at least `cut`.

    Returns, for each given cluster, the first of those that it ends up with. The first `anchors`
    never merge with each other. That mean product is the product of the clusters' means, and any
    two that are each other's nearest may merge at once, so no table of distances is needed.
    """
    means, sizes, parents = means.copy(), sizes.astype(np.float32), np.arange(len(means))
    # Copies all tie for one neighbour, and would merge only one in each round.
    firsts: dict[int, int] = {}
    for row in range(anchors, len(means)):
        if (twin := firsts.setdefault(hash(means[row].tobytes()), row)) != row:
            parents[row], sizes[twin] = twin, sizes[twin] + sizes[row]
    nearest, closeness = parents.copy(), np.zeros(len(means), np.float32)
    active = stale = np.unique(parents)
    while len(active) > 1:
        others = means[active]
        for block in _blocks(stale, len(active)):
            among, lines = means[block] @ others.T, np.arange(len(block))
            among[lines, np.searchsorted(active, block)] = -np.inf
            among[: np.searchsorted(block, anchors), : np.searchsorted(active, anchors)] = -np.inf
            best = among.argmax(axis=1)
            nearest[block], closeness[block] = active[best], among[lines, best]
        # A merged cluster is never nearer than its parts were, so these are finished.
        hopeless, active = active[closeness[active] < cut], active[closeness[active] >= cut]
        if len(active) < 2:
            break
        first = active[(nearest[nearest[active]] == active) & (active < nearest[active])]
        first = first[closeness[nearest[first]] >= cut]
        second = nearest[first]
        if not len(first):  # ties and rounding can leave no pair that agrees
            top = active[closeness[active].argmax()]
            first, second = np.sort([top, nearest[top]])[:, None]
        share = (sizes[second] / (sizes[first] + sizes[second]))[:, None]
        means[first] += share * (means[second] - means[first])
        sizes[first] += sizes[second]
        parents[second] = first
        active = np.union1d(np.setdiff1d(active, second), first)
        stale = np.union1d(first, active[np.isin(nearest[active], np.r_[first, second, hopeless])])
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return parents
