"""Small array helpers that several stages share."""

import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Member = TypeVar("Member")


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1; zero stays zero."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, 1e-12)


def principal_axes(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Sums of squares (k,), largest first, and their orthonormal axes (width, k); k <= most.

    Rows are not centred here. Works through the smaller of the two Gram matrices.
    """
    wide = len(rows) < rows.shape[1]
    gram = rows @ rows.T if wide else rows.T @ rows
    energy, axes = np.linalg.eigh(gram)
    kept = np.flatnonzero(energy > max(1e-5 * energy.max(initial=0), 1e-8))[::-1][:most]
    energy, axes = energy[kept], axes[:, kept]
    return energy, rows.T @ axes / np.sqrt(energy) if wide else axes


def class_rows(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each distinct label; `labels` is sorted."""
    return np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1)


def class_means(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(classes, width). `labels` is sorted and holds every number from 0 up."""
    starts = np.flatnonzero(np.diff(labels))
    return np.stack([part.mean(axis=0) for part in np.split(vectors, starts + 1)])


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis, in float64."""
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return powers / powers.sum(axis=-1, keepdims=True)


def in_blocks(values: np.ndarray, join: Callable[..., np.ndarray]) -> np.ndarray:
    """One value for each 2x2 block, from a function that joins two arrays."""
    for _ in range(2):
        values = (join(values[1:], values[:-1]) if len(values) > 1 else values).T
    return values


def block_means(values: np.ndarray) -> np.ndarray:
    return in_blocks(values, lambda a, b: (a + b) / 2)


def k_means(points: np.ndarray, seeds: np.ndarray, rounds: int) -> np.ndarray:
    """The centres after that many rounds from those `seeds`, less any that lost all its points."""
    from scipy.cluster.vq import kmeans2  # slow to load, and answering needs none

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about empty clusters
        centres, owners = kmeans2(points, seeds, rounds, minit="matrix")
    return centres[np.unique(owners)]


def evenly(members: Sequence[Member], most: int) -> list[Member]:
    """At most that many, spread over the whole sequence."""
    taken = min(most, len(members))
    return [members[number * len(members) // taken] for number in range(taken)]
