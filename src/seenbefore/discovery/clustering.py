"""Cluster a pile of images, together with a gallery's examples or alone.

1. Average linkage starts from the known classes, which never merge, and the pile's images.
2. Each point moves toward its nearest neighbours, which draws a class's odd images in. It takes as
   many as those clusters are large: in a sparse pile, neighbours are of other classes.
3. The moved points are linked anew.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_means, sigmoid, unit
from seenbefore.discovery.linkage import average_linkage, neighbours, tally
from seenbefore.discovery.novelty import Verdicts, has_variety, is_novel
from seenbefore.discovery.space import Spacing

NONE = -1


class _Cuts(NamedTuple):
    """Cosines."""

    gate: float  # neighbours that are further count less
    sparse: float  # down to which points merge as they are
    dense: float  # and once they have moved toward many neighbours


def cluster(
    examples: np.ndarray,
    labels: np.ndarray,
    trusted: np.ndarray,
    pile: np.ndarray,
    verdicts: Verdicts,
) -> np.ndarray:
    """For each image its known class, a higher number for a new one, or NONE. Points are of
    length 1, and `labels` and `trusted` as for `Spacing.of`."""
    points, known, sizes = np.vstack([examples, pile]), len(trusted), np.bincount(labels)
    near = neighbours(points, points, priors.SMOOTHING_NEIGHBOURS + 1)
    spacing = Spacing.of(examples, labels, trusted, float(near[1][len(examples) :, 1].mean()))
    crowding = spacing.near / spacing.same  # the cosine between neighbouring classes' centres
    cuts = _Cuts(
        spacing.at(priors.SMOOTHING_GATE),
        spacing.at(float(np.interp(trusted.sum(), *priors.SPARSE_CUTS))),
        crowding + priors.DENSE_CUT * (1 - crowding),
    )
    turn = np.r_[np.zeros(len(examples)), sigmoid(-4 * verdicts.margins)] * np.pi / 2
    rejection = (priors.REJECTION_SHARE**0.5 * np.c_[np.cos(turn), np.sin(turn)]).astype("f4")

    def link(moved: np.ndarray, cut: float) -> np.ndarray:
        ours, theirs = np.split(np.hstack([moved, rejection]), [len(examples)])
        means = np.vstack([class_means(ours, labels), theirs])
        counts = np.r_[sizes, np.ones(len(pile))]
        return average_linkage(means, counts, known, cut + priors.REJECTION_SHARE)[known:]

    clusters = _linked_twice(points, near, cuts, known, link)
    novel = is_novel(clusters, class_means(examples, labels), trusted, pile, verdicts, spacing)
    return np.where((clusters < known) | novel, clusters, NONE)


def cluster_alone(pile: np.ndarray) -> np.ndarray:
    """With no class to show how alike images are, the pile's own nearest neighbours do. So the
    frames of a burst, which would all be each other's, count as one."""
    shots = tally(pile, average_linkage(pile, np.ones(len(pile)), 0, priors.SAME_SHOT))
    if len(points := unit(shots.means)) < 2:
        return np.full(len(pile), NONE)
    near = neighbours(points, points, priors.SMOOTHING_NEIGHBOURS + 1)
    nearest = max(float(np.median(near[1][:, 1])), priors.LEAST_NEAREST)
    # Centring takes away what a few classes' own images have in common.
    kinds = len(points) ** 2 / float(((points.T @ points) ** 2).sum())  # the effective rank
    left = kinds / (kinds + 1)
    gate, sparse = priors.CUTS_ALONE

    def link(moved: np.ndarray, cut: float) -> np.ndarray:
        return average_linkage(moved, np.ones(len(moved)), 0, cut)

    cuts = _Cuts(gate * nearest, sparse * nearest * left, left)
    clusters = _linked_twice(points, near, cuts, 0, link)[shots.numbers]
    found = tally(pile, clusters)
    varied = has_variety(found, priors.NEAREST_TO_USUAL * nearest)
    return np.where(varied[found.numbers], clusters, NONE)


def _linked_twice(
    points: np.ndarray,
    near: tuple[np.ndarray, np.ndarray],
    cuts: _Cuts,
    known: int,
    link: Callable[[np.ndarray, float], np.ndarray],
) -> np.ndarray:
    clusters, (rows, cosines) = link(points, cuts.sparse), near
    new = np.bincount(clusters)[clusters[clusters >= known]]
    usual_size = np.quantile(new, 0.75) if len(new) else 0
    count = int(min(usual_size / priors.SIZE_PER_NEIGHBOUR - 1, rows.shape[1] - 1))
    if count < 1:
        return clusters
    moved, weights = points.copy(), sigmoid((cosines - cuts.gate) / priors.SMOOTHING_GATE_WIDTH)
    for place in range(1, count + 1):
        moved += weights[:, place, None] * points[rows[:, place]]
    cut = cuts.dense + (cuts.sparse - cuts.dense) / (count + 1)
    return link(unit(moved), max(cut, cuts.sparse))
