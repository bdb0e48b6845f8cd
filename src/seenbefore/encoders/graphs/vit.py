"""A vision transformer (Dosovitskiy et al., 2021) as an ONNX graph.

It names weights as timm does, and a spec says where the makers' file differs. Outputs are
`token<n>` and `patches<n>`: layer n's result after the final layer norm.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from safetensors.numpy import load, save

from seenbefore.encoders.graphs.builder import Graph
from seenbefore.encoders.graphs.quantisation import (
    Linear,
    calibrate_int8,
    float_linear,
    int8_linear,
)
from seenbefore.encoders.graphs.transformer import Transformer, Weight, makers_names, timm_reader
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.runtime import devices
from seenbefore.encoders.runtime.cache import cached
from seenbefore.encoders.runtime.cpu import machine
from seenbefore.encoders.spec import Runnable, Shape


@dataclass(frozen=True, kw_only=True, eq=False)
class VisionTransformer(Pretrained):
    global_pool: ClassVar[str] = ""  # timm's name for a summary that is not the first token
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

    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable:
        def quantised() -> bytes:
            ranges = cached(f"{machine()} {self.key} ranges", lambda: save(self._int8_ranges()))
            return self.graph(shape, outputs, int8_linear(load(ranges)))

        key = f"{self.key} {shape} {sorted(outputs)}"
        return devices.load(key, lambda: self.graph(shape, outputs), for_cpu=quantised)

    def _int8_ranges(self) -> dict[str, np.ndarray]:
        depth = max(layer for layer, _ in self.training.views) if self.training else self.depth
        outputs = [f"token{depth}"] * ((depth, "token") in self.offered or bool(self.prefix_tokens))
        outputs.append(f"patches{depth}")
        return calibrate_int8(self.graph, outputs, self.kept_in_float)

    def graph(self, shape: Shape, outputs: Collection[str], linear: Linear = float_linear) -> bytes:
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
                graph.output(token, graph("Reshape", self._summary(layers, x), [1, -1]))
            if patches in outputs:
                normal = layers.norm(graph("Slice", x, [first], [first + rows * columns], [1]))
                graph.output(patches, graph("Reshape", normal, [1, rows, columns, -1]))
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
        x = graph("Reshape", x, [rows, self.patch_size, columns, -1])
        x = graph("Reshape", graph("Transpose", x, perm=[0, 2, 1, 3]), [1, rows * columns, -1])
        x = graph("MatMul", x, kernel.reshape(len(kernel), -1).T)
        x = graph("Add", x, (resized + bias).reshape(1, rows * columns, -1))
        if not self.prefix_tokens:
            return x
        prefix = np.concatenate(list(map(weight, self.prefix_tokens)), axis=1)
        prefix[0, : len(of_prefix)] += of_prefix
        return graph("Concat", prefix, x, axis=1)


def _bicubic(old: int, new: int, a: float = -0.75) -> np.ndarray:
    """(new, old) resampling matrix with torch's kernel; Pillow's (a = -0.5) gives other vectors."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d = np.abs(centres[:, None] - taps)
    kernel = np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2)
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), kernel)
    return matrix
