"""Boxes in images, from a table or from a detector's JSON (COCO or MegaDetector)."""

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.images.decode import full_size
from seenbefore.images.find import Box, Found
from seenbefore.tables import read_table

EDGES = {
    "left": ("left", "xmin", "x min", "x1"),
    "top": ("top", "ymin", "y min", "y1"),
    "right": ("right", "xmax", "x max", "x2"),
    "bottom": ("bottom", "ymax", "y max", "y2"),
}
COLUMNS = {"path": ("path", "file", "filename", "file name", "image"), **EDGES}
LEAST_CONFIDENCE = 0.2  # MegaDetector's advice; detectors list far less likely boxes too
MAX_JSON_BYTES = 2 * 10**9


class Marked(NamedTuple):
    edges: Box  # in pixels of the upright image, or in fractions of it if none is above 1
    label: str | None = None
    subject: bool = True  # False for MegaDetector's people and vehicles

    def in_fractions(self, image: Path) -> Box:
        width, height = full_size(image) if max(self.edges) > 1.001 else (1, 1)
        sides = (width, height, width, height)
        left, top, right, bottom = (
            min(1, max(0, e / s)) for e, s in zip(self.edges, sides, strict=True)
        )
        return left, top, right, bottom


class Boxes:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.of_image: dict[Path, list[Marked]] = defaultdict(list)  # as the file names them
        self.boxless = 0  # images that `cut` passed over
        for name, marked in (_from_json if path.suffix.lower() == ".json" else _from_table)(path):
            self.of_image[Path(name.replace("\\", "/"))].append(marked)
        self._placed = {os.path.abspath(path.parent / n): each for n, each in self.of_image.items()}
        labels = {marked.label for each in self.of_image.values() for marked in each}
        self.has_classes = len(labels - {None}) > 1  # one label only says what was looked for

    def cut(
        self, images: Iterable[Found], subjects_only: bool = False
    ) -> Iterator[tuple[Found, str | None]]:
        """Each box of each image, with its label. Names in the file are taken from its own folder,
        or else from the folder that the user named."""
        matched = False
        for image in images:
            if not isinstance(file := image.content, Path):
                raise SeenBeforeError("boxes are matched to files; crop images in memory yourself")
            listed = self._placed.get(os.path.abspath(file))
            listed = listed or self.of_image.get(Path(*image.folders, file.name), [])
            matched |= bool(listed)
            listed = [marked for marked in listed if marked.subject or not subjects_only]
            self.boxless += not listed
            for marked in listed:
                try:
                    yield replace(image, box=marked.in_fractions(file)), marked.label
                except ImageError:
                    yield image, marked.label  # decoding it reports the cause
        if self.boxless and not matched:
            first = next((f"; its first is {name}" for name in self.of_image), "")
            raise SeenBeforeError(f"{self.path} has no box for any of these images{first}")


def _from_table(path: Path) -> Iterator[tuple[str, Marked]]:
    for line, row in read_table(path, COLUMNS, optional=["label", "class", "confidence"]):
        try:
            *edges, confidence = (_number(row.get(name, "1")) for name in (*EDGES, "confidence"))
            marked = Marked(_checked(*edges), row.get("label") or row.get("class") or None)
        except ValueError:
            raise SeenBeforeError(
                f"{path}, line {line}: a box is four plain numbers: left, top, right, bottom, "
                "with no width or height among them"
            ) from None
        if confidence >= LEAST_CONFIDENCE:
            yield row["path"], marked


def _number(cell: str) -> float:
    """With a decimal point or comma. "1,100" could be either, and is refused."""
    return float(cell if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) else cell.replace(",", "."))


def _from_json(path: Path) -> list[tuple[str, Marked]]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise SeenBeforeError(f"{path} is larger than {MAX_JSON_BYTES // 10**9} GB")
    try:
        document = json.loads(path.read_bytes())
        return list((_coco if "annotations" in document else _megadetector)(document))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SeenBeforeError(
            f"{path} is not COCO or MegaDetector JSON with a list of images ({error!r})"
        ) from None


def _coco(document: Any) -> Iterator[tuple[str, Marked]]:
    files = {image["id"]: image["file_name"] for image in document["images"]}
    names = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    for each in document["annotations"]:
        if each.get("bbox") and each.get("score", 1) >= LEAST_CONFIDENCE:
            label = names.get(each.get("category_id"))
            yield str(files[each["image_id"]]), Marked(_spanned(*each["bbox"]), label)


def _megadetector(document: Any) -> Iterator[tuple[str, Marked]]:
    for image in document["images"]:
        name = str(image["file"])
        for each in image.get("detections") or []:
            if each["conf"] >= LEAST_CONFIDENCE:
                left, top, right, bottom = (min(1, edge) for edge in _spanned(*each["bbox"]))
                yield name, Marked((left, top, right, bottom), subject=str(each["category"]) == "1")


def _spanned(left: float, top: float, width: float, height: float) -> Box:
    return _checked(left, top, left + width, top + height)


def _checked(left: float, top: float, right: float, bottom: float) -> Box:
    if not (left <= right and top <= bottom and math.isfinite(left + top + right + bottom)):
        raise ValueError(f"{(left, top, right, bottom)} is no box")
    return left, top, right, bottom
