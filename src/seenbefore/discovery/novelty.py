"""Is a cluster that joined no known class a new class?

It must be tighter than it is near to any class, and the more so where it could be that class at
another place. That is likely if the pile has images of most known classes, but hardly any that
suit this class better than the cluster's own do.
"""

from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.discovery.linkage import Tally, neighbours, rows_by_cluster, tally
from seenbefore.discovery.space import Spacing, tightness


class Verdicts(NamedTuple):
    """What the gallery says of each image."""

    margins: np.ndarray  # its score less the threshold, over the spread of such scores
    nearest: np.ndarray  # its best class, numbered as the known ones are; or the next number


def has_variety(found: Tally, usual: float) -> np.ndarray:
    """One image, or copies of one, make no class. Two classmates have the `usual` cosine."""
    spread = 1 - tightness(found.means, found.sizes)
    return (found.sizes > 1) & (spread > priors.SAME_PICTURE * (1 - usual))


def is_novel(
    clusters: np.ndarray,
    classes: np.ndarray,
    trusted: np.ndarray,
    pile: np.ndarray,
    verdicts: Verdicts,
    spacing: Spacing,
) -> np.ndarray:
    """For each image of the `pile`. `classes` has the known ones' means."""
    found = tally(pile, clusters)
    apart = tightness(found.means, found.sizes) - neighbours(found.means, classes, 1)[1][:, 0]
    novelty = apart / (spacing.same - spacing.near) * np.sqrt(np.minimum(found.sizes, 9))
    novelty += priors.ACCEPTED_WEIGHT * (0.5 - found.mean_of(verdicts.margins >= 0))
    # The more known images there are, the likelier that a few odd ones are alike by chance.
    weights = np.where(trusted, 1, priors.PROVISIONAL_WEIGHT)
    known_share = weights[clusters[clusters < len(classes)]].sum() / len(pile)
    needed = priors.CHANCE_NOVELTY * known_share**2 / np.maximum(found.sizes - 1, 1)
    needed += priors.NOVELTY + priors.ABSENCE_NOVELTY * _absence(found, trusted, verdicts)
    return (has_variety(found, spacing.same) & (novelty >= needed))[found.numbers]


def _absence(found: Tally, trusted: np.ndarray, verdicts: Verdicts) -> np.ndarray:
    """For each cluster, from 0 to 1: how odd it would be if it were not of its nearest class."""
    margins, nearest = verdicts
    seen = np.bincount(nearest, margins > priors.JOINING_MARGIN, len(trusted) + 1)
    trusted = np.r_[trusted, False]
    present = np.minimum(seen / priors.PRESENT_IMAGES, 1) @ trusted / max(trusted.sum(), 1)
    by_class = rows_by_cluster(nearest)
    absence, own = np.zeros(len(found.sizes)), found.mean_of(margins)
    for number, members in rows_by_cluster(found.numbers).items():
        if len(members) > 1 and trusted[label := int(np.bincount(nearest[members]).argmax())]:
            rows = by_class[label]
            better = ((found.numbers[rows] != number) & (margins[rows] > own[number])).sum()
            absence[number] = present**2 * np.exp(-better / priors.BETTER_IMAGES)
    return absence
