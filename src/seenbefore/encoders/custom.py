"""An ONNX file as an encoder: a user's own, or one that `train` wrote."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from seenbefore.encoders import devices
from seenbefore.encoders.builtin import BUILT_IN, Dinov2, EfficientNet
from seenbefore.encoders.runtime import Network
from seenbefore.encoders.spec import Pooling, Runnable, Shape, View
from seenbefore.encoders.trained import INITIALIZER, Training
from seenbefore.errors import SeenBeforeError
from seenbefore.images.patterns import clutter

MAX_BYTES = 900 * 10**6  # a gallery holds the graph in one SQLite value
SPEC_KEYS = {"size", "mean", "std", "trained_on"}


@dataclass(frozen=True)
class CustomEncoder:
    name: str
    graph: bytes = field(repr=False)  # takes uint8 pixels and names its outputs as `View` does
    fixed_shape: Shape | None
    views: tuple[View, ...]
    trained_on: tuple[str, ...] = ()  # the classes it saw in training, if it says
    training: Training | None = None

    @property
    def adapted(self) -> Dinov2 | EfficientNet | None:
        """The built-in encoder with trained weights, if it is one. That needs no `graph`, and is
        as fast as the original."""
        base = BUILT_IN.get(self.training.network["name"]) if self.training else None
        return replace(base, training=self.training) if base else None

    def cost(self, layer: int) -> float:
        return self.adapted.cost(layer) if self.adapted else 1

    def network(self, shape: Shape, outputs: Collection[str]) -> Runnable:
        if self.adapted:
            return self.adapted.network(shape, outputs)
        # Nothing says that an unknown graph survives 16 bits.
        return devices.load(hashlib.sha256(self.graph).hexdigest(), lambda: self.graph, exact=True)

    @classmethod
    def read(cls, path: Path) -> "CustomEncoder":
        """From `NAME.onnx` and, if there is one, the spec `NAME.toml` beside it."""
        import onnx

        spec = _read_spec(path.with_suffix(".toml"))
        trained_on = tuple(map(str, spec.get("trained_on", ())))
        try:
            model = onnx.load(path)
            if model.ByteSize() > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
            training = _take_training(model)
            shape = _take_pixels(model, spec)
            if training and training.network["name"] in BUILT_IN:
                views = tuple(View(path.name, *view) for view in training.views)
                fixed = shape if training.has_head else None
                return cls(path.name, b"", fixed, views, trained_on, training)
            trial = Network.compile(model.SerializeToString(), exact=True)
            results = trial(np.asarray(clutter(0).resize(shape[::-1])))
            offered = _name_outputs(model, [results[o.name].shape for o in model.graph.output])
        except Exception as error:  # onnx, protobuf and OpenVINO each raise their own
            cause = (str(error).strip() or repr(error)).splitlines()[-1]
            raise SeenBeforeError(f"{path} cannot be used as an encoder: {cause}") from error
        views = tuple(View(path.name, *view) for view in offered)
        return cls(path.name, model.SerializeToString(), shape, views, trained_on, training)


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
        spec = tomllib.loads(path.read_text(encoding="utf-8-sig"))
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


def _take_pixels(model: Any, spec: dict[str, Any]) -> Shape:
    """Put scaling and reordering before the model's own input."""
    from onnx import TensorProto, helper, numpy_helper

    from seenbefore.encoders.graph import IMAGENET_MEAN, IMAGENET_STD

    graph = model.graph
    constants = {constant.name for constant in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    sizes = [size.dim_value for value in inputs for size in value.type.tensor_type.shape.dim]
    if len(inputs) != 1 or len(sizes) != 4 or sizes[0] > 1:
        raise ValueError("it must have one input, an image with four axes and a batch size of 1")
    channels_last = sizes[3] in (1, 3)
    channels, height, width = (sizes[3], *sizes[1:3]) if channels_last else sizes[1:]
    wanted = spec.get("size", (224, 224))
    shape = Shape(height or int(wanted[0]), width or int(wanted[1]))

    kind = inputs[0].type.tensor_type.elem_type
    plain = kind == TensorProto.UINT8
    mean = 255 * spec["mean"] if "mean" in spec else np.zeros(3) if plain else IMAGENET_MEAN
    std = 255 * spec["std"] if "std" in spec else np.ones(3) if plain else IMAGENET_STD
    mixing = np.eye(3)
    if channels == 1:
        mixing = np.array([[0.299], [0.587], [0.114]])
        mean, std = mean @ mixing, std @ mixing
    steps: list[tuple[str, Any, dict[str, Any]]] = [
        ("Cast", None, {"to": TensorProto.FLOAT}),
        ("MatMul", mixing, {}),
        ("Sub", mean, {}),
        ("Div", std, {}),
        ("Transpose", None, {"perm": [0, 1, 2, 3] if channels_last else [0, 3, 1, 2]}),
        ("Cast", None, {"to": kind}),
    ]
    names = [*(f"seenbefore/{step}" for step in range(len(steps))), inputs[0].name]
    for step, (operator, constant, attributes) in enumerate(steps):
        operands = [names[step]]
        if constant is not None:
            operands.append(f"{names[step]}/constant")
            graph.initializer.append(numpy_helper.from_array(constant.astype("f4"), operands[1]))
        graph.node.insert(
            step, helper.make_node(operator, operands, [names[step + 1]], **attributes)
        )
    graph.input.remove(inputs[0])
    graph.input.append(helper.make_tensor_value_info(names[0], TensorProto.UINT8, [1, *shape, 3]))
    return shape


def _name_outputs(model: Any, shapes: list[tuple[int, ...]]) -> list[tuple[int, Pooling]]:
    """Rename and reshape the outputs to what views read; return the views, vectors first."""
    from onnx import TensorProto, helper, numpy_helper

    graph = model.graph
    sources = [output.name for output in graph.output]
    del graph.output[:]

    def then(operator: str, x: str, constant: Any = None, **attributes: Any) -> str:
        name = f"seenbefore/out{len(graph.node)}"
        operands = [x] if constant is None else [x, f"{name}/constant"]
        if constant is not None:
            graph.initializer.append(numpy_helper.from_array(np.array(constant), operands[1]))
        graph.node.append(helper.make_node(operator, operands, [name], **attributes))
        return name

    def offer(x: str, layer: int, *poolings: Pooling) -> None:
        name = View("", layer, poolings[0]).output
        graph.node.append(helper.make_node("Cast", [x], [name], to=TensorProto.FLOAT))
        graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        views.extend((layer, pooling) for pooling in poolings)

    views: list[tuple[int, Pooling]] = []
    for layer, (source, shape) in enumerate(zip(sources, shapes, strict=True), start=1):
        if sum(size > 1 for size in shape) == 1:
            offer(then("Reshape", source, [1, -1]), layer, "token")
        elif len(shape) == 2:  # a transformer's tokens, the class token first
            offer(then("Gather", source, 0, axis=1), layer, "token")
            offer(then("Reshape", source, [1, 1, *shape]), layer, "mean")
        elif len(shape) == 3:
            nhwc = source if shape[0] == shape[1] != shape[2] else None
            patches = nhwc or then("Transpose", source, perm=[0, 2, 3, 1])
            offer(patches, layer, "mean", "centre", "grid")
    if not views:
        raise ValueError("none of its outputs is a vector, a row of tokens or a feature map")
    return sorted(views, key=lambda view: view[1] != "token")
