"""The layers of a transformer, as nodes of a graph. Weights have timm's names, and gains and
scales are folded into the linear layers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from seenbefore.encoders.graphs.builder import Graph
from seenbefore.encoders.graphs.quantisation import FLOAT_LINEAR, Linear

EPSILON = 1e-6
ONE = np.ones(1, np.float32)
Weight = Callable[[str], np.ndarray]  # by timm's name


@dataclass(frozen=True)
class Transformer:
    graph: Graph
    weight: Weight
    head_width: int
    gelu: str  # ONNX's name for its approximation
    layer_scale: bool = False
    linear: Linear = FLOAT_LINEAR

    def block(self, prefix: str, x: str, first_only: bool = False) -> str:
        """(batch, tokens, width), or just the first token."""
        graph, width = self.graph, len(self.weight(f"{prefix}.norm1.bias"))
        query_scale = np.array([self.head_width**-0.5, 1, 1], np.float32).repeat(width)
        mixed = self._after_norm(x, f"{prefix}.norm1", f"{prefix}.attn.qkv", query_scale)
        query, key, value = (
            graph("Slice", mixed, [part * width], [(part + 1) * width], [2]) for part in range(3)
        )
        if first_only:
            query, x = (graph("Slice", each, [0], [1], [1]) for each in (query, x))
        attended = self.attention(query, key, value, width)
        x = graph("Add", x, self._scaled(attended, f"{prefix}.attn.proj", f"{prefix}.ls1"))
        return self.with_mlp(x, f"{prefix}.norm2", prefix)

    def attention(self, query: str, key: str, value: str, width: int) -> str:
        """The `query` is scaled already."""
        graph = self.graph

        def heads(x: str) -> str:
            split = graph("Reshape", x, [0, -1, width // self.head_width, self.head_width])
            return graph("Transpose", split, perm=[0, 2, 1, 3])

        # OpenVINO fuses the keys' two transposes into its attention, but not one that does both.
        logits = graph("MatMul", heads(query), graph("Transpose", heads(key), perm=[0, 1, 3, 2]))
        attended = graph("MatMul", graph("Softmax", logits, axis=-1), heads(value))
        return graph("Reshape", graph("Transpose", attended, perm=[0, 2, 1, 3]), [0, -1, width])

    def with_mlp(self, x: str, norm: str, prefix: str) -> str:
        result = self.graph("Add", x, self._mlp(x, norm, prefix))
        if not len(units := self.linear.outliers(f"{prefix}.mlp.fc2")):
            return result

        def of_units(name: str) -> np.ndarray:
            whole = self.weight(name)
            if ".fc2." in name:
                return whole[:, units] if whole.ndim == 2 else 0 * whole
            return whole[units] if ".fc1." in name else whole

        apart = replace(self, weight=of_units, linear=FLOAT_LINEAR)
        return self.graph("Add", result, apart._mlp(x, norm, prefix))

    def _mlp(self, x: str, norm: str, prefix: str) -> str:
        hidden = self._after_norm(x, norm, f"{prefix}.mlp.fc1")
        hidden = self.graph("Gelu", hidden, approximate=self.gelu)
        return self._scaled(hidden, f"{prefix}.mlp.fc2", f"{prefix}.ls2")

    def norm(self, x: str) -> str:
        """The final one. Its gain is a product with a matrix: OpenVINO keeps all that follows the
        last product in 32 bits, which would take in the whole residual stream."""
        gain, bias = self.weight("norm.weight"), self.weight("norm.bias")
        return FLOAT_LINEAR(self.graph, "norm", self.normal(x, len(gain)), np.diag(gain), bias)

    def normal(self, x: str, width: int) -> str:
        return self.graph("LayerNormalization", x, np.ones(width), epsilon=EPSILON)

    def dense(self, x: str, name: str) -> str:
        affine = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.linear(self.graph, name, x, *affine)

    def _after_norm(self, x: str, norm: str, name: str, gain: np.ndarray = ONE) -> str:
        weight, scale = self.weight, self.weight(f"{norm}.weight")
        matrix, bias = weight(f"{name}.weight") * gain[:, None], weight(f"{name}.bias") * gain
        folded = matrix * scale, bias + matrix @ weight(f"{norm}.bias")
        return self.linear(self.graph, name, self.normal(x, len(scale)), *folded)

    def _scaled(self, x: str, name: str, scale: str) -> str:
        gain = self.weight(f"{scale}.gamma") if self.layer_scale else ONE
        folded = self.weight(f"{name}.weight") * gain[:, None], self.weight(f"{name}.bias") * gain
        return self.linear(self.graph, name, x, *folded)


def makers_names(name: str, renamed: Mapping[str, str], qkv: Sequence[str]) -> list[str]:
    """Of the weights that, joined, make the one that timm calls `name`. `renamed` leads from parts
    of timm's names to theirs, and `qkv` has their names for query, key and value, or for all."""
    if renamed:
        name = re.sub("|".join(map(re.escape, renamed)), lambda found: renamed[found[0]], name)
    return list(dict.fromkeys(name.replace("attn.qkv", part) for part in qkv))


def timm_reader(
    weights: Mapping[str, np.ndarray], renamed: Mapping[str, str], qkv: Sequence[str]
) -> Weight:
    return lambda name: np.concatenate([weights[part] for part in makers_names(name, renamed, qkv)])
