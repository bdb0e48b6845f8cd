"""What every scorer is given and gives back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import unit
from seenbefore.encoders.spec import Head
from seenbefore.scoring.name_evidence import NameEvidence

META = "meta"
RejectBy = Literal["distance", "confidence"]


@dataclass(frozen=True)
class Settings:
    scorer: str = "kernel"
    shrinkage: float = priors.SHRINKAGE  # of the whitening
    whitening_copies: int = 0  # augmented copies of each example that it is learnt from too
    neighbours: int = 3  # for the knn scorers
    reject_by: RejectBy = "distance"
    scale: float = 16.0  # of the similarities, in a confidence
    negatives_lower_scores: bool = True  # False only in a fit that was stored in format 2
    worn: bool = False  # whether it judges worn queries
    unread_when_worn: int = 0  # so much of an embedding's end; the worn whitening remembers it
    head: Head | None = field(default=None, repr=False, compare=False)  # the encoder's
    names: NameEvidence | None = field(default=None, repr=False, compare=False)

    def with_head(self, head: Head | None) -> "Settings":
        """With the encoder's meta-classifier. A wish for one lapses while there is none."""
        lapsed = self.scorer == META and not head
        return replace(self, head=head, scorer=Settings.scorer if lapsed else self.scorer)


class QueryBatch(NamedTuple):
    points: np.ndarray  # (q, width), in the scorer's space
    cosines: np.ndarray  # (q, n), to each example
    best: np.ndarray  # (q, classes), the highest of those in each class


class References:
    """The examples in the scorer's space. Classes are numbered from 0, in the rows' order."""

    def __init__(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        copies: np.ndarray | None = None,
        usual_length: float | None = None,
    ) -> None:
        self.lengths = np.sqrt(np.einsum("nd,nd->n", points, points))
        self.usual_length = usual_length or max(float(np.sqrt(np.mean(self.lengths**2))), 1e-6)
        self.directions = points / np.maximum(self.lengths, 1e-12)[:, None]
        self.labels = labels
        self.copies = copies  # (n, copies, width)
        self.counts = np.bincount(labels)
        self.starts = np.cumsum(self.counts) - self.counts

    @cached_property
    def points(self) -> np.ndarray:
        return self.directions * self.lengths[:, None]

    def compare(self, points: np.ndarray) -> QueryBatch:
        cosines = unit(points) @ self.directions.T
        return QueryBatch(points, cosines, np.maximum.reduceat(cosines, self.starts, axis=1))

    def rows(self, label: int) -> slice:
        return slice(self.starts[label], self.starts[label] + self.counts[label])

    def samples(self, label: int) -> np.ndarray:
        """A class's examples and their copies."""
        rows = self.rows(label)
        copies = () if self.copies is None else self.copies[rows]
        return np.vstack([self.points[rows], *copies])


class Scorer:
    """The one protocol. By default a scorer works on the raw, unnormalised embeddings."""

    description: ClassVar[str]
    whitened: ClassVar[bool] = False
    copies: ClassVar[int] = 0  # augmented copies that it wants of each example
    neighbours: ClassVar[int] = 0  # examples of any class, or of none, that share a query's score

    def __init__(self, references: References, settings: Settings) -> None:
        self._references = references
        self._settings = settings

    def __call__(self, queries: QueryBatch) -> np.ndarray:
        """Similarities (q, classes); the highest names the class."""
        raise NotImplementedError

    def nearness(self, similarities: np.ndarray) -> np.ndarray:
        """What rejection by distance looks at; higher is nearer."""
        return similarities
