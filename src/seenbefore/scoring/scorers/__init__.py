"""One file for each scorer. Each opens with its formula."""

from seenbefore.scoring.scorers.base import META, Scorer, Settings
from seenbefore.scoring.scorers.cosine import CosineScorer
from seenbefore.scoring.scorers.gaussian import (
    DiagonalGaussianScorer,
    FullGaussianScorer,
    SphericalGaussianScorer,
)
from seenbefore.scoring.scorers.kernel import KernelScorer
from seenbefore.scoring.scorers.knn import (
    CosineNeighbourScorer,
    EuclideanNeighbourScorer,
    ManhattanNeighbourScorer,
)
from seenbefore.scoring.scorers.meta import MetaScorer
from seenbefore.scoring.scorers.prototype import PrototypeScorer

SCORERS: dict[str, type[Scorer]] = {
    "kernel": KernelScorer,
    "prototype": PrototypeScorer,
    "cosine": CosineScorer,
    "gaussian-spherical": SphericalGaussianScorer,
    "gaussian-diagonal": DiagonalGaussianScorer,
    "gaussian-full": FullGaussianScorer,
    "knn-cosine": CosineNeighbourScorer,
    "knn-euclidean": EuclideanNeighbourScorer,
    "knn-manhattan": ManhattanNeighbourScorer,
    META: MetaScorer,
}


def is_own(settings: Settings) -> bool:
    """Whether it is seenbefore's own way to score. Those of the papers stay as published: they
    compare every query with every class, and treat worn queries like any other."""
    return SCORERS[settings.scorer].whitened and settings.reject_by == "distance"


def copies_needed(settings: Settings) -> int:
    """Augmented copies of each example."""
    kind = SCORERS[settings.scorer]
    return settings.whitening_copies if kind.whitened else kind.copies
