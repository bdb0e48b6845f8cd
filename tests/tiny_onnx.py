import numpy as np
import onnx
from onnx import helper, numpy_helper


def pooling_model(path, channels=3, size=("h", "w")):
    """Averages 8x8 blocks; gives them as a map, and flattened."""
    nodes = [
        helper.make_node("AveragePool", ["x"], ["map"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Reshape", ["map", "flat"], ["vector"]),
    ]
    graph = helper.make_graph(
        nodes,
        "pooling",
        [helper.make_tensor_value_info("x", 1, ["batch", channels, *size])],
        [helper.make_tensor_value_info(name, 1, None) for name in ("map", "vector")],
        [numpy_helper.from_array(np.array([1, -1]), "flat")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path
