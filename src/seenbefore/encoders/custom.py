"""An ONNX file as an encoder: a user's own, or one that `train` wrote."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from seenbefore.encoders.pretrained import Pretrained
from seenbefore.encoders.registry import BUILT_IN
from seenbefore.encoders.runtime import devices
from seenbefore.encoders.runtime.cpu import Network
from seenbefore.encoders.spec import Runnable, Shape, View
from seenbefore.encoders.trained import INITIALIZER, Training
from seenbefore.errors import SeenBeforeError
from seenbefore.files import open_input
from seenbefore.names import as_text

SPEC_KEYS = {"size", "mean", "std", "trained_on"}


@dataclass(frozen=True)
class CustomEncoder:
    name: str
    graph: bytes = field(repr=False)  # takes uint8 pixels and names its outputs as `View` does
    fixed_shape: Shape | None
    views: tuple[View, ...]
    trained_on: tuple[str, ...] = ()  # `name_hash` of each class it saw in training, if it says
    training: Training | None = None

    @property
    def adapted(self) -> Pretrained | None:
        """The built-in encoder with trained weights, if it is one. That needs no `graph`, and is
        as fast as the original."""
        base = BUILT_IN.get(self.training.network["name"]) if self.training else None
        return replace(base, training=self.training) if base else None

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.graph).hexdigest() + (self.training.key if self.training else "")

    @property
    def patch_size(self) -> int:
        return self.adapted.patch_size if self.adapted else 1

    def cost(self, layer: int) -> float:
        return self.adapted.cost(layer) if self.adapted else 1

    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable:
        if self.adapted:
            return self.adapted.network(shape, outputs)
        # Nothing says that an unknown graph survives 16 bits.
        return devices.load(self.key, lambda _: self.graph)

    @classmethod
    def read(cls, path: Path, name: str = "") -> "CustomEncoder":
        """From `NAME.onnx` and, if there is one, the spec `NAME.toml` beside it."""
        from seenbefore.encoders.graphs.onnx_file import load_model, name_outputs, take_pixels

        name = name or path.name
        spec = _read_spec(path.with_suffix(".toml"))
        trained_on = tuple(name_hash(str(name)) for name in spec.get("trained_on", ()))
        try:
            model = load_model(path)
            training = _take_training(model)
            shape = take_pixels(model, spec)
            if training and training.network["name"] in BUILT_IN:
                views = tuple(View(name, *view) for view in training.views)
                fixed = shape if training.has_head else None
                return cls(name, b"", fixed, views, trained_on, training)
            trial = Network.compile(model.SerializeToString(), exact=True)
            results = trial(np.full((*shape, 3), (200, 120, 60), np.uint8))
            offered = name_outputs(model, [results[o.name] for o in model.graph.output], shape)
        except Exception as error:  # onnx, protobuf and OpenVINO each raise their own
            cause = (str(error).strip() or repr(error)).splitlines()[-1]
            raise SeenBeforeError(f"{path} cannot be used as an encoder: {cause}") from error
        views = tuple(View(name, *view) for view in offered)
        return cls(name, model.SerializeToString(), shape, views, trained_on, training)


def name_hash(name: str) -> str:
    """A gallery keeps no name that its encoder lists, so that a removed class leaves none."""
    return hashlib.sha256(as_text(name).encode()).hexdigest()


def _take_training(model: Any) -> Training | None:
    for constant in model.graph.initializer:
        if constant.name == INITIALIZER:
            model.graph.initializer.remove(constant)
            return Training(constant.raw_data)
    return None


def _read_spec(path: Path) -> dict[str, Any]:
    import tomllib

    if not path.exists():
        return {}
    try:
        with open_input(path) as file:
            text = file.read().decode("utf-8-sig")
        spec = tomllib.loads(text)
        spec = {key.lower(): value for key, value in spec.items()}
        if stray := spec.keys() - SPEC_KEYS:
            raise ValueError(f"unknown key {min(stray)}; use {', '.join(sorted(SPEC_KEYS))}")
        for key, length, kind in (("size", 2, int), ("mean", 3, float), ("std", 3, float)):
            if key in spec:
                values = np.array(spec[key], ndmin=1)
                if values.dtype.kind not in "if" or values.shape not in ((1,), (length,)):
                    raise ValueError(f"{key} must be one number or a list of {length}")
                if key != "mean" and not (values > 0).all():
                    raise ValueError(f"{key} must be above 0")
                spec[key] = np.broadcast_to(values, length).astype(kind)
        if not isinstance(spec.get("trained_on", []), list):
            raise ValueError("trained_on must be a list of class names")
    except ValueError as error:
        raise SeenBeforeError(f"{path}: {error}") from error
    return spec
