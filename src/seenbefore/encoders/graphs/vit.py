"""A vision transformer (Dosovitskiy et al., 2021) as an ONNX graph.

It names weights as timm does, and a spec says where the makers' file differs. Outputs are
`token<n>` and `patches<n>`: layer n's result after the final layer norm.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from safetensors.numpy import load, save

from seenbefore.encoders.graphs.builder import Graph
from seenbefore.encoders.graphs.quantisation import (
    FLOAT_LINEAR,
    Int8Linear,
    Linear,
    ObservedLinear,
    observed_ranges,
)
from seenbefore.encoders.graphs.transformer import Transformer, Weight, makers_names, timm_reader
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.runtime.cache import cached
from seenbefore.encoders.runtime.cpu import Network, largest_int8_weight
from seenbefore.encoders.runtime.trial import Precision
from seenbefore.encoders.spec import Shape
from seenbefore.images.patterns import SIDE


@dataclass(frozen=True, kw_only=True, eq=False)
class VisionTransformer(Pretrained):
    global_pool: ClassVar[Literal["", "map"]] = ""  # timm's name for how it sums up; "": no pooling
    depth: int
    head_width: int = 64
    prefix_tokens: tuple[str, ...] = ("cls_token",)  # the weights of those before the patches
    layer_scale: bool = False
    gelu: str = "none"  # ONNX's name for its approximation
    renamed: Mapping[str, str] = field(default_factory=dict)  # see `makers_names`
    qkv: tuple[str, ...] = ("attn.qkv",)
    kept_in_float: tuple[str, ...] = ()  # the layers that drift most in int8, by their prefixes

    def makers_names(self, name: str) -> list[str]:
        return makers_names(name, self.renamed, self.qkv)

    def timm_weights(self) -> Weight:
        return timm_reader(self.weights(), self.renamed, self.qkv)

    def cost(self, layer: int) -> float:
        return self.full_cost * layer / self.depth

    def int8_graph(self, shape: Shape, outputs: Collection[str]) -> bytes:
        def ranges() -> bytes:
            # Of the patches, or the last layer would be observed on its first token alone.
            outputs = [self.last_output.replace("token", "patches")]
            graph = self.graph(Shape(SIDE, SIDE), outputs, ObservedLinear())
            return save(observed_ranges(Network.compile(graph, exact=True), self.kept_in_float))

        linear = Int8Linear(load(cached(f"{self.key} ranges", ranges)), largest_int8_weight())
        return self.graph(shape, outputs, linear)

    @property
    def precisions(self) -> tuple[Precision, ...]:
        return "int8", *super().precisions

    def graph(self, shape: Shape, outputs: Collection[str], linear: Linear = FLOAT_LINEAR) -> bytes:
        graph, weight = Graph(shape), self.timm_weights()
        layers = Transformer(graph, weight, self.head_width, self.gelu, self.layer_scale, linear)
        rows, columns = shape.height // self.patch_size, shape.width // self.patch_size
        depth = max(int(name.removeprefix("token").removeprefix("patches")) for name in outputs)
        first = sum(weight(name).shape[1] for name in self.prefix_tokens)
        x = self._tokens(graph, weight, rows, columns)
        for layer in range(1, depth + 1):
            token, patches = f"token{layer}", f"patches{layer}"
            first_only = layer == depth and patches not in outputs and first > 0
            x = layers.block(f"blocks.{layer - 1}", x, first_only)
            if token in outputs:
                graph.output(token, graph("Reshape", self._summary(layers, x), [0, -1]))
            if patches in outputs:
                normal = layers.norm(graph("Slice", x, [first], [first + rows * columns], [1]))
                graph.output(patches, graph("Reshape", normal, [0, rows, columns, -1]))
        return graph.serialise()

    def _summary(self, layers: Transformer, tokens: str) -> str:
        return layers.norm(layers.graph("Slice", tokens, [0], [1], [1]))

    def _tokens(self, graph: Graph, weight: Weight, rows: int, columns: int) -> str:
        positions = weight("pos_embed").reshape(-1, len(weight("norm.bias")))
        side = math.isqrt(len(positions))
        of_prefix, square = positions[: -(side**2)], positions[-(side**2) :].reshape(side, side, -1)
        resized = _bicubic(side, columns) @ np.tensordot(_bicubic(side, rows), square, 1)
        kernel = weight("patch_embed.proj.weight").transpose(0, 2, 3, 1) / self.std
        # Pixels less 128 are exact in bfloat16; the rest of the mean moves into the bias.
        bias = weight("patch_embed.proj.bias") + (kernel * (128 - self.mean)).sum(axis=(1, 2, 3))
        x = graph("Sub", graph.float_pixels(), 128.0)
        x = graph("Reshape", x, [-1, self.patch_size, columns, 3 * self.patch_size])
        x = graph("Transpose", x, perm=[0, 2, 1, 3])
        x = graph("Reshape", x, [-1, rows * columns, kernel[0].size])
        added = (resized + bias).reshape(1, rows * columns, -1)
        if self.prefix_tokens:  # as patches of zeros, so that it takes any batch
            prefix = np.concatenate(list(map(weight, self.prefix_tokens)), axis=1)
            prefix[0, : len(of_prefix)] += of_prefix
            x = graph("Pad", x, [0, prefix.shape[1], 0, 0, 0, 0])
            added = np.concatenate([prefix, added], axis=1)
        return graph("Add", graph("MatMul", x, kernel.reshape(len(kernel), -1).T), added)


def _bicubic(old: int, new: int, a: float = -0.75) -> np.ndarray:
    """(new, old) resampling matrix with torch's kernel; Pillow's (a = -0.5) gives other vectors."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d = np.abs(centres[:, None] - taps)
    kernel = np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2)
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), kernel)
    return matrix
