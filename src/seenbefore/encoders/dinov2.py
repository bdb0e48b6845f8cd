"""DINOv2 (Oquab et al., 2023) as an ONNX graph, from the weights in transformers' layout."""

from collections.abc import Collection, Mapping

import numpy as np

from seenbefore.encoders.graph import IMAGENET_MEAN, IMAGENET_STD, Graph
from seenbefore.encoders.linear import Linear, float_linear
from seenbefore.encoders.spec import Shape

PATCH = 14
HEAD_WIDTH = 64
EPSILON = 1e-6
Weights = Mapping[str, np.ndarray]


def build(
    weights: Weights, shape: Shape, outputs: Collection[str], linear: Linear = float_linear
) -> bytes:
    """Outputs are `token<n>` and `patches<n>`: layer n's result after the final layer norm.

    The graph ends at the deepest of them. Gains and scales are folded into the linear layers.
    """
    graph = Graph(shape)
    rows, columns = shape.height // PATCH, shape.width // PATCH
    depth = max(int(name.removeprefix("token").removeprefix("patches")) for name in outputs)
    x = _embed(graph, weights, rows, columns)
    for layer in range(1, depth + 1):
        token_only = layer == depth and f"patches{layer}" not in outputs
        x = _block(graph, weights, f"encoder.layer.{layer - 1}", x, linear, token_only)
        for name, start, stop, form in (
            (f"token{layer}", 0, 1, [1, -1]),
            (f"patches{layer}", 1, 1 + rows * columns, [1, rows, columns, -1]),
        ):
            if name in outputs:
                part = graph("Slice", x, [start], [stop], [1])
                affine = weights["layernorm.weight"], weights["layernorm.bias"]
                normal = graph("LayerNormalization", part, *affine, epsilon=EPSILON)
                graph.output(name, graph("Reshape", normal, form))
    return graph.serialise()


def _bicubic(old: int, new: int, a: float = -0.75) -> np.ndarray:
    """(new, old) resampling matrix with torch's kernel; Pillow's (a = -0.5) gives other vectors."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d = np.abs(centres[:, None] - taps)
    kernel = np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2)
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), kernel)
    return matrix


def _embed(graph: Graph, weights: Weights, rows: int, columns: int) -> str:
    positions = weights["embeddings.position_embeddings"][0]
    side = round((len(positions) - 1) ** 0.5)
    square = positions[1:].reshape(side, side, -1)
    resized = _bicubic(side, columns) @ np.tensordot(_bicubic(side, rows), square, 1)
    projection = "embeddings.patch_embeddings.projection"
    kernel = weights[f"{projection}.weight"].transpose(0, 2, 3, 1) / IMAGENET_STD
    # Pixels less 128 are exact in bfloat16; the rest of the mean moves into the bias.
    bias = weights[f"{projection}.bias"] + (kernel * (128 - IMAGENET_MEAN)).sum(axis=(1, 2, 3))
    x = graph("Reshape", graph("Sub", graph.float_pixels(), 128.0), [rows, PATCH, columns, -1])
    x = graph("Reshape", graph("Transpose", x, perm=[0, 2, 1, 3]), [1, rows * columns, -1])
    x = graph("MatMul", x, kernel.reshape(len(kernel), -1).T)
    x = graph("Add", x, (resized + bias).reshape(1, rows * columns, -1))
    return graph("Concat", weights["embeddings.cls_token"] + positions[0], x, axis=1)


def _block(
    graph: Graph, weights: Weights, prefix: str, x: str, linear: Linear, token_only: bool
) -> str:
    def own(name: str) -> np.ndarray:
        return weights[f"{prefix}.{name}"]

    width = len(own("norm1.bias"))

    def after_norm(x: str, norm: str, name: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        normal = graph("LayerNormalization", x, np.ones(width), epsilon=EPSILON)
        folded = matrix * own(f"{norm}.weight"), bias + matrix @ own(f"{norm}.bias")
        return linear(graph, f"{prefix}.{name}", normal, *folded)

    def scaled(x: str, name: str, scale: str) -> str:
        gain = own(f"{scale}.lambda1")
        folded = own(f"{name}.weight") * gain[:, None], own(f"{name}.bias") * gain
        return linear(graph, f"{prefix}.{name}", x, *folded)

    def joined(kind: str) -> np.ndarray:
        query, key, value = (
            own(f"attention.attention.{p}.{kind}") for p in ("query", "key", "value")
        )
        return np.concatenate([query / HEAD_WIDTH**0.5, key, value])

    mixed = after_norm(x, "norm1", "qkv", joined("weight"), joined("bias"))

    def heads(part: int, order: list[int]) -> str:
        y = graph("Slice", mixed, [part * width], [(part + 1) * width], [2])
        if part == 0 and token_only:
            y = graph("Slice", y, [0], [1], [1])
        y = graph("Reshape", y, [1, -1, width // HEAD_WIDTH, HEAD_WIDTH])
        return graph("Transpose", y, perm=order)

    logits = graph("MatMul", heads(0, [0, 2, 1, 3]), heads(1, [0, 2, 3, 1]))
    attended = graph("MatMul", graph("Softmax", logits, axis=-1), heads(2, [0, 2, 1, 3]))
    attended = graph("Reshape", graph("Transpose", attended, perm=[0, 2, 1, 3]), [1, -1, width])
    if token_only:
        x = graph("Slice", x, [0], [1], [1])
    x = graph("Add", x, scaled(attended, "attention.output.dense", "layer_scale1"))
    hidden = after_norm(x, "norm2", "mlp.fc1", own("mlp.fc1.weight"), own("mlp.fc1.bias"))
    return graph("Add", x, scaled(graph("Gelu", hidden), "mlp.fc2", "layer_scale2"))
