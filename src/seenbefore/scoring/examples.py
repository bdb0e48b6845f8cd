"""Embedded examples, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from seenbefore.arrays import class_means
from seenbefore.encoders.features import Embedding

NEGATIVE = -1  # the label of an image that the user says belongs to no class


@dataclass(frozen=True)
class Examples:
    """Rows are sorted by label, so negatives come first."""

    labels: np.ndarray  # (n,)
    vectors: np.ndarray  # (n, width)
    patches: np.ndarray | None = None  # (n, rows, columns, channels)
    lengths: np.ndarray | None = None  # (n,)
    copies: np.ndarray | None = None  # (n, copies, width), raw
    flatness: np.ndarray | None = None  # (n,)

    @classmethod
    def stack(cls, labels: np.ndarray, embeddings: Iterable[Embedding]) -> "Examples":
        vectors, *rest = zip(*embeddings, strict=True)
        kept = (None if any(each is None for each in part) else np.stack(part) for part in rest)
        return cls(labels, np.stack(vectors, dtype=np.float32), *kept)

    @classmethod
    def of_queries(cls, embeddings: Iterable[Embedding]) -> "Examples":
        listed = list(embeddings)
        return cls.stack(np.zeros(len(listed), int), listed)

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        labels, vectors, *rest = columns
        kept = (
            None if any(each is None for each in part) else np.concatenate(part) for part in rest
        )
        return cls(np.concatenate(labels), np.concatenate(vectors), *kept)

    @property
    def raw(self) -> np.ndarray:
        """The vectors before they were normalised."""
        if self.lengths is None:
            return self.vectors
        return self.vectors * self.lengths[:, None].astype(np.float32)

    def embedding(self, row: int) -> Embedding:
        patches = None if self.patches is None else self.patches[row]
        length = 1.0 if self.lengths is None else float(self.lengths[row])
        return Embedding(self.vectors[row], patches, length)

    def parted(self) -> tuple["Examples", "Examples"]:
        """The negatives, and the others."""
        first = int(np.searchsorted(self.labels, NEGATIVE, "right"))
        return self[:first], self[first:]

    def class_means(self) -> "Examples":
        """One row for each label."""
        labels, numbers = np.unique(self.labels, return_inverse=True)
        return Examples(labels, class_means(self.vectors, numbers) if len(self) else self.vectors)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        rest = (self.patches, self.lengths, self.copies, self.flatness)
        kept = (None if part is None else part[rows] for part in rest)
        return Examples(self.labels[rows], self.vectors[rows], *kept)


def places(labels: np.ndarray) -> np.ndarray:
    """For sorted labels, how many rows of the same label come before each row."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)


def rows_in_turns(labels: np.ndarray) -> np.ndarray:
    """Those of the examples of classes, one from each class in turn: any start of it is even."""
    own = np.flatnonzero(labels != NEGATIVE)
    return own[np.argsort(places(labels[own]), kind="stable")]
