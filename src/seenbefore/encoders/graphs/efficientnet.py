"""EfficientNet-B0 (Tan and Le, 2019) as an ONNX graph, from timm's weights."""

from collections.abc import Collection

import numpy as np

from seenbefore.encoders.graphs.builder import Graph
from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.runtime.trial import Precision
from seenbefore.encoders.spec import IMAGENET_MEAN, IMAGENET_STD, Shape
from seenbefore.encoders.weights import Release

STAGE_BLOCKS = (1, 2, 2, 3, 3, 4, 1)
STAGE_STRIDES = (1, 2, 2, 2, 1, 2, 1)
HEAD_LAYER = len(STAGE_BLOCKS) + 1
BATCH_NORM_EPSILON = 1e-5


class EfficientNet(Pretrained):
    def cost(self, layer: int) -> float:
        return self.full_cost * (layer + 2) / 10

    @property
    def precisions(self) -> tuple[Precision, ...]:
        # Trained batch norms can magnify the rounding of 16 bits, on images unlike a trial's.
        return () if self.training else super().precisions

    def graph(self, shape: Shape, outputs: Collection[str]) -> bytes:
        return _build(self, shape, outputs)


EFFICIENTNET_B0 = EfficientNet(
    name="efficientnet-b0",
    release=Release(
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
        megabytes=21,
        licence="Apache-2.0",
    ),
    offered=((8, "mean"), (6, "centre"), (3, "grid"), (5, "grid")),
    full_cost=0.25,
    patch_size=14,  # it takes any size, and shares its compiled graphs with the default galleries
    mean=IMAGENET_MEAN,
    std=IMAGENET_STD,
)


def _build(spec: Pretrained, shape: Shape, outputs: Collection[str]) -> bytes:
    """Outputs are `patches1` to `patches7`, the stages, and `patches8`, the head; each NHWC."""
    graph, weights = Graph(shape), spec.weights()

    def silu(x: str) -> str:
        return graph("Mul", x, graph("Sigmoid", x))

    def convolve(x: str, name: str, norm: str, stride: int = 1) -> str:
        kernel = weights[f"{name}.weight"]
        variance = weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON
        gain = weights[f"{norm}.weight"] / np.sqrt(variance)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        return graph(
            "Conv",
            x,
            kernel * gain[:, None, None, None],
            bias,
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
            group=len(kernel) if name.endswith("dw") else 1,
        )

    def excite(x: str, name: str) -> str:
        def dense(y: str, part: str) -> str:
            prefix = f"{name}.se.conv_{part}"
            return graph("Conv", y, weights[f"{prefix}.weight"], weights[f"{prefix}.bias"])

        gate = dense(silu(dense(graph("GlobalAveragePool", x), "reduce")), "expand")
        return graph("Mul", x, graph("Sigmoid", gate))

    def block(x: str, name: str, stride: int) -> str:
        steps = ("pw", "dw", "pwl") if f"{name}.conv_pwl.weight" in weights else ("dw", "pw")
        for number, step in enumerate(steps, start=1):
            x = convolve(
                x, f"{name}.conv_{step}", f"{name}.bn{number}", stride if step == "dw" else 1
            )
            if number < len(steps):
                x = silu(x)
            if step == "dw":
                x = excite(x, name)
        return x

    x = graph("Div", graph("Sub", graph.float_pixels(), spec.mean), spec.std)
    x = silu(convolve(graph("Transpose", x, perm=[0, 3, 1, 2]), "conv_stem", "bn1", 2))
    layers = {}
    for stage, (blocks, stride) in enumerate(zip(STAGE_BLOCKS, STAGE_STRIDES, strict=True)):
        x = block(x, f"blocks.{stage}.0", stride)
        for index in range(1, blocks):
            x = graph("Add", x, block(x, f"blocks.{stage}.{index}", 1))
        layers[f"patches{stage + 1}"] = x
    layers[f"patches{HEAD_LAYER}"] = silu(convolve(x, "conv_head", "bn2"))
    for name in outputs:
        graph.output(name, graph("Transpose", layers[name], perm=[0, 2, 3, 1]))
    return graph.serialise()
