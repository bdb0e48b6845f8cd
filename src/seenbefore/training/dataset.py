"""The images to learn from, and which of them are held out."""

from dataclasses import dataclass, field

import numpy as np

from seenbefore.arrays import class_rows
from seenbefore.errors import SeenBeforeError
from seenbefore.results import Problem
from seenbefore.scoring.examples import places
from seenbefore.tuning.folds import NEVER
from seenbefore.wording import count

MOST_IMAGES = 30_000
FEWEST_CLASSES = 2  # to train on, and again to hold out


@dataclass(frozen=True)
class Dataset:
    """Rows are sorted by label, and labels are places in `names`."""

    names: list[str]
    groups: list[str | None]
    labels: np.ndarray
    folds: np.ndarray
    files: list[bytes]
    fingerprints: list[bytes]
    digests: list[tuple[bytes, bytes]]  # of each original, and of its file here
    file_names: set[str]  # of the originals
    examples: list[int] = field(default_factory=list)  # each row's id, if it is a gallery's
    failed: list[Problem] = field(default_factory=list)
    boxes: dict[int, np.ndarray] = field(default_factory=dict)  # row to (boxes, 4), in fractions


def even_sample(labels: np.ndarray, most: int = MOST_IMAGES) -> np.ndarray:
    """Rows of sorted labels. Only the largest classes lose any, and at random."""
    shuffled = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    return np.sort(shuffled[np.argsort(places(labels), kind="stable")[:most]])


@dataclass(frozen=True)
class Split:
    labels: np.ndarray
    asked: np.ndarray  # for each row: a held-out example, asked about while its class is known
    held_out: np.ndarray  # the classes that training never sees

    @property
    def trained(self) -> np.ndarray:
        """The rows to train on."""
        return np.flatnonzero(~self.asked & ~np.isin(self.labels, self.held_out))

    def __getitem__(self, rows: np.ndarray) -> "Split":
        return Split(self.labels[rows], self.asked[rows], self.held_out)

    @classmethod
    def of(cls, labels: np.ndarray, folds: np.ndarray, share: float, seed: int) -> "Split":
        """Whole folds are held out, so that no held-out example has a twin in training."""
        random, sizes = np.random.default_rng(seed), np.bincount(labels)
        needed = FEWEST_CLASSES * (2 if share else 1)
        if len(sizes) < needed:
            raise SeenBeforeError(
                f"training needs at least {needed} classes, and there {_are(len(sizes))}"
                + (f"; {FEWEST_CLASSES} of them are held out to judge it" if share else "")
            )
        asked = np.zeros(len(labels), bool)
        if not share:
            return cls(labels, asked, np.zeros(0, int))
        for rows in class_rows(labels):
            for fold in random.permutation(np.setdiff1d(folds[rows], NEVER)):
                more = asked[rows] | (folds[rows] == fold)
                if not more.all() and asked[rows].mean() < 0.75 * share:
                    asked[rows] = more
        if not asked.any():
            raise SeenBeforeError(
                "training needs classes with two or more different examples, to judge it on"
            )
        # Prefer classes that can be asked about, and that an earlier training has not seen.
        fresh = np.bincount(labels, folds != NEVER) / sizes
        order = np.lexsort((random.random(len(sizes)), -fresh))
        return cls(labels, asked, order[: max(FEWEST_CLASSES, round(share * len(sizes)))])


def _are(classes: int) -> str:
    return f"{'is' if classes == 1 else 'are'} {count(classes, 'class')}"
