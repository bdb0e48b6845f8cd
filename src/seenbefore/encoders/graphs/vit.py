"""A vision transformer (Dosovitskiy et al., 2021) as an ONNX graph.

It names weights as timm does, and a spec says where the makers' file differs. Outputs are
`token<n>` and `patches<n>`: layer n's result after the final layer norm. Gains and scales are
folded into the linear layers.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from safetensors.numpy import load, save

from seenbefore.encoders.graphs.builder import Graph
from seenbefore.encoders.graphs.quantisation import (
    Linear,
    calibrate_int8,
    float_linear,
    int8_linear,
)
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.runtime import devices
from seenbefore.encoders.runtime.cache import cached
from seenbefore.encoders.runtime.cpu import machine
from seenbefore.encoders.spec import Runnable, Shape

EPSILON = 1e-6
Weight = Callable[[str], np.ndarray]  # by timm's name


@dataclass(frozen=True, kw_only=True, eq=False)
class VisionTransformer(Pretrained):
    depth: int
    head_width: int = 64
    prefix_tokens: tuple[str, ...] = ("cls_token",)  # the weights of those before the patches
    layer_scale: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)  # parts of timm's names, to theirs
    qkv: tuple[str, ...] = ("attn.qkv",)  # their names for query, key and value, or for all three
    kept_in_float: tuple[str, ...] = ()  # the layers that drift most in int8, by their prefixes

    def makers_names(self, name: str) -> list[str]:
        """Of the weights that, joined, make the one that timm calls `name`."""
        for ours, theirs in self.renamed.items():
            name = name.replace(ours, theirs)
        return list(dict.fromkeys(name.replace("attn.qkv", part) for part in self.qkv))

    def timm_weights(self) -> Weight:
        weights = self.weights()
        return lambda name: np.concatenate([weights[part] for part in self.makers_names(name)])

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
        outputs = [f"token{depth}"] * bool(self.prefix_tokens) + [f"patches{depth}"]
        return calibrate_int8(self.graph, outputs, self.kept_in_float)

    def graph(self, shape: Shape, outputs: Collection[str], linear: Linear = float_linear) -> bytes:
        graph, weight = Graph(shape), self.timm_weights()
        rows, columns = shape.height // self.patch_size, shape.width // self.patch_size
        depth = max(int(name.removeprefix("token").removeprefix("patches")) for name in outputs)
        first = sum(weight(name).shape[1] for name in self.prefix_tokens)
        x = self._tokens(graph, weight, rows, columns)
        for layer in range(1, depth + 1):
            token_only = layer == depth and f"patches{layer}" not in outputs
            x = self._block(graph, weight, f"blocks.{layer - 1}", x, linear, token_only)
            for name, start, stop, form in (
                (f"token{layer}", 0, 1, [1, -1]),
                (f"patches{layer}", first, first + rows * columns, [1, rows, columns, -1]),
            ):
                if name in outputs:
                    part = graph("Slice", x, [start], [stop], [1])
                    affine = weight("norm.weight"), weight("norm.bias")
                    normal = graph("LayerNormalization", part, *affine, epsilon=EPSILON)
                    graph.output(name, graph("Reshape", normal, form))
        return graph.serialise()

    def _tokens(self, graph: Graph, weight: Weight, rows: int, columns: int) -> str:
        positions = weight("pos_embed")[0]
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

    def _block(
        self, graph: Graph, weight: Weight, prefix: str, x: str, linear: Linear, token_only: bool
    ) -> str:
        def own(name: str) -> np.ndarray:
            return weight(f"{prefix}.{name}")

        width = len(own("norm1.bias"))

        def after_norm(x: str, norm: str, name: str, gain: np.ndarray) -> str:
            normal = graph("LayerNormalization", x, np.ones(width), epsilon=EPSILON)
            matrix, bias = own(f"{name}.weight") * gain[:, None], own(f"{name}.bias") * gain
            folded = matrix * own(f"{norm}.weight"), bias + matrix @ own(f"{norm}.bias")
            return linear(graph, f"{prefix}.{name}", normal, *folded)

        def scaled(x: str, name: str, scale: str) -> str:
            gain = own(f"{scale}.gamma") if self.layer_scale else one
            folded = own(f"{name}.weight") * gain[:, None], own(f"{name}.bias") * gain
            return linear(graph, f"{prefix}.{name}", x, *folded)

        one = np.ones(1, np.float32)
        query_scale = np.array([self.head_width**-0.5, 1, 1], np.float32).repeat(width)
        mixed = after_norm(x, "norm1", "attn.qkv", query_scale)

        def heads(part: int, order: list[int]) -> str:
            y = graph("Slice", mixed, [part * width], [(part + 1) * width], [2])
            if part == 0 and token_only:
                y = graph("Slice", y, [0], [1], [1])
            y = graph("Reshape", y, [1, -1, width // self.head_width, self.head_width])
            return graph("Transpose", y, perm=order)

        logits = graph("MatMul", heads(0, [0, 2, 1, 3]), heads(1, [0, 2, 3, 1]))
        attended = graph("MatMul", graph("Softmax", logits, axis=-1), heads(2, [0, 2, 1, 3]))
        attended = graph("Reshape", graph("Transpose", attended, perm=[0, 2, 1, 3]), [1, -1, width])
        if token_only:
            x = graph("Slice", x, [0], [1], [1])
        x = graph("Add", x, scaled(attended, "attn.proj", "ls1"))
        hidden = after_norm(x, "norm2", "mlp.fc1", one)
        return graph("Add", x, scaled(graph("Gelu", hidden), "mlp.fc2", "ls2"))


def _bicubic(old: int, new: int, a: float = -0.75) -> np.ndarray:
    """(new, old) resampling matrix with torch's kernel; Pillow's (a = -0.5) gives other vectors."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d = np.abs(centres[:, None] - taps)
    kernel = np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2)
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), kernel)
    return matrix
