"""Read boxes from JSON, COCO's or MegaDetector's."""

import io
import json
import math
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from seenbefore.errors import SeenBeforeError
from seenbefore.files import open_input
from seenbefore.images.decode import Box
from seenbefore.inputs.box_formats.marked import Failure, Keep, Marked, Summary, frame_of, spanned

MAX_JSON_BYTES = 2 * 10**9
KINDS = ("animal", "person", "vehicle")  # MegaDetector's


def read_json(path: Path, keep: Keep) -> Summary:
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
                return megadetector.image(record)
            if "file_name" in record and "id" in record and "category_id" not in record:
                return coco.image(record)
            return None if "image_id" in record else record

    def keep_file(name: str, entry: Marked | Failure | None) -> None:
        keep(_Text.restored(name), entry)

    with open_input(path) as file, closing(sqlite3.connect("")) as scratch:
        coco, megadetector = _Coco(scratch), _MegaDetector(keep_file)
        try:
            document = Records()(_Text(file, json.detect_encoding(file.peek(4)[:4])))
            if not (isinstance(document, dict) and isinstance(document.get("images"), list)):
                raise ValueError("it has no list called images")
            if any(isinstance(each, dict) for each in document["images"]):
                raise ValueError("an image has no file name")
            if "annotations" in document:
                coco.join(document, keep_file)
                return Summary()
            if any(document["images"]):
                raise ValueError("it has no annotations")
            return megadetector.summary(document)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
            raise SeenBeforeError(f"{path} is not COCO or MegaDetector JSON: {cause}") from None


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


class _MegaDetector:
    def __init__(self, keep: Keep) -> None:
        self._keep, self._from_zero = keep, False

    def image(self, image: dict[str, Any]) -> None:
        name, failure = str(image["file"]), image.get("failure")
        self._keep(name, None if failure is None else Failure(str(failure)))
        for each in image.get("detections") or []:
            left, top, right, bottom = (min(1, edge) for edge in _bbox(each, name))
            category = _key(each["category"])
            self._from_zero |= category == "0"
            self._keep(name, Marked((left, top, right, bottom), category, float(each["conf"])))

    def summary(self, document: dict[str, Any]) -> Summary:
        """PytorchWildlife numbers its categories from 0, and does not always name them."""
        kinds = document.get("detection_categories") or KINDS
        pairs = kinds.items() if isinstance(kinds, dict) else enumerate(kinds, 1 - self._from_zero)
        advice = (document.get("info") or {}).get("detector_metadata") or {}
        least = advice.get("typical_detection_threshold")
        return Summary(
            None if least is None else float(least), kinds={str(n): str(kind) for n, kind in pairs}
        )


class _Coco:
    """Images and annotations come in either order, so they wait in a scratch database."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute("CREATE TABLE images (id, name, width, height)")
        scratch.execute("CREATE TABLE boxes (image, category, score, x1, y1, x2, y2)")

    def image(self, image: dict[str, Any]) -> int | None:
        frame = frame_of(image.get("width"), image.get("height")) or (None, None)
        row = _key(image["id"]), str(image["file_name"]), *frame
        return self._scratch.execute("INSERT INTO images VALUES (?, ?, ?, ?)", row).lastrowid

    def annotation(self, each: dict[str, Any]) -> None:
        """A crowd's box holds many subjects, and so is none."""
        if each["bbox"] and each.get("iscrowd") not in (1, "1"):
            image, score = _key(each["image_id"]), each.get("score")
            confidence = math.inf if score is None else float(score)
            row = image, _key(each.get("category_id")), confidence, *_bbox(each, f"image {image}")
            self._scratch.execute("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def join(self, document: dict[str, Any], keep: Keep) -> None:
        """`document` has rows of the scratch table for its images; videos look like them."""
        if any(document["annotations"]):
            raise ValueError("an annotation has no image_id")
        names = {_key(each["id"]): str(each["name"]) for each in document.get("categories", [])}
        rows = min(document["images"], default=0), max(document["images"], default=0)
        self._scratch.execute("DELETE FROM images WHERE rowid NOT BETWEEN ? AND ?", rows)
        self._scratch.execute("CREATE INDEX images_by_id ON images (id)")
        for (name,) in self._scratch.execute("SELECT name FROM images"):
            keep(name, None)
        for name, width, height, image, category, score, *edges in self._scratch.execute("""
            SELECT name, width, height, boxes.* FROM boxes LEFT JOIN images
            ON images.rowid = (SELECT max(rowid) FROM images WHERE id = image)
        """):
            if name is None:
                raise ValueError(f"no image has the id {image}")
            frame = (width, height) if width else None
            keep(name, Marked(tuple(edges), names.get(category), score, frame))


def _key(identifier: object) -> str:
    """Tables that passed through pandas write the id 7 as 7.0."""
    whole = isinstance(identifier, float) and identifier.is_integer()
    return str(identifier).removesuffix(".0" * whole)


def _bbox(record: dict[str, Any], owner: str) -> Box:
    bbox = record["bbox"]
    try:
        return spanned(*map(float, bbox))
    except (TypeError, ValueError):
        raise ValueError(f"{owner} has {bbox!r:.80}, not a left, top, width and height") from None
