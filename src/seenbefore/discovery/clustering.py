"""Cluster a pile of images together with a gallery's examples.

1. Each point moves toward its nearest neighbours, which draws a class's odd images in. It takes as
   many as the pile's classes are large: in a sparse pile, neighbours are of other classes.
2. Average linkage starts from the known classes, which never merge, and the pile's images.
3. A cluster without a known class is proposed if it is tighter than it is near to any.
"""

from dataclasses import dataclass

import numpy as np

from seenbefore.arrays import class_means, unit
from seenbefore.discovery.linkage import average_linkage, neighbours
from seenbefore.discovery.space import Spacing, tightness

NONE = -1
MOST_NEIGHBOURS = 8
SIZE_PER_NEIGHBOUR = 1.5
GATE, GATE_WIDTH = 0.6, 0.06  # on the same scale as the sparse cut: neighbours count above it
# From the nearest class's cosine, at 0, to classmates', at 1; by the number of classes, since a few
# say little of how tight the next one is.
SPARSE_CUTS = (6, 20), (0.5, 0.8)
DENSE_CUT = 0.78  # a cosine; smoothed points of one class are close in any domain
REJECTION_SHARE = 0.1  # of a cosine: whether the gallery accepts both images, or neither
NOVELTY, ACCEPTED_WEIGHT = 0.5, 1.5
CHANCE = 10.0  # the further novelty that a pair needs in a pile of known images
PROVISIONAL_WEIGHT = 0.2  # of an image of a provisional class, in the known share
COPIES = 0.1  # of the usual distance between classmates; closer images show one picture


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
    rows, cosines = neighbours(points, points, MOST_NEIGHBOURS + 1)
    nearest = float(cosines[len(examples) :, 1].mean())
    spacing = Spacing.of(examples, labels, trusted, nearest)
    sparse_cut = spacing.at(float(np.interp(trusted.sum(), *SPARSE_CUTS)))
    turn = np.r_[np.zeros(len(examples)), (1 - np.tanh(2 * margins)) / 2] * np.pi / 2
    verdicts = (REJECTION_SHARE**0.5 * np.c_[np.cos(turn), np.sin(turn)]).astype(np.float32)

    def link(moved: np.ndarray, cut: float) -> np.ndarray:
        ours, theirs = np.split(np.hstack([moved, verdicts]), [len(examples)])
        means = np.vstack([class_means(ours, labels), theirs])
        counts = np.r_[sizes, np.ones(len(pile))]
        return average_linkage(means, counts, known, cut + REJECTION_SHARE)[known:]

    clusters = link(points, sparse_cut)
    new = np.bincount(clusters)[clusters[clusters >= known]]
    usual_size = np.quantile(new, 0.75) if len(new) else 0
    count = int(min(usual_size / SIZE_PER_NEIGHBOUR - 1, rows.shape[1] - 1))
    if count > 0:
        weights = (1 + np.tanh((cosines - spacing.at(GATE)) / (2 * GATE_WIDTH))) / 2
        moved = points.copy()
        for place in range(1, count + 1):
            moved += weights[:, place, None] * points[rows[:, place]]
        cut = DENSE_CUT + (sparse_cut - DENSE_CUT) / (count + 1)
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
    several = (sizes > 1) & (1 - within > COPIES * (1 - spacing.same))
    apart = within - neighbours(means, classes, 1)[1][:, 0]
    novelty = apart / (spacing.same - spacing.near) * np.sqrt(np.minimum(sizes, 9))
    novelty += ACCEPTED_WEIGHT * (0.5 - np.bincount(numbers, accepted) / sizes)
    # The more known images there are, the likelier that a few odd ones are alike by chance.
    weights = np.where(trusted, 1, PROVISIONAL_WEIGHT)
    known_share = weights[clusters[clusters < len(classes)]].sum() / len(pile)
    needed = NOVELTY + CHANCE * known_share**2 / np.maximum(sizes - 1, 1)
    proposed = np.flatnonzero((found >= len(classes)) & several & (novelty >= needed))
    proposed = proposed[np.argsort(-sizes[proposed], kind="stable")]
    final = np.where(found < len(classes), found, NONE)
    final[proposed] = len(classes) + np.arange(len(proposed))
    typicality = np.einsum("nd,nd->n", pile, unit(means)[numbers])
    return Clusters(final[numbers], typicality)
