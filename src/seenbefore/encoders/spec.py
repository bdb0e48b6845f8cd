"""What the rest of seenbefore knows of an encoder."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from seenbefore.encoders.weights import Release

Pooling = Literal["token", "mean", "centre", "grid", "colour"]
# A meta-classifier: from (sets, a query and k examples, width) to a logit for each set.
Head = Callable[[np.ndarray], np.ndarray]
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406]) * 255
IMAGENET_STD = np.array([0.229, 0.224, 0.225]) * 255


class Shape(NamedTuple):
    height: int
    width: int


class View(NamedTuple):
    """One way to get a vector from an image: an encoder's layer and how it is pooled."""

    encoder: str
    layer: int
    pooling: Pooling

    @property
    def output(self) -> str:
        """The graph output it reads: `token<n>` is (1, channels), `patches<n>` is NHWC."""
        return f"{'token' if self.pooling == 'token' else 'patches'}{self.layer}"

    def __str__(self) -> str:
        if self.pooling == "colour":
            return "the colours near the centre"
        part = {
            "token": "the summary vector",
            "mean": "the mean of all patches",
            "centre": "the patches near the centre",
            "grid": "the layout of the patches",
        }
        return f"{part[self.pooling]} at layer {self.layer} of {self.encoder}"


COLOUR = View("", 0, "colour")  # needs no encoder


class Runnable(Protocol):
    @property
    def lanes(self) -> int:
        """How many calls at once keep it busy."""

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]: ...


class TextEncoder(Protocol):
    @property
    def releases(self) -> tuple[Release, ...]: ...

    @property
    def width(self) -> int: ...

    def __call__(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        """A vector of length 1 for each."""


class Encoder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def views(self) -> tuple[View, ...]:
        """The views worth trying, the best all-rounder first."""

    @property
    def fixed_shape(self) -> Shape | None:
        """The one input shape that it takes, or None if it takes any."""

    @property
    def patch_size(self) -> int:
        """The sides of its inputs are multiples of this."""

    def cost(self, layer: int) -> float:
        """Work for each pixel up to `layer`; all of DINOv2-small is 1."""

    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable:
        """A compiled graph from uint8 pixels (1, height, width, 3) to those outputs."""
