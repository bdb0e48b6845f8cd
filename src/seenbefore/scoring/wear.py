"""Tell a worn query from a clean one, and learn what wear does to an embedding.

    worn if (x - mean of examples) . w > cut,    w = (C + ridge I)^-1 shift, scaled to w . shift = 1

The shift leads from the examples' mean to their worn copies', and C is the scatter of each about
its mean: a linear discriminant. So "worn" means worse than this gallery's own examples. An image
that is unlike all the copies, such as a blank, is no worn picture of anything.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seenbefore import priors
from seenbefore.arrays import class_means, principal_axes, unit
from seenbefore.scoring.examples import Examples

PROBE_SAMPLE, PROBE_AXES = 400, 256


class WornCopies(NamedTuple):
    """Of some of a gallery's examples."""

    rows: np.ndarray  # each one's example, sorted
    embedded: Examples


@dataclass(frozen=True)
class WearProbe:
    direction: np.ndarray  # (width,)
    centre: np.ndarray  # (width,) the direction of the copies' mean
    cut: float
    least_cosine: float  # to that
    grainy_below: float  # a flatness; 0 unless the examples are drawings

    @classmethod
    def fit(
        cls, examples: Examples, worn: WornCopies, worn_from: float, grainy_below: float, width: int
    ) -> "WearProbe":
        """It reads so much of an embedding's start. For `worn_from`, examples are at 0 and their
        copies at 1."""
        step = -(-len(worn.rows) // PROBE_SAMPLE)
        clean, copies = examples.vectors[worn.rows, :width], worn.embedded.vectors[:, :width]
        mean, shift = clean.mean(axis=0), (copies - clean).mean(axis=0)
        scatter = np.vstack([clean[::step] - mean, copies[::step] - mean - shift])
        energy, axes = principal_axes(scatter, PROBE_AXES)
        ridge = priors.WEAR_RIDGE * max(float(energy.sum()), 1e-12)
        # Wear fades an image, and so does being another image: that direction must not count.
        both = np.stack([shift, mean])
        toward, fading = both - both @ axes * (energy / (energy + ridge)) @ axes.T
        direction = toward - fading * (toward @ mean) / max(fading @ mean, 1e-12)
        direction /= max(direction @ shift, 1e-12)
        # An encoder that barely sees wear must not take clean queries for worn ones.
        beyond_examples = priors.WORN_DEVIATIONS * float((clean @ direction).std())
        cut = float(mean @ direction) + max(worn_from, beyond_examples)
        centre = unit(mean + shift)
        least, usual = np.quantile(unit(copies) @ centre, (0, 0.5)).tolist()
        reach = min(priors.WORN_LIKENESS * usual, 2 * least - usual)
        return cls(direction.astype(np.float32), centre, cut, reach, grainy_below)

    def __call__(self, queries: Examples) -> np.ndarray:
        """Beside drawings, any photo comes from another camera, however little it is worn."""
        flatness = 1 if queries.flatness is None else queries.flatness
        vectors = queries.vectors[:, : len(self.direction)]
        worse = (vectors @ self.direction > self.cut) | (flatness < self.grainy_below)
        return worse & (unit(vectors) @ self.centre > self.least_cosine)


class ScoreMap(NamedTuple):
    """From the scores of worn queries, or of a first stage, to the scale of the threshold."""

    own: float  # a score, which becomes
    common: float
    gain: float  # below it; above, steps keep their size

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        steps = scores - self.own
        return self.common + np.where(steps < 0, self.gain * steps, steps)


def with_worn_copies(examples: Examples, copies: Examples, origin: np.ndarray) -> Examples:
    """To learn a whitening from. Wear weakens what sets a copy's class apart, and a whitening
    must not learn to overlook that; so each copy gets it back."""
    known, copies = examples.parted()[1], copies.parted()[1]
    if not len(copies):
        return examples
    labels, numbers = np.unique(known.labels, return_inverse=True)
    centres = class_means(known.vectors, numbers)[np.searchsorted(labels, copies.labels)]
    own, change = unit(centres - origin), copies.vectors - centres
    faded = ((change - change.mean(axis=0)) * own).sum(axis=1, keepdims=True)
    restored = Examples(copies.labels, copies.vectors - faded * own)
    joined = Examples.joined([restored, Examples(known.labels, known.vectors)])
    return joined[np.argsort(joined.labels, kind="stable")]
