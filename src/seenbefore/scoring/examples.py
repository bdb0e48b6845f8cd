"""Embedded examples, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from seenbefore.encoders.embedder import Embedding

STRANGER = -1  # the label of an image that the user says belongs to no class


@dataclass(frozen=True)
class Examples:
    """Rows are sorted by label, so strangers come first."""

    labels: np.ndarray  # (n,)
    vectors: np.ndarray  # (n, width)
    patches: np.ndarray | None = None  # (n, rows, columns, channels)

    @classmethod
    def stack(cls, labels: np.ndarray, embeddings: Iterable[Embedding]) -> "Examples":
        vectors, patches = zip(*embeddings, strict=True)
        kept = None if patches[0] is None else np.stack(patches)
        return cls(labels, np.stack(vectors, dtype=np.float32), kept)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        patches = None if self.patches is None else self.patches[rows]
        return Examples(self.labels[rows], self.vectors[rows], patches)


def places(labels: np.ndarray) -> np.ndarray:
    """For sorted labels, how many rows of the same label come before each row."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)
