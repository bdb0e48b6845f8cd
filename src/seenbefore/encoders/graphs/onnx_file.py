"""Read a user's ONNX file, and make its input and outputs those of an encoder."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from seenbefore.encoders.spec import IMAGENET_MEAN, IMAGENET_STD, Pooling, Shape, View
from seenbefore.files import open_input, real_path

MAX_BYTES = 900 * 10**6  # a gallery holds the graph in one SQLite value
MOST_PREFIX_TOKENS = 9  # a class token, and registers
SAME_STRIDE = 1.3  # padding and rounding leave a map's two strides up to this far apart


def load_model(path: Path) -> Any:
    """With its external data. onnx would refuse links to it, which the hub's cache is made of."""
    room = MAX_BYTES

    def read(file: Path, offset: int = 0, length: int | None = None) -> bytes:
        nonlocal room
        with open_input(file) as opened:
            length = file.stat().st_size - offset if length is None else length
            if (room := room - length) < 0:
                raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
            opened.seek(offset)
            if len(content := opened.read(length)) != length:
                raise ValueError(f"{file} is cut short")
            return content

    model = onnx.load_from_string(read(path))
    for part in _parts(model):
        if isinstance(part, onnx.TensorShapeProto.Dimension) and part.dim_value < 0:
            part.Clear()  # some exporters write an open size as -1
        elif isinstance(part, TensorProto) and part.data_location == TensorProto.EXTERNAL:
            place = {entry.key: entry.value for entry in part.external_data}
            length = int(place["length"]) if "length" in place else None
            file = _data_file(path, place["location"])
            part.raw_data = read(file, int(place.get("offset", 0)), length)
            part.ClearField("data_location")
            part.ClearField("external_data")
    return model


def _parts(message: Any) -> Iterator[Any]:
    """All messages inside it, down to tensors, in subgraphs and functions too."""
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield part
                if not isinstance(part, TensorProto):
                    yield from _parts(part)


def _data_file(model: Path, location: str) -> Path:
    """Beside the model as it was named, or else beside the file that this links to."""
    name = PurePosixPath(location.replace("\\", "/"))
    if name.is_absolute() or ".." in name.parts or ":" in location:
        raise ValueError(f"its data, {location}, lies outside its folder")
    beside = model.parent / name
    return beside if beside.exists() else real_path(model).parent / name


def take_pixels(model: Any, spec: dict[str, Any]) -> Shape:
    """Put scaling and reordering before the model's own input."""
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


def name_outputs(model: Any, results: list[np.ndarray], image: Shape) -> list[tuple[int, Pooling]]:
    """Rename and reshape the outputs to what views read; return the views, vectors first.
    `results` are its outputs for a flat image."""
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
    for layer, (source, result) in enumerate(zip(sources, results, strict=True), start=1):
        shape = result.shape
        if sum(size > 1 for size in shape) == 1:
            offer(then("Reshape", source, [1, -1]), layer, "token")
        elif len(shape) == 2 and (grid := _grid(shape[0], image)):
            if prefix := shape[0] - grid[0] * grid[1]:  # the class token comes first
                offer(then("Gather", source, 0, axis=1), layer, "token")
            patches = then("Gather", source, np.arange(prefix, shape[0]), axis=1)
            offer(then("Reshape", patches, [1, *grid, shape[1]]), layer, "mean", "centre", "grid")
        elif len(shape) == 2:  # tokens that lie in no grid
            offer(then("Gather", source, 0, axis=1), layer, "token")
            offer(then("Reshape", source, [1, 1, *shape]), layer, "mean")
        elif len(shape) == 3:
            nhwc = source if _channels_last(result, image) else None
            patches = nhwc or then("Transpose", source, perm=[0, 2, 3, 1])
            offer(patches, layer, "mean", "centre", "grid")
    if not views:
        raise ValueError("none of its outputs is a vector, a row of tokens or a feature map")
    return sorted(views, key=lambda view: view[1] != "token")


def _grid(tokens: int, image: Shape) -> tuple[int, int] | None:
    """The rows and columns of square patches that leave few tokens over; at best, patches that
    leave no pixels over."""
    sides = sorted(range(2, min(image) // 2 + 1), key=lambda side: any(np.mod(image, side)))
    grids = ((image.height // side, image.width // side) for side in sides)
    fitting = [grid for grid in grids if 0 <= tokens - grid[0] * grid[1] <= MOST_PREFIX_TOKENS]
    return fitting[0] if fitting else None


def _channels_last(output: np.ndarray, image: Shape) -> bool:
    """A map has the proportions of the image. If it could either way, its channels are the axis
    along which the output for a flat image varies."""

    def fits(rows: int, columns: int) -> bool:
        strides = image.height / rows, image.width / columns
        return min(strides) >= 1 and max(strides) < SAME_STRIDE * min(strides)

    last, first = fits(*output.shape[:2]), fits(*output.shape[1:])
    if last != first:
        return last
    values = output.astype(float)
    return bool(values.mean(axis=(0, 1)).var() > values.mean(axis=(1, 2)).var())
