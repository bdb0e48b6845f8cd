"""Classes that have a description and no example, and descriptions of what is no class.

    lead(class) = cos(query, its description) - weight * (rivals - their usual level) - its bar

Rivals are the query's next few cosines: an image that suits many descriptions suits none well. A
query passes where its lead is above 0. The bar lies a little under what such descriptions usually
give their own images, and above what the gallery's examples get, since those are of other classes.

A description of no class holds a query's score down where the query is more like it than the
examples of its best class are, or than it is like that class's own description.
"""

from dataclasses import dataclass, replace

import numpy as np

from seenbefore import priors
from seenbefore.scoring.examples import Examples
from seenbefore.scoring.name_evidence import RIVALS, text_cosines


@dataclass(frozen=True)
class Descriptions:
    labels: np.ndarray  # (d,) sorted: the classes without examples
    axes: np.ndarray  # (d, width), as in `text_cosines`
    bars: np.ndarray  # (d,)
    rivals: float  # their usual level
    negatives: np.ndarray  # (n, width): the axes of the descriptions of no class
    shown: np.ndarray  # (c,) sorted: the classes with examples
    tolerated: np.ndarray  # (c, n): the cosines to those that their images may have
    scale: tuple[float, float] = 0, 1  # the score at the bar, and the gain of a lead

    @classmethod
    def fit(
        cls,
        labels: np.ndarray,
        texts: np.ndarray,
        negatives: np.ndarray,
        vague: np.ndarray,
        gain: float,
        examples: Examples,
    ) -> "Descriptions":
        """`texts`, `negatives` and the `vague` text have length 1, and `gain` is their view's.
        `examples` are the images of no class, then the mean of each class."""
        (strangers, means), axes = examples.parted(), texts / gain
        level, rivals = 0.0, 0.0
        if len(texts):  # the more a text says, the higher its own images score
            level = float(np.interp(np.mean(texts @ vague), *priors.DESCRIBED_LEVELS))
        if len(texts) > 1:
            apart = 1 - _rivals(texts[:: -(-len(texts) // RIVALS)] @ texts.T).mean()
            rivals = level - priors.RIVAL_FALL * float(apart)
        others = text_cosines(means.vectors, axes).max(axis=0, initial=-1)
        if len(strangers):
            cosines = text_cosines(strangers.vectors, axes)
            others = np.maximum(others, np.quantile(cosines, priors.NEGATIVES_BARRED, axis=0))
        bars = np.maximum(level - priors.DESCRIBED_GAP, others + priors.DESCRIBED_CLEARANCE)
        tolerated = text_cosines(means.vectors, negatives / gain) + priors.NEGATIVE_CLEARANCE
        tolerated = tolerated.clip(priors.LEAST_NEGATIVE_COSINE)
        return cls(labels, axes, bars, rivals, negatives / gain, means.labels, tolerated)

    def without(self, label: int) -> "Descriptions":
        kept = self.labels != label
        return replace(self, labels=self.labels[kept], axes=self.axes[kept], bars=self.bars[kept])

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """(queries, d)"""
        cosines = text_cosines(vectors, self.axes)
        if len(self.labels) > 1:
            cosines -= priors.RIVAL_WEIGHT * (_rivals(cosines) - self.rivals)[:, None]
        return self._scaled(cosines - self.bars)

    def ceilings(self, vectors: np.ndarray, best: np.ndarray) -> np.ndarray:
        """(queries,): the highest score that the descriptions of no class leave. `best` has the
        label of each one's best class."""
        tolerated = np.empty((len(vectors), len(self.negatives)))
        described = np.isin(best, self.labels)
        tolerated[~described] = self.tolerated[np.searchsorted(self.shown, best[~described])]
        own = self.axes[np.searchsorted(self.labels, best[described])]
        tolerated[described] = (vectors[described, -own.shape[1] :] * own).sum(axis=1)[:, None]
        room = tolerated - text_cosines(vectors, self.negatives)
        return self._scaled(priors.NEGATIVE_STEEPNESS * room.min(axis=1, initial=np.inf))

    def _scaled(self, leads: np.ndarray) -> np.ndarray:
        return self.scale[0] + self.scale[1] * leads


def _rivals(cosines: np.ndarray) -> np.ndarray:
    """The mean of each row's highest few, less the very highest."""
    count = min(priors.RIVAL_DESCRIPTIONS + 1, cosines.shape[1])
    highest = np.partition(cosines, -count, axis=1)[:, -count:]
    return (highest.sum(axis=1) - highest.max(axis=1)) / (count - 1)
