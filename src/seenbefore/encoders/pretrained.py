"""The spec of a built-in encoder. A subclass for each architecture builds its graph."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from seenbefore.encoders.runtime import devices
from seenbefore.encoders.runtime.trial import Precision, Trial
from seenbefore.encoders.spec import Pooling, Runnable, Shape, TextEncoder, View
from seenbefore.encoders.trained import Training
from seenbefore.encoders.weights import Release, read_weights
from seenbefore.images.patterns import SIDE, clutter

TRIED_CLUTTER = range(100, 105)  # other seeds than those that int8 takes its ranges from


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

    def int8_graph(self, shape: Shape, outputs: Collection[str]) -> bytes:
        """Needed if its `precisions` have int8."""
        raise NotImplementedError

    @property
    def precisions(self) -> tuple[Precision, ...]:
        """Those worth a trial against 32 bits."""
        return ("16-bit",)

    @property
    def last_output(self) -> str:
        """Of the deepest view that it may be asked for."""
        offered = self.training.views if self.training else self.offered
        return max((View(self.name, *view) for view in offered), key=lambda v: v.layer).output

    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable:
        def built(shape: Shape, outputs: Collection[str], precision: Precision) -> bytes:
            return (self.int8_graph if precision == "int8" else self.graph)(shape, outputs)

        trial = Trial(
            self.key,
            partial(built, Shape(SIDE, SIDE), [self.last_output]),
            lambda: [np.asarray(clutter(seed)) for seed in TRIED_CLUTTER],
            self.precisions,
        )
        key = f"{self.key} {shape} {sorted(outputs)}"
        return devices.load(key, partial(built, shape, outputs), trial)
