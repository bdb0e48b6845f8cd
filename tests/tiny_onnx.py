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


def mixing_model(path, size=(32, 32), channels=4, channels_last=False):
    """Averages 8x8 blocks, and mixes their colours into a map of that many channels."""
    mixing = np.random.default_rng(0).normal(size=(channels, 3, 1, 1)).astype(np.float32)
    order = [0, 2, 3, 1] if channels_last else [0, 1, 2, 3]
    nodes = [
        helper.make_node("AveragePool", ["x"], ["blocks"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Conv", ["blocks", "mixing"], ["mixed"]),
        helper.make_node("Transpose", ["mixed"], ["map"], perm=order),
    ]
    graph = helper.make_graph(
        nodes,
        "mixing",
        [helper.make_tensor_value_info("x", 1, [1, 3, *size])],
        [helper.make_tensor_value_info("map", 1, None)],
        [numpy_helper.from_array(mixing, "mixing")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def token_model(path, size, prefix):
    """A row of tokens: `prefix` constant ones, then the mean colour of each 8x8 patch."""
    nodes = [
        helper.make_node("AveragePool", ["x"], ["map"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Reshape", ["map", "flat"], ["planes"]),
        helper.make_node("Transpose", ["planes"], ["patches"], perm=[0, 2, 1]),
        helper.make_node("Concat", ["prefix", "patches"], ["y"], axis=1),
    ]
    constants = {"flat": np.array([1, 3, -1]), "prefix": np.ones((1, prefix, 3), np.float32)}
    graph = helper.make_graph(
        nodes,
        "tokens",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 3, *size])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path
