"""The space in which images are clustered, and how close a class's images lie in it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_means, principal_axes, unit
from seenbefore.discovery.linkage import neighbours
from seenbefore.scoring.examples import Examples, places
from seenbefore.scoring.whitening import Whitening
from seenbefore.tuning.folds import FOLDS, NEVER

WIDTH = 384
AXES_SAMPLE = 1500
AT_ONCE = 4096


@dataclass(frozen=True)
class ClusteringSpace:
    """The gallery's whitening, less its stress on the known classes, which blurs new ones."""

    whitening: Whitening
    axes: np.ndarray | None  # (width, WIDTH), for wider vectors

    @classmethod
    def fit(cls, examples: Examples, others: np.ndarray) -> "ClusteringSpace":
        """`others` is a sample of the vectors that it will have to tell apart."""
        classes = len(np.unique(examples.labels))
        # The pile counts as one more class, and a few classes must keep what they have in common.
        origin = (classes * examples.vectors.mean(axis=0) + others.mean(axis=0)) / (
            classes + priors.ORIGIN_CLASSES
        )
        return cls._narrowed(_whitening(examples, origin), examples.vectors, others)

    @classmethod
    def of_pile(cls, pile: np.ndarray) -> "ClusteringSpace":
        """With no examples, each image and its nearest neighbours stand in for a class."""
        origin = priors.PILE_CENTRING * pile.mean(axis=0)
        points = unit(pile - origin)
        rows = neighbours(points, points, priors.STAND_IN_CLASSMATES + 1)[0]
        pairs = np.c_[rows[:, :1].repeat(rows.shape[1] - 1), rows[:, 1:].ravel()]
        whitening = replace(Whitening.plain(len(origin)), origin=origin)
        if len(pairs):
            mates = Examples(np.arange(len(pairs)).repeat(2), pile[pairs.ravel()])
            shrinkage = priors.CLUSTERING_SHRINKAGE + priors.SMALL_PILE / len(pile)
            whitening = Whitening.fit(mates, shrinkage, origin)
        return cls._narrowed(whitening, pile)

    def as_if_new(self, examples: Examples) -> np.ndarray:
        """A whitening overlooks just how its own examples differ, so they would seem much closer
        than new images do. Each is placed by one that never saw it."""
        points, labels = self(examples.vectors), examples.labels
        if len(examples) <= priors.OVERFITTED:
            several = np.bincount(labels)[labels] > 1
            folds = np.where(several, (places(labels) + labels) % FOLDS, NEVER)
            for fold in np.unique(folds[several]):
                other = replace(
                    self, whitening=_whitening(examples[folds != fold], self.whitening.origin)
                )
                points[folds == fold] = other(examples.vectors[folds == fold])
        return points

    @classmethod
    def unlearnt(cls, examples: Examples) -> "ClusteringSpace":
        """Only centred, unless a single class would lose itself."""
        origin = examples.vectors.mean(axis=0) * (examples.labels[0] != examples.labels[-1])
        whitening = replace(Whitening.plain(examples.vectors.shape[1]), origin=origin)
        return cls._narrowed(whitening, examples.vectors)

    @classmethod
    def _narrowed(cls, whitening: Whitening, *samples: np.ndarray) -> "ClusteringSpace":
        if len(whitening.origin) <= WIDTH:
            return cls(whitening, None)
        parts = (each[:: len(samples) * len(each) // AXES_SAMPLE + 1] for each in samples)
        axes = principal_axes(whitening(np.vstack(list(parts))), WIDTH)[1]
        return cls(whitening, axes if axes.size else None)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        parts = (
            self.whitening(part)
            for part in np.split(vectors, range(AT_ONCE, len(vectors), AT_ONCE))
        )
        return np.vstack(
            [unit(part if self.axes is None else part @ self.axes) for part in parts], dtype="f4"
        )


def _whitening(examples: Examples, origin: np.ndarray) -> Whitening:
    return Whitening.fit(examples, priors.CLUSTERING_SHRINKAGE, origin)


class Spacing(NamedTuple):
    """Mean cosines between two images."""

    same: float  # of one class
    near: float  # of a class and the class nearest to it

    def at(self, share: float) -> float:
        return self.near + share * (self.same - self.near)

    def dense(self, share: float) -> float:
        """The same between the classes' centres, where classmates have a cosine of 1."""
        return Spacing(1, self.near / self.same).at(share)

    @classmethod
    def of(
        cls, points: np.ndarray, labels: np.ndarray, trusted: np.ndarray, nearest: float
    ) -> "Spacing":
        """`labels` is sorted and holds every number from 0 up; `trusted` marks the classes that
        people made. `nearest` is the usual cosine of an image to its nearest neighbour."""
        means, sizes = class_means(points, labels), np.bincount(labels)
        weights = np.minimum(sizes - 1, 5) * trusted
        guess = priors.TRUSTED_PAIRS * priors.NEAREST_TO_USUAL * nearest
        same = (tightness(means, sizes) @ weights + guess) / (weights.sum() + priors.TRUSTED_PAIRS)
        near = priors.NEAR_CLASS_SHARE * same
        if trusted.sum() > 1:
            rows, cosines = neighbours(means[trusted], means[trusted], 2)
            itself = rows[:, 0] == np.arange(len(rows))
            # Among a few classes the nearest is far by chance, and new ones will be nearer.
            near += (
                (np.where(itself, *cosines.T[::-1]).mean() - near)
                * len(rows)
                / (len(rows) + priors.TRUSTED_CLASSES)
            )
        return cls(float(same), float(min(near, 0.9 * same)))


def tightness(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean cosine between different members of each cluster; 0 for a single one."""
    return ((means**2).sum(axis=-1) * sizes - 1) / np.maximum(sizes - 1, 1)
