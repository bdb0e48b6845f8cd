"""The encoders that come with seenbefore. Graph builders load only when a graph is not cached."""

import platform
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load, save

from seenbefore.arrays import unit
from seenbefore.encoders import devices
from seenbefore.encoders.cache import cached
from seenbefore.encoders.runtime import Network, machine
from seenbefore.encoders.spec import Pooling, Runnable, Shape, View
from seenbefore.encoders.trained import Training
from seenbefore.encoders.weights import Release, read_weights
from seenbefore.images.patterns import SIDE, clutter

RANGE_IMAGES, DRIFT_IMAGES = 24, 8
LEAST_COSINE = 0.985  # of int8 to float, on average; below it, float runs


@dataclass(frozen=True)
class Pretrained:
    name: str
    release: Release
    full_cost: float
    training: Training | None = None  # changes some of the makers' weights
    fixed_shape = None

    @property
    def key(self) -> str:
        return self.training.key if self.training else self.release.sha256

    def weights(self) -> dict[str, np.ndarray]:
        changed = self.training.weights if self.training else {}
        return read_weights(self.name, self.release) | changed


class Dinov2(Pretrained):
    depth = 12

    @property
    def views(self) -> tuple[View, ...]:
        offered: list[tuple[int, Pooling]] = [
            (12, "token"), (12, "centre"), (9, "mean"), (6, "centre"),
            (8, "grid"), (6, "grid"), (12, "grid"),
        ]  # fmt: skip
        return tuple(View(self.name, *view) for view in offered)

    def cost(self, layer: int) -> float:
        return self.full_cost * layer / self.depth

    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable:
        def quantised() -> bytes:
            ranges = cached(f"{machine()} {self.key} ranges", self._int8_ranges)
            return self.graph(shape, outputs, load(ranges))

        key = f"{self.key} {shape} {sorted(outputs)}"
        return devices.load(key, lambda: self.graph(shape, outputs), for_cpu=quantised)

    def graph(
        self, shape: Shape, outputs: Collection[str], ranges: dict[str, np.ndarray] | None = None
    ) -> bytes:
        """In int8 if `ranges` has any, otherwise in float."""
        from seenbefore.encoders import dinov2, linear

        layers = linear.int8_linear(ranges) if ranges else linear.float_linear
        return dinov2.build(self.weights(), shape, outputs, layers)

    def _int8_ranges(self) -> bytes:
        """Ranges seen on drawn clutter, or none where int8 is no faster or drifts from float."""
        from seenbefore.encoders import dinov2, linear

        if platform.machine().lower() not in ("x86_64", "amd64"):
            return save({})
        depth = max(layer for layer, _ in self.training.views) if self.training else self.depth
        shape, token = Shape(SIDE, SIDE), f"token{depth}"
        weights = self.weights()
        outputs = [token, f"patches{depth}"]
        observer = Network.compile(dinov2.build(weights, shape, outputs, linear.observed_linear))
        images = [np.asarray(clutter(seed)) for seed in range(RANGE_IMAGES + DRIFT_IMAGES)]
        seen = [observer(image) for image in images]
        ranges = {}
        for name in (name for name in seen[0] if name.startswith("encoder.layer")):
            low, high, mean = np.stack([each[name] for each in seen[:RANGE_IMAGES]], axis=1)
            ranges[name] = np.stack([low.min(axis=0), high.max(axis=0), mean.mean(axis=0)])
        quantised = Network.compile(self.graph(shape, [token], ranges))
        cosines = [
            unit(quantised(image)[token]) @ unit(exact[token])
            for image, exact in zip(images[RANGE_IMAGES:], seen[RANGE_IMAGES:], strict=True)
        ]
        return save(ranges if np.mean(cosines) >= LEAST_COSINE else {})


class EfficientNet(Pretrained):
    @property
    def views(self) -> tuple[View, ...]:
        offered: list[tuple[int, Pooling]] = [(8, "mean"), (6, "centre"), (3, "grid"), (5, "grid")]
        return tuple(View(self.name, *view) for view in offered)

    def cost(self, layer: int) -> float:
        return self.full_cost * (layer + 2) / 10

    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable:
        key = f"{self.key} {shape} {sorted(outputs)}"
        # Trained batch norms can magnify the rounding of 16 bits.
        return devices.load(key, lambda: self.graph(shape, outputs), exact=bool(self.training))

    def graph(self, shape: Shape, outputs: Collection[str]) -> bytes:
        from seenbefore.encoders import efficientnet

        return efficientnet.build(self.weights(), shape, outputs)


DINOV2_SMALL = Dinov2(
    "dinov2-small",
    Release(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        megabytes=88,
        licence="Apache-2.0",
    ),
    full_cost=1,
)
DINOV2_BASE = Dinov2(
    "dinov2-base",
    Release(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        megabytes=346,
        licence="Apache-2.0",
    ),
    full_cost=3.6,
)
EFFICIENTNET_B0 = EfficientNet(
    "efficientnet-b0",
    Release(
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
        megabytes=21,
        licence="Apache-2.0",
    ),
    full_cost=0.25,
)
BUILT_IN: dict[str, Dinov2 | EfficientNet] = {
    encoder.name: encoder for encoder in (DINOV2_SMALL, DINOV2_BASE, EFFICIENTNET_B0)
}
