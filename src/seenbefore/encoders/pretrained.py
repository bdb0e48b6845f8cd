"""The spec of a built-in encoder. A subclass for each architecture builds its graph."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from seenbefore.encoders.spec import Pooling, Runnable, Shape, TextEncoder, View
from seenbefore.encoders.trained import Training
from seenbefore.encoders.weights import Release, read_weights


@dataclass(frozen=True, kw_only=True, eq=False)
class Pretrained(ABC):
    name: str
    release: Release  # its weights, their size and their licence
    offered: tuple[tuple[int, Pooling], ...]  # the views worth trying, the best all-rounder first
    full_cost: float  # work for each pixel; DINOv2-small is 1
    patch_size: int
    mean: np.ndarray  # (3,), of pixels from 0 to 255
    std: np.ndarray
    training: Training | None = None  # changes some of the makers' weights
    fixed_shape: Shape | None = None
    text: TextEncoder | None = None  # puts words into the space of its first view

    @property
    def views(self) -> tuple[View, ...]:
        return tuple(View(self.name, *view) for view in self.offered)

    @property
    def key(self) -> str:
        return self.training.key if self.training else self.release.sha256

    def weights(self) -> dict[str, np.ndarray]:
        changed = self.training.weights if self.training else {}
        return read_weights(self.name, self.release) | changed

    @abstractmethod
    def cost(self, layer: int) -> float: ...

    @abstractmethod
    def graph(self, shape: Shape, outputs: Collection[str]) -> bytes:
        """In float. It ends at the deepest of the outputs, which are named as in `View.output`."""

    @abstractmethod
    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable: ...
