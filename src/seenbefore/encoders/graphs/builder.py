"""A thin helper for writing ONNX graphs as ordinary expressions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

OPSET = 20
FLOAT, UINT8 = 1, 2  # as in onnx.TensorProto
PIXELS, BATCH = "pixels", "batch"


class Graph:
    """Collects nodes. Calling it adds one and returns the name of its result."""

    def __init__(self, shape: Sequence[int], kind: int = UINT8) -> None:
        """Of its one input, less the batch axis and the three channels that pixels have."""
        sides: list[str | int] = [BATCH, *shape, *[3] * (kind == UINT8)]
        self._input = kind, sides
        self._nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self._constants: dict[str, np.ndarray] = {}
        self._outputs: list[str] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are names of earlier results, or array-likes, which become constants."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        result = f"node{len(self._nodes)}"
        self._nodes.append((operator, names, result, attributes))
        return result

    def float_pixels(self) -> str:
        return self("Cast", PIXELS, to=FLOAT)

    def int8_product(
        self,
        x: str,
        step: float,
        zero: np.uint8,
        whole: np.ndarray,
        steps: np.ndarray,
        bias: np.ndarray,
    ) -> str:
        """A linear layer on (batch, tokens, in), with `whole` weights (out, in) in `steps` (out,).
        It is written as a convolution, for which OpenVINO has a fast kernel without VNNI too."""
        x = self("DequantizeLinear", self("QuantizeLinear", x, step, zero), step, zero)
        kernel = self("DequantizeLinear", whole.astype(np.int8)[..., None], steps, axis=0)
        y = self("Conv", self("Transpose", x, perm=[0, 2, 1]), kernel, bias)
        return self("Transpose", y, perm=[0, 2, 1])

    def output(self, name: str, value: str) -> None:
        self._nodes.append(("Identity", [value], name, {}))
        self._outputs.append(name)

    def serialise(self) -> bytes:
        from onnx import helper, numpy_helper  # slow to load, and most graphs come from the cache

        graph = helper.make_graph(
            [helper.make_node(kind, ins, [out], **more) for kind, ins, out, more in self._nodes],
            "encoder",
            [helper.make_tensor_value_info(PIXELS, *self._input)],
            [helper.make_tensor_value_info(name, FLOAT, None) for name in self._outputs],
            [numpy_helper.from_array(array, name) for name, array in self._constants.items()],
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        self._constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name
