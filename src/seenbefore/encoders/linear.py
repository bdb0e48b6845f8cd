"""A graph's linear layers, in float or in static int8.

int8 follows SmoothQuant (Xiao et al., 2023): channel c of the input is divided by
s_c = range_c^a / |weights_c|^a and its weights are multiplied by s_c, so that no outlying
channel sets the step for all the others.
"""

from collections.abc import Callable, Mapping

import numpy as np

from seenbefore.encoders.graph import Graph

# (graph, the layer's name, input, matrix (out, in), bias) to output
Linear = Callable[[Graph, str, str, np.ndarray, np.ndarray], str]

HEADROOM = 1.1  # photos reach a little further than the drawn images that ranges come from
GELU_MINIMUM = -0.17
KEPT_IN_FLOAT = "encoder.layer.0.mlp"  # in int8 it drifts as much as all the others together


def float_linear(graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
    return graph("Add", graph("MatMul", x, matrix.T), bias)


def observed_linear(graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
    """Float, with an output `name` (1, 3, in): each input channel's minimum, maximum and mean."""
    figures = (graph(f"Reduce{kind}", x, [1]) for kind in ("Min", "Max", "Mean"))
    graph.output(name, graph("Concat", *figures, axis=1))
    return float_linear(graph, name, x, matrix, bias)


def int8_linear(ranges: Mapping[str, np.ndarray]) -> Linear:
    """`ranges` holds what `observed_linear` saw, over several images."""

    def linear(graph: Graph, name: str, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        if name.startswith(KEPT_IN_FLOAT):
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
            step = (HEADROOM * (high / smoothing).max() - bottom) / 255
            zero = np.uint8(np.ceil(-bottom / step))
        else:
            reach = np.maximum(high, -low).clip(1e-4)
            smoothing = np.sqrt(reach / pull)
            step = HEADROOM * (reach / smoothing).max() / 127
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
