"""The space in which examples and queries are compared, learnt from the examples.

    z = (I + g B B') (I + S / (shrinkage * trace S)) ** -1/2 (x - origin)

S is the scatter within classes: directions in which one class's examples differ (a serial number,
the light) count for less. B spans the class centres: directions in which classes differ count
1 + g times.
"""

from dataclasses import dataclass

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_means, principal_axes, unit
from seenbefore.scoring.examples import Examples

MAX_RESIDUALS = 1000
MAX_TELLING_AXES = 256  # with more classes than this, their centres span too much to stress


@dataclass(frozen=True)
class Whitening:
    origin: np.ndarray  # (width,); of a wider embedding, the end is left out
    axes: np.ndarray  # (k, width)
    effects: np.ndarray  # (k, width): z = y + (y @ axes') @ effects, for y = x - origin

    @classmethod
    def fit(
        cls,
        examples: Examples,
        shrinkage: float,
        origin: np.ndarray,
        copies: int = 0,
        stress: float = 0,
        most_axes: int | None = None,
    ) -> "Whitening":
        vectors, labels, centres = _by_class(_with_copies(examples, copies))
        shared = np.flatnonzero(np.bincount(labels)[labels] > 1)
        # Spread over the classes, so that a large one does not speak for all.
        rank = shared - np.searchsorted(labels, labels[shared])
        rows = shared[np.argsort(rank, kind="stable")[:MAX_RESIDUALS]]
        residuals = vectors[rows] - centres[labels[rows]]
        energy, quiet = principal_axes(residuals, most_axes or priors.WHITENED_AXES)
        shares = energy / max(float((residuals**2).sum()), 1e-12)
        axes = quiet.T
        effects = axes * (np.sqrt(shrinkage / (shares + shrinkage)) - 1)[:, None]
        if stress and len(centres) <= MAX_TELLING_AXES:
            spread = centres - centres.mean(axis=0)
            telling = principal_axes(spread + spread @ quiet @ effects, MAX_TELLING_AXES)[1].T
            axes, effects = (
                np.vstack([axes, telling + telling @ quiet @ effects]),
                np.vstack([effects, stress * telling]),
            )
        return cls(origin, np.ascontiguousarray(axes), np.ascontiguousarray(effects))

    @classmethod
    def plain(cls, width: int) -> "Whitening":
        """Changes nothing."""
        nothing = np.zeros((0, width), np.float32)
        return cls(np.zeros(width, np.float32), nothing, nothing)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        centred = self.centred(vectors)
        centred += centred @ self.axes.T @ self.effects
        return centred

    def centred(self, vectors: np.ndarray) -> np.ndarray:
        return vectors[..., : len(self.origin)] - self.origin

    def onto(self, axes: np.ndarray) -> np.ndarray:
        """The one matrix for which `centred(x) @ matrix` is `self(x) @ axes`."""
        return axes + self.axes.T @ (self.effects @ axes)


def origin_of(examples: Examples) -> np.ndarray:
    """What the classes have in common. A few classes cannot tell that apart from what each is,
    so the origin moves from zero to their mean as their number grows."""
    centres = _by_class(examples)[2]
    return centres.mean(axis=0) * ((len(centres) - 1) / (len(centres) - 1 + priors.ORIGIN_CLASSES))


def affordable_copies(examples: int) -> int:
    """Shifted copies of a layout teach the whitening to overlook loose crops. A large gallery has
    enough real examples for that."""
    return max(0, min(priors.WHITENING_COPIES, priors.COPY_BUDGET // examples - 1))


def _with_copies(examples: Examples, count: int) -> Examples:
    if not count or examples.copies is None:
        return examples
    originals = examples.vectors[:, None]
    copies = unit(examples.copies[:, :count]) * np.linalg.norm(originals, axis=2, keepdims=True)
    joined = np.concatenate([originals, copies], axis=1)
    return Examples(np.repeat(examples.labels, joined.shape[1]), np.concatenate(joined))


def _by_class(examples: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known = examples.parted()[1]
    labels = np.unique(known.labels, return_inverse=True)[1]
    return known.vectors, labels, class_means(known.vectors, labels)
