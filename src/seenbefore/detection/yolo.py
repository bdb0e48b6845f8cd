"""Run a detector of the YOLO family from its ONNX file, as Ultralytics and YOLOv5 export them."""

import ast
import hashlib
import logging
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from seenbefore.detection.geometry import around, iou, sides, suppressed
from seenbefore.encoders.graphs.onnx_file import load_model, take_pixels
from seenbefore.encoders.runtime import devices
from seenbefore.errors import SeenBeforeError
from seenbefore.inputs.box_index import LEAST_CONFIDENCE
from seenbefore.inputs.detected import Detector, Found
from seenbefore.inputs.kinds import are_kinds, kind_of
from seenbefore.parallel import ordered_map, within_core_limit
from seenbefore.results import Detection

USUAL_SIDE, PADDING = 640, (114, 114, 114)
STRIDES = (8, 16, 32, 64)  # of its feature maps; most lack the last
ANCHORS = 3  # in each cell, where rows have an objectness
SAME_SUBJECT = 0.45  # as an IoU
MOST_CANDIDATES, MOST_BOXES = 3000, 300


def detector(path: Path, least: float | None) -> Detector:
    try:
        facts = path.stat()
        model = _loaded(path.absolute(), facts.st_mtime_ns, facts.st_size, devices.device())
    except Exception as error:  # onnx and the runtimes raise many kinds
        cause = getattr(error, "strerror", None) or str(error).strip().rpartition("\n")[2]
        raise SeenBeforeError(f"{path} is no YOLO detector in ONNX: {cause}") from error
    wanted = LEAST_CONFIDENCE if least is None else least
    return Detector(partial(ordered_map, partial(model.find, least=wanted)), max(model.size))


@lru_cache(maxsize=1)
def _loaded(path: Path, *version: object) -> "_Yolo":
    return _Yolo(path)


class _Yolo:
    def __init__(self, path: Path) -> None:
        model = load_model(path)
        stated = {entry.key: entry.value for entry in model.metadata_props}
        side = USUAL_SIDE * (2 if stated.get("stride") == str(STRIDES[-1]) else 1)
        size = ast.literal_eval(stated.get("imgsz", f"[{side}, {side}]"))
        shape = take_pixels(model, {"size": size, "mean": np.zeros(3), "std": np.ones(3)})
        if stated.get("task", "detect") != "detect":
            raise ValueError(f"it was exported for the task {stated['task']!r}, not 'detect'")
        del model.graph.output[1:]  # YOLOv5 may add its raw feature maps
        graph, self._output = model.SerializeToString(), model.graph.output[0].name
        self._network = devices.load(hashlib.sha256(graph).hexdigest(), lambda _: graph)
        self.size, self.lanes = shape[::-1], self._network.lanes
        names = ast.literal_eval(stated.get("names", "[]"))
        names = list(names.values() if isinstance(names, dict) else names)
        self._kinds = list(map(kind_of, names)) if are_kinds(names) else []
        # This raises for an output of another form.
        if 0 < self._rows(Image.new("RGB", self.size, PADDING))[:, :4].max(initial=0) < 2:
            raise ValueError("its boxes are fractions, as RT-DETR's are, and not pixels")
        if not names:
            logging.getLogger("seenbefore").warning(
                "%s does not name its classes, so people and vehicles count as subjects.", path
            )

    def find(self, scene: Image.Image, least: float) -> list[Found]:
        scale = min(np.divide(self.size, scene.size))
        fitted = np.rint(np.multiply(scene.size, scale)).clip(1).astype(int)
        corner = (self.size - fitted) // 2
        with within_core_limit(self.lanes):
            canvas = Image.new("RGB", self.size, PADDING)
            canvas.paste(scene.resize(fitted.tolist(), Image.Resampling.BILINEAR), corner.tolist())
            rows = self._rows(canvas)
        rows = rows[np.argsort(-rows[:, 4], kind="stable")[:MOST_CANDIDATES]]
        rows[:, :4] = (rows[:, :4] - np.tile(corner, 2)).clip(0, np.tile(fitted, 2))
        rows = rows[(rows[:, 4] >= max(least, 1e-6)) & (sides(rows) >= 1).all(axis=1)]
        kinds = [self._kinds[int(row[5])] if self._kinds else None for row in rows]
        # Its classes are not ours, so two of them on one thing are one subject; a rider is not.
        return [
            Found.of(row, fitted, Detection(kind, float(row[4])))
            for kind in dict.fromkeys(kinds)
            for row in suppressed(rows[[each == kind for each in kinds]], iou, SAME_SUBJECT)
        ][:MOST_BOXES]

    def _rows(self, canvas: Image.Image) -> np.ndarray:
        """(candidates, 6): edges in the input's pixels, a confidence and a class."""
        output = self._network(np.asarray(canvas))[self._output].astype(float)
        cells = np.cumsum([self.size[0] // s * (self.size[1] // s) for s in STRIDES])[-2:]
        rows, columns = output.shape if output.ndim == 2 else (0, 0)
        if columns in cells and rows > 4:  # YOLOv8 and later
            boxes, chances = output[:4].T, output[4:].T
        elif rows in ANCHORS * cells and columns > 5:  # YOLOv5 and YOLOv7
            boxes, chances = output[:, :4], output[:, 4:5] * output[:, 5:]
        elif columns == 6:  # exported with its own suppression, or needing none
            return output
        else:
            raise ValueError(f"its output, of shape {(1, *output.shape)}, is not a list of boxes")
        edges = around(boxes[:, :2], boxes[:, 2:])
        return np.column_stack([edges, chances.max(axis=1), chances.argmax(axis=1)])
