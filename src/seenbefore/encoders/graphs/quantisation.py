"""A graph's linear layers, in float or in static int8.

int8 follows SmoothQuant (Xiao et al., 2023): channel c of the input is divided by
s_c = range_c^a / |weights_c|^a and its weights are multiplied by s_c, so that no outlying
channel sets the step for all the others. A few hidden units reach too far even for that, and are
worked out apart, in float (Dettmers et al., 2022).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from seenbefore import priors
from seenbefore.encoders.graphs.builder import Graph
from seenbefore.encoders.spec import Runnable
from seenbefore.images.patterns import clutter
from seenbefore.parallel import ordered_map

RANGE_IMAGES = 24
GELU_MINIMUM = -0.17
OBSERVED = "/ranges"  # ends the names of the outputs of `ObservedLinear`


class Linear:
    """Writes linear layers, in float."""

    def __call__(
        self, graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray
    ) -> str:
        """From (batch, tokens, in) and a `matrix` (out, in) to (batch, tokens, out)."""
        return graph("Add", graph("MatMul", x, matrix.T), bias)

    def outliers(self, name: str) -> np.ndarray:
        """The input channels that the layer leaves out, and its caller must add."""
        return np.zeros(0, int)


class ObservedLinear(Linear):
    """With an output (batch, 3, in): each input channel's minimum, maximum and mean."""

    def __call__(
        self, graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray
    ) -> str:
        figures = (graph(f"Reduce{kind}", x, [1]) for kind in ("Min", "Max", "Mean"))
        graph.output(name + OBSERVED, graph("Concat", *figures, axis=1))
        return FLOAT_LINEAR(graph, name, x, matrix, bias)


@dataclass(frozen=True)
class Int8Linear(Linear):
    ranges: Mapping[str, np.ndarray]  # from `observed_ranges`; other layers stay in float
    largest_weight: int

    def outliers(self, name: str) -> np.ndarray:
        if name not in self.ranges or not _follows_gelu(name):
            return super().outliers(name)
        high = self.ranges[name][1]
        return np.flatnonzero(high > priors.INT8_OUTLIER * _high_but_usual(high))

    def __call__(
        self, graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray
    ) -> str:
        if name not in self.ranges:
            return FLOAT_LINEAR(graph, name, x, matrix, bias)
        (low, high, mean), pull = self.ranges[name], np.linalg.norm(matrix, axis=0).clip(1e-6)
        kept = ~np.isin(np.arange(len(high)), self.outliers(name))
        if _follows_gelu(name):
            # A unit that drawn images never excite may still fire on photos: give all room.
            high = np.maximum(high * kept, _high_but_usual(high * kept))
            smoothing = (high / pull) ** 0.3
            smoothing = (smoothing / smoothing.max()).clip(0.2)
            bottom = GELU_MINIMUM / smoothing.min()
            step = (priors.INT8_HEADROOM * (high / smoothing).max() - bottom) / 255
            zero = np.uint8(np.ceil(-bottom / step))
        else:
            reach = np.maximum(high, -low).clip(1e-4)
            smoothing = np.sqrt(reach / pull)
            step, zero = priors.INT8_HEADROOM * (reach / smoothing).max() / 127, np.uint8(128)

        smoothed = matrix * smoothing * kept
        steps = np.abs(smoothed).max(axis=1).clip(1e-12) / self.largest_weight
        whole = np.rint(smoothed / steps[:, None])
        rounding_shift = (smoothed - whole * steps[:, None]) @ (mean / smoothing)
        x = graph("Mul", x, 1 / smoothing)
        return graph.int8_product(x, step, zero, whole, steps, bias + rounding_shift)


FLOAT_LINEAR = Linear()


def observed_ranges(observer: Runnable, kept_in_float: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Of each layer, on drawn clutter. The `observer` was built with `ObservedLinear`."""
    seen = list(
        ordered_map(lambda n: observer(np.asarray(clutter(n))), range(RANGE_IMAGES), observer.lanes)
    )
    ranges = {}
    for name in seen[0]:
        if name.endswith(OBSERVED) and not name.startswith(kept_in_float):
            low, high, mean = np.stack([each[name] for each in seen], axis=1)
            figures = low.min(axis=0), high.max(axis=0), mean.mean(axis=0)
            ranges[name.removesuffix(OBSERVED)] = np.stack(figures)
    return ranges


def _follows_gelu(name: str) -> bool:
    return name.endswith("fc2")


def _high_but_usual(high: np.ndarray) -> float:
    return float(np.quantile(high, 0.98))
