"""A thin helper for writing ONNX graphs as ordinary expressions."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from seenbefore.encoders.spec import Shape

OPSET = 20
PIXELS = "pixels"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406]) * 255
IMAGENET_STD = np.array([0.229, 0.224, 0.225]) * 255


class Graph:
    """Collects nodes. Calling it adds one and returns the name of its result."""

    def __init__(self, shape: Shape) -> None:
        self._input = helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [1, *shape, 3])
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._outputs: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are names of earlier results, or array-likes, which become constants."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        result = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def float_pixels(self) -> str:
        return self("Cast", PIXELS, to=TensorProto.FLOAT)

    def output(self, name: str, value: str) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def serialise(self) -> bytes:
        graph = helper.make_graph(
            self._nodes, "encoder", [self._input], self._outputs, self._constants
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
