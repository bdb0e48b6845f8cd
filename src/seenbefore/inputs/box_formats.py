"""Read boxes from a table or from a detector's JSON (COCO or MegaDetector), one at a time."""

import io
import json
import math
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from seenbefore.errors import SeenBeforeError
from seenbefore.files import open_input
from seenbefore.images.decode import Box, full_size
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


Keep = Callable[[str, Marked], None]  # takes an image's name, as the file has it, and one box


def read_boxes(path: Path, keep: Keep) -> None:
    (_read_json if path.suffix.lower() == ".json" else _read_table)(path, keep)


def _read_table(path: Path, keep: Keep) -> None:
    for line, row in read_table(path, COLUMNS, optional=["label", "class", "confidence"]):
        try:
            *edges, confidence = [_number(row.get(name, "1")) for name in (*EDGES, "confidence")]
            marked = Marked(_checked(*edges), row.get("label") or row.get("class") or None)
        except ValueError:
            raise SeenBeforeError(
                f"{path}, line {line}: a box is four plain numbers: left, top, right, bottom, "
                "with no width or height among them"
            ) from None
        if confidence >= LEAST_CONFIDENCE:
            keep(row["path"], marked)


def _number(cell: str) -> float:
    """With a decimal point or comma. "1,100" could be either, and is refused."""
    decimal = "," in cell and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell)
    return float(cell.replace(",", ".") if decimal else cell)


def _read_json(path: Path, keep: Keep) -> None:
    """Each image and annotation is put away as soon as it is parsed. The standard parser would
    hold the whole file, at several times its size."""
    import rapidjson

    if path.stat().st_size > MAX_JSON_BYTES:
        raise SeenBeforeError(f"{path} is larger than {MAX_JSON_BYTES // 10**9} GB")

    class Records(rapidjson.Decoder):
        def end_object(self, record: dict[str, Any]) -> Any:
            if "image_id" in record and "bbox" in record:
                return coco.annotation(record)
            if "file" in record and ("detections" in record or "file_name" not in record):
                return _megadetector_image(record, keep_file)
            if "file_name" in record and "id" in record and "category_id" not in record:
                return coco.image(record)
            return None if "image_id" in record else record

    def keep_file(name: str, marked: Marked) -> None:
        keep(_Text.restored(name), marked)

    with open_input(path) as file, closing(sqlite3.connect("")) as scratch:
        coco = _Coco(scratch)
        try:
            document = Records()(_Text(file, json.detect_encoding(file.peek(4)[:4])))
            if any(isinstance(each, dict) for each in document["images"]):
                raise ValueError("an image has no file name")
            if "annotations" in document:
                coco.join(document, keep_file)
            elif any(document["images"]):
                raise ValueError("it has no annotations")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise SeenBeforeError(
                f"{path} is not COCO or MegaDetector JSON with a list of images ({cause})"
            ) from None


class _Text(io.TextIOWrapper):
    """Python writes a file name's bytes that are not UTF-8 as lone surrogates, which RapidJSON
    refuses. They pass through it as characters for private use."""

    PRIVATE = 0x10FF00
    ESCAPE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\u|udc([89a-f]\w))", re.IGNORECASE)

    def read(self, size: int | None = -1, /) -> str:
        text = super().read(size)
        while "\\" in text[-8:] and (more := super().read(8)):
            text += more
        return self.ESCAPE.sub(lambda e: chr(self.PRIVATE + int(e[1], 16)) if e[1] else e[0], text)

    @classmethod
    def restored(cls, name: str) -> str:
        if name.isascii():
            return name
        return name.translate({cls.PRIVATE + byte: 0xDC00 + byte for byte in range(128, 256)})


def _megadetector_image(image: dict[str, Any], keep: Keep) -> None:
    for each in image.get("detections") or []:
        if each["conf"] >= LEAST_CONFIDENCE:
            left, top, right, bottom = (min(1, edge) for edge in _spanned(*each["bbox"]))
            subject = str(each["category"]) == "1"
            keep(str(image["file"]), Marked((left, top, right, bottom), subject=subject))


class _Coco:
    """Images and annotations come in either order, so they wait in a scratch database."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute("CREATE TABLE images (id, name)")
        scratch.execute("CREATE TABLE boxes (image, category, x1, y1, x2, y2)")

    def image(self, image: dict[str, Any]) -> int | None:
        row = _key(image["id"]), str(image["file_name"])
        return self._scratch.execute("INSERT INTO images VALUES (?, ?)", row).lastrowid

    def annotation(self, each: dict[str, Any]) -> None:
        if each.get("bbox") and each.get("score", 1) >= LEAST_CONFIDENCE:
            row = _key(each["image_id"]), _key(each.get("category_id")), *_spanned(*each["bbox"])
            self._scratch.execute("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?)", row)

    def join(self, document: dict[str, Any], keep: Keep) -> None:
        """`document` has rows of the scratch table for its images; videos look like them."""
        if any(document["annotations"]):
            raise ValueError("an annotation has no image_id")
        names = {_key(each["id"]): str(each["name"]) for each in document.get("categories", [])}
        rows = min(document["images"], default=0), max(document["images"], default=0)
        self._scratch.execute("DELETE FROM images WHERE rowid NOT BETWEEN ? AND ?", rows)
        self._scratch.execute("CREATE INDEX images_by_id ON images (id)")
        name_of = "SELECT name FROM images WHERE id = image ORDER BY rowid DESC"
        for name, image, category, *edges in self._scratch.execute(
            f"SELECT ({name_of}), * FROM boxes"
        ):
            if name is None:
                raise ValueError(f"no image has the id {image}")
            keep(name, Marked(_checked(*edges), names.get(category)))


def _key(identifier: object) -> str:
    """Tables that passed through pandas write the id 7 as 7.0."""
    whole = isinstance(identifier, float) and identifier.is_integer()
    return str(identifier).removesuffix(".0" * whole)


def _spanned(left: float, top: float, width: float, height: float) -> Box:
    return _checked(left, top, left + width, top + height)


def _checked(left: float, top: float, right: float, bottom: float) -> Box:
    if not (left <= right and top <= bottom and math.isfinite(left + top + right + bottom)):
        raise ValueError(f"{(left, top, right, bottom)} is no box")
    return float(left), float(top), float(right), float(bottom)
