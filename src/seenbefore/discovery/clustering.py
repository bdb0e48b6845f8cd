"""Cluster a pile of images together with a gallery's examples.

1. Each point moves toward its nearest neighbours, which draws a class's odd images in. It takes as
   many as the pile's classes are large: in a sparse pile, neighbours are of other classes.
2. Average linkage starts from the known classes, which never merge, and the pile's images.
3. A cluster without a known class is proposed if it is tighter than it is near to any.
"""

from dataclasses import dataclass

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_means, unit
from seenbefore.discovery.linkage import average_linkage, neighbours
from seenbefore.discovery.space import Spacing, tightness

NONE = -1


@dataclass(frozen=True)
class Clusters:
    """Known classes are numbered as they were given, then proposals, the largest first."""

    of_image: np.ndarray  # (pile,) or NONE
    typicality: np.ndarray  # (pile,): the cosine to its cluster's mean


def cluster(
    examples: np.ndarray,
    labels: np.ndarray,
    trusted: np.ndarray,
    pile: np.ndarray,
    margins: np.ndarray,
) -> Clusters:
    """Points are of length 1, and `labels` and `trusted` as for `Spacing.of`. `margins` has each
    image's score less the threshold, over the spread of such scores."""
    points, known, sizes = np.vstack([examples, pile]), len(trusted), np.bincount(labels)
    rows, cosines = neighbours(points, points, priors.SMOOTHING_NEIGHBOURS + 1)
    nearest = float(cosines[len(examples) :, 1].mean())
    spacing = Spacing.of(examples, labels, trusted, nearest)
    sparse_cut = spacing.at(float(np.interp(trusted.sum(), *priors.SPARSE_CUTS)))
    turn = np.r_[np.zeros(len(examples)), (1 - np.tanh(2 * margins)) / 2] * np.pi / 2
    verdicts = (priors.REJECTION_SHARE**0.5 * np.c_[np.cos(turn), np.sin(turn)]).astype(np.float32)

    def link(moved: np.ndarray, cut: float) -> np.ndarray:
        ours, theirs = np.split(np.hstack([moved, verdicts]), [len(examples)])
        means = np.vstack([class_means(ours, labels), theirs])
        counts = np.r_[sizes, np.ones(len(pile))]
        return average_linkage(means, counts, known, cut + priors.REJECTION_SHARE)[known:]

    clusters = link(points, sparse_cut)
    new = np.bincount(clusters)[clusters[clusters >= known]]
    usual_size = np.quantile(new, 0.75) if len(new) else 0
    count = int(min(usual_size / priors.SIZE_PER_NEIGHBOUR - 1, rows.shape[1] - 1))
    if count > 0:
        weights = (
            1
            + np.tanh(
                (cosines - spacing.at(priors.SMOOTHING_GATE)) / (2 * priors.SMOOTHING_GATE_WIDTH)
            )
        ) / 2
        moved = points.copy()
        for place in range(1, count + 1):
            moved += weights[:, place, None] * points[rows[:, place]]
        cut = priors.DENSE_CUT + (sparse_cut - priors.DENSE_CUT) / (count + 1)
        clusters = link(unit(moved), max(cut, sparse_cut))
    return _vetted(clusters, class_means(examples, labels), trusted, pile, margins >= 0, spacing)


def _vetted(
    clusters: np.ndarray,
    classes: np.ndarray,
    trusted: np.ndarray,
    pile: np.ndarray,
    accepted: np.ndarray,
    spacing: Spacing,
) -> Clusters:
    found, numbers, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    order = np.argsort(numbers, kind="stable")
    means = class_means(pile[order], numbers[order])
    within = tightness(means, sizes)
    several = (sizes > 1) & (1 - within > priors.SAME_PICTURE * (1 - spacing.same))
    apart = within - neighbours(means, classes, 1)[1][:, 0]
    novelty = apart / (spacing.same - spacing.near) * np.sqrt(np.minimum(sizes, 9))
    novelty += priors.ACCEPTED_WEIGHT * (0.5 - np.bincount(numbers, accepted) / sizes)
    # The more known images there are, the likelier that a few odd ones are alike by chance.
    weights = np.where(trusted, 1, priors.PROVISIONAL_WEIGHT)
    known_share = weights[clusters[clusters < len(classes)]].sum() / len(pile)
    needed = priors.NOVELTY + priors.CHANCE_NOVELTY * known_share**2 / np.maximum(sizes - 1, 1)
    proposed = np.flatnonzero((found >= len(classes)) & several & (novelty >= needed))
    proposed = proposed[np.argsort(-sizes[proposed], kind="stable")]
    final = np.where(found < len(classes), found, NONE)
    final[proposed] = len(classes) + np.arange(len(proposed))
    typicality = np.einsum("nd,nd->n", pile, unit(means)[numbers])
    return Clusters(final[numbers], typicality)
