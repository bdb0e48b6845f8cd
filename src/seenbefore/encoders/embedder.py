"""From images to a blend of their views."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from seenbefore.arrays import unit
from seenbefore.encoders import pooling
from seenbefore.encoders.pooling import Basis, Layout
from seenbefore.encoders.spec import COLOUR, Encoder, Shape, View
from seenbefore.parallel import ordered_map

Item = TypeVar("Item")
Result = TypeVar("Result")
Output = np.ndarray | Layout  # what a view's encoder gave, not yet pooled
Outputs = dict[View, Output]


class Embedding(NamedTuple):
    vector: np.ndarray  # (width,)
    patches: np.ndarray | None  # int8 (rows, columns, channels), for the detail check
    length: float  # times the vector gives the raw one; in a blend, the first view sets it
    copies: np.ndarray | None = None  # (copies, width): raw vectors of augmented copies


@dataclass(frozen=True)
class Blend:
    """Everything that decides an image's embedding. Only embeddings of one blend ever meet."""

    shape: Shape
    gains: Mapping[View, float]
    bases: Mapping[View, Basis] = field(default_factory=dict)  # one for each grid view
    detail: View | None = None  # the grid view whose patches are kept

    def embed(self, outputs: Outputs) -> Embedding:
        return self.join({view: pool(view, outputs[view], self.bases) for view in self.gains})

    def join(self, parts: Mapping[View, Embedding]) -> Embedding:
        vector = np.concatenate([parts[view].vector * gain for view, gain in self.gains.items()])
        first = next(iter(self.gains))
        patches = parts[self.detail].patches if self.detail else None
        return Embedding(vector, patches, parts[first].length / self.gains[first])


def pool(view: View, output: Output, bases: Mapping[View, Basis]) -> Embedding:
    """One view's vector, of length 1."""
    patches = None
    if isinstance(output, Layout):
        reduced = bases[view].reduce(output.patches)
        patches = pooling.details(reduced, output.tints)
        output = pooling.grid(reduced)
    elif view.pooling == "mean":
        output = pooling.mean(output)
    elif view.pooling == "centre":
        output = pooling.centre(output)
    return Embedding(unit(output), patches, float(np.linalg.norm(output)))


class Embedder:
    """Runs only the encoders, and only the layers, that its views need."""

    def __init__(self, encoders: Mapping[str, Encoder], shape: Shape, views: Collection[View]):
        self._shape = shape
        self._views = views
        self._networks = {
            name: encoders[name].network(shape, {v.output for v in views if v.encoder == name})
            for name in {view.encoder for view in views if view != COLOUR}
        }
        # More than run at once, so that a decoded image is always waiting.
        self._threads = 2 + max((network.lanes for network in self._networks.values()), default=1)

    def __call__(self, image: Image.Image) -> Outputs:
        resized = image.resize(self._shape[::-1], Image.Resampling.BICUBIC)
        pixels = np.asarray(resized)
        results = {name: network(pixels) for name, network in self._networks.items()}
        outputs: Outputs = {}
        for view in self._views:
            output = (
                pooling.colour(resized) if view == COLOUR else results[view.encoder][view.output]
            )
            outputs[view] = Layout.of(output, resized) if view.pooling == "grid" else output
        return outputs

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Apply `work`, which calls this embedder, on enough threads to keep it busy."""
        return ordered_map(work, items, self._threads)
