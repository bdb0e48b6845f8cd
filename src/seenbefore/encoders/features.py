"""From the outputs of encoders to one embedding."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seenbefore.arrays import unit
from seenbefore.encoders import pooling
from seenbefore.encoders.pooling import Basis, Layout
from seenbefore.encoders.spec import Shape, View

Output = np.ndarray | Layout  # what a view's encoder gave, not yet pooled


Outputs = dict[View, Output]


class Embedding(NamedTuple):
    vector: np.ndarray  # (width,)
    patches: np.ndarray | None  # int8 (rows, columns, channels), for patch matching
    length: float  # times the vector gives the raw one; of several views, the first sets it
    copies: np.ndarray | None = None  # (copies, width): raw vectors of augmented copies
    flatness: float | None = None  # of its pixels; it is not stored with an example

    @property
    def raw(self) -> np.ndarray:
        return self.vector.astype(np.float32) * np.float32(self.length)


@dataclass(frozen=True)
class FeatureSpec:
    """Everything that decides an image's embedding. Only those of one spec ever meet."""

    shape: Shape
    gains: Mapping[View, float]
    bases: Mapping[View, Basis] = field(default_factory=dict)  # one for each grid view
    patch_view: View | None = None  # the grid view whose patches are kept
    turns: int = 1  # the orientations of an image whose outputs are averaged

    @classmethod
    def of_views(cls, shape: Shape, views: Iterable[View], turns: int = 1) -> "FeatureSpec":
        return cls(shape, dict.fromkeys(views, 1.0), turns=turns)

    def embed(self, outputs: Outputs) -> Embedding:
        return self.join({view: pool(view, outputs[view], self.bases) for view in self.gains})

    def join(self, parts: Mapping[View, Embedding]) -> Embedding:
        vector = np.concatenate([parts[view].vector * gain for view, gain in self.gains.items()])
        first = next(iter(self.gains))
        patches = parts[self.patch_view].patches if self.patch_view else None
        return Embedding(vector, patches, parts[first].length / self.gains[first])


def pool(view: View, output: Output, bases: Mapping[View, Basis]) -> Embedding:
    """One view's vector, of length 1."""
    patches = None
    if isinstance(output, Layout):
        reduced = bases[view].reduce(output.patches)
        patches = pooling.matchable_patches(reduced, output.tints)
        output = pooling.grid(reduced)
    elif view.pooling == "mean":
        output = pooling.mean(output)
    elif view.pooling == "centre":
        output = pooling.centre(output)
    return Embedding(unit(output), patches, float(np.linalg.norm(output)))
