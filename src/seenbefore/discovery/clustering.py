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
from seenbefore.arrays import class_means, evenly, sigmoid, unit
from seenbefore.discovery.linkage import average_linkage, neighbours, tally
from seenbefore.discovery.novelty import Verdicts, has_variety, is_novel
from seenbefore.discovery.space import Spacing

NONE = -1
PROFILED, ROUNDS, SETTLED = 300, 4, 1.3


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
    near = neighbours(points, points, priors.SMOOTHING_NEIGHBOURS[-1] + 1)
    spacing = Spacing.of(examples, labels, trusted, float(near[1][len(examples) :, 1].mean()))
    cuts = _Cuts(
        spacing.at(priors.SMOOTHING_GATE),
        spacing.at(float(np.interp(trusted.sum(), *priors.SPARSE_CUTS))),
        spacing.dense(priors.DENSE_CUT),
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
    """With no class to show how alike images are, an image's nearest neighbour stands for its
    classmates, and one beyond the usual cluster's reach for the next class. That reach is found
    from above, in a few rounds. The frames of a burst, which are each other's nearest, count once.
    """
    shots = tally(pile, average_linkage(pile, np.ones(len(pile)), 0, priors.SAME_SHOT))
    if len(points := unit(shots.means)) < 2:
        return np.full(len(pile), NONE)
    near = neighbours(points, points, priors.SMOOTHING_NEIGHBOURS[-1] + 1)
    sample = points[evenly(range(len(points)), PROFILED)]
    by_rank = np.median(-np.sort(-sample @ points.T), axis=0)  # the usual cosine to each neighbour
    nearest = max(float(by_rank[1]), priors.LEAST_NEAREST)
    # Centring takes away what a few classes' own images have in common.
    kinds = len(points) ** 2 / float(((points.T @ points) ** 2).sum())  # the effective rank
    gate, sparse, dense = priors.CUTS_ALONE

    def link(moved: np.ndarray, cut: float) -> np.ndarray:
        return average_linkage(moved, np.ones(len(moved)), 0, cut)

    reach = max(priors.LEAST_REACH, len(points) / 2)
    for _ in range(ROUNDS):
        spacing = Spacing(nearest, float(by_rank[min(int(reach), len(points) - 1)]))
        cuts = _Cuts(gate * nearest, spacing.at(sparse) * kinds / (kinds + 1), spacing.dense(dense))
        clusters = _linked_twice(points, near, cuts, 0, link)
        # By the median, since a few large clusters of look-alikes would hold it up.
        earlier, reach = reach, max(priors.LEAST_REACH, 2 * _size_at(0.5, clusters))
        if 1 / SETTLED < reach / earlier < SETTLED:
            break
    found = tally(pile, clusters[shots.numbers])
    varied = has_variety(found, priors.NEAREST_TO_USUAL * nearest)
    return np.where(varied, found.names, NONE)[found.numbers]


def _linked_twice(
    points: np.ndarray,
    near: tuple[np.ndarray, np.ndarray],
    cuts: _Cuts,
    known: int,
    link: Callable[[np.ndarray, float], np.ndarray],
) -> np.ndarray:
    clusters, (rows, cosines) = link(points, cuts.sparse), near
    size = _size_at(0.75, clusters[clusters >= known])
    wanted = int(np.interp(size, priors.SMOOTHED_SIZES, priors.SMOOTHING_NEIGHBOURS))
    if not (count := min(wanted, rows.shape[1] - 1)):
        return clusters
    moved, weights = points.copy(), sigmoid((cosines - cuts.gate) / priors.SMOOTHING_GATE_WIDTH)
    for place in range(1, count + 1):
        moved += weights[:, place, None] * points[rows[:, place]]
    cut = cuts.dense + (cuts.sparse - cuts.dense) / (count + 1)
    return link(unit(moved), max(cut, cuts.sparse))


def _size_at(share: float, clusters: np.ndarray) -> float:
    """That share of the points are in clusters that are no larger."""
    return float(np.quantile(np.bincount(clusters)[clusters], share)) if len(clusters) else 0
