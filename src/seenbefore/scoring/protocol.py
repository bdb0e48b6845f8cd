"""What every scorer is given and gives back."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from seenbefore.arrays import unit


@dataclass(frozen=True)
class Settings:
    scorer: str = "kernel"
    shrinkage: float = 0.01


class Queries(NamedTuple):
    points: np.ndarray  # (q, width), in the gallery's metric
    cosines: np.ndarray  # (q, n), to each example
    best: np.ndarray  # (q, classes), the highest of those in each class


class References:
    """The examples in the gallery's metric. Classes are numbered from 0, in the rows' order."""

    def __init__(self, points: np.ndarray, labels: np.ndarray) -> None:
        self.lengths = np.linalg.norm(points, axis=1)
        self.directions = unit(points)
        self.labels = labels
        self.counts = np.bincount(labels)
        self.starts = np.cumsum(self.counts) - self.counts

    def compare(self, points: np.ndarray) -> Queries:
        cosines = unit(points) @ self.directions.T
        return Queries(points, cosines, np.maximum.reduceat(cosines, self.starts, axis=1))

    def rows(self, label: int) -> slice:
        return slice(self.starts[label], self.starts[label] + self.counts[label])


class Scorer(Protocol):
    description: str
    span: float  # the range of its scores, against that of a cosine; scales the detail check

    def __init__(self, references: References) -> None: ...

    def __call__(self, queries: Queries) -> np.ndarray:
        """(q, classes); higher means more surely of that class."""
