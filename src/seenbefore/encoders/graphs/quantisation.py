"""A graph's linear layers, in float or in static int8.

int8 follows SmoothQuant (Xiao et al., 2023): channel c of the input is divided by
s_c = range_c^a / |weights_c|^a and its weights are multiplied by s_c, so that no outlying
channel sets the step for all the others.
"""

import platform
from collections.abc import Callable, Collection, Mapping

import numpy as np

from seenbefore import priors
from seenbefore.arrays import unit
from seenbefore.encoders.graphs.builder import Graph
from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Shape
from seenbefore.images.patterns import SIDE, clutter

# (graph, the layer's name, input, matrix (out, in), bias) to output
Linear = Callable[[Graph, str, str, np.ndarray, np.ndarray], str]

RANGE_IMAGES, DRIFT_IMAGES = 24, 8
GELU_MINIMUM = -0.17
OBSERVED = "/ranges"  # ends the names of the outputs of `observed_linear`


def float_linear(graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
    return graph("Add", graph("MatMul", x, matrix.T), bias)


def observed_linear(graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
    """Float, with an output (1, 3, in): each input channel's minimum, maximum and mean."""
    figures = (graph(f"Reduce{kind}", x, [1]) for kind in ("Min", "Max", "Mean"))
    graph.output(name + OBSERVED, graph("Concat", *figures, axis=1))
    return float_linear(graph, name, x, matrix, bias)


def int8_linear(ranges: Mapping[str, np.ndarray]) -> Linear:
    """For the layers that have `ranges`, from `calibrate_int8`. The others stay in float."""

    def linear(graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        if name not in ranges:
            return float_linear(graph, name, x, matrix, bias)
        low, high, mean = ranges[name]
        pull = np.linalg.norm(matrix, axis=0).clip(1e-6)
        zero: np.integer
        if name.endswith("fc2"):
            # A unit that drawn images never excite may still fire on photos: give all room.
            high = np.maximum(high, np.quantile(high, 0.98))
            smoothing = (high / pull) ** 0.3
            smoothing = (smoothing / smoothing.max()).clip(0.2)
            bottom = GELU_MINIMUM / smoothing.min()
            step = (priors.INT8_HEADROOM * (high / smoothing).max() - bottom) / 255
            zero = np.uint8(np.ceil(-bottom / step))
        else:
            reach = np.maximum(high, -low).clip(1e-4)
            smoothing = np.sqrt(reach / pull)
            step = priors.INT8_HEADROOM * (reach / smoothing).max() / 127
            zero = np.int8(0)
        x = graph("QuantizeLinear", graph("Mul", x, 1 / smoothing), step, zero)
        x = graph("DequantizeLinear", x, step, zero)

        smoothed = matrix * smoothing
        steps = np.abs(smoothed).max(axis=1).clip(1e-12) / 127
        whole = np.rint(smoothed / steps[:, None])
        rounding_shift = (smoothed - whole * steps[:, None]) @ (mean / smoothing)
        stored = graph("DequantizeLinear", whole.T.astype(np.int8), steps, axis=1)
        return graph("Add", graph("MatMul", x, stored), bias + rounding_shift)

    return linear


def calibrate_int8(
    build: Callable[[Shape, Collection[str], Linear], bytes],
    outputs: list[str],
    kept_in_float: tuple[str, ...],
) -> dict[str, np.ndarray]:
    """Each layer's ranges on drawn clutter, or none where int8 is no faster or drifts from float.
    `outputs` are those of the graph's last layer; drift is measured on the first."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return {}
    shape = Shape(SIDE, SIDE)
    observer = Network.compile(build(shape, outputs, observed_linear))
    images = [np.asarray(clutter(seed)) for seed in range(RANGE_IMAGES + DRIFT_IMAGES)]
    seen = [observer(image) for image in images]
    ranges = {}
    for name in seen[0]:
        if name.endswith(OBSERVED) and not name.startswith(kept_in_float):
            low, high, mean = np.stack([each[name] for each in seen[:RANGE_IMAGES]], axis=1)
            figures = low.min(axis=0), high.max(axis=0), mean.mean(axis=0)
            ranges[name.removesuffix(OBSERVED)] = np.stack(figures)
    quantised = Network.compile(build(shape, outputs[:1], int8_linear(ranges)))
    cosines = [
        unit(quantised(image)[outputs[0]].ravel()) @ unit(exact[outputs[0]].ravel())
        for image, exact in zip(images[RANGE_IMAGES:], seen[RANGE_IMAGES:], strict=True)
    ]
    return ranges if np.mean(cosines) >= priors.INT8_LEAST_COSINE else {}
