"""Boxes that a program has in memory, or that its own function finds."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from PIL import Image

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.files import user_path
from seenbefore.images.decode import full_size
from seenbefore.images.reduced import ReducedCopy
from seenbefore.inputs.box_formats.marked import Marked, Size, checked
from seenbefore.inputs.box_index import LEAST_CONFIDENCE
from seenbefore.inputs.detected import Cut, Detector, Found
from seenbefore.inputs.items import Item
from seenbefore.options import BoxRows
from seenbefore.results import Detection

FORM = "a box is left, top, right and bottom, and then if wanted a label or a confidence"


class GivenBoxes:
    def __init__(self, boxes: Mapping[Any, BoxRows] | Iterable[BoxRows], least: float | None):
        self._boxes, self._least = boxes, least

    def cut(self, images: Iterable[Item]) -> Iterator[Cut]:
        for image, rows in self._paired(images):
            try:
                found = _found(rows, cache(partial(_size, image)), self._least)
            except ImageError as error:
                yield image, [image.failed(error)]
            else:
                yield image, [each.cut_from(image) for each in found]

    def _paired(self, images: Iterable[Item]) -> Iterator[tuple[Item, BoxRows]]:
        if not isinstance(self._boxes, Mapping):
            for image, rows in zip_longest(images, self._boxes):
                if image is None or rows is None:
                    raise SeenBeforeError("boxes needs one list for each image, even an empty one")
                yield image, rows
            return
        by_path = {os.path.abspath(user_path(path)): rows for path, rows in self._boxes.items()}
        for image in images:
            if not isinstance(image.content, Path):
                raise SeenBeforeError(
                    "for images in memory, give a list of boxes for each, in order"
                )
            yield image, by_path.get(os.path.abspath(image.content), ())


def calling(function: Callable[[Image.Image], BoxRows], least: float | None) -> Detector:
    """It gets each scene upright and at its full size, one at a time."""
    return Detector(lambda scene: _found(function(scene), lambda: scene.size, least), math.inf)


def _size(image: Item) -> Size:
    if isinstance(image.content, ImageError | ReducedCopy):
        return image.decode().size
    return full_size(image.content)


def _found(rows: BoxRows, size: Callable[[], Size], least: float | None) -> list[Found]:
    if not isinstance(rows, Iterable):
        raise SeenBeforeError(f"expected a list of boxes, not {type(rows).__name__}; {FORM}")
    return [
        Found(marked.in_fractions(size), Detection(None, stated), marked.label)
        for marked in map(_marked, rows)
        if marked.confidence >= (LEAST_CONFIDENCE if least is None else least)
        for stated in [marked.confidence if math.isfinite(marked.confidence) else None]
    ]


def _marked(row: Iterable[Any]) -> Marked:
    """Numbers after the confidence, such as a detector's class, are passed over."""
    try:
        left, top, right, bottom, *rest = row
        edges = checked(*map(float, (left, top, right, bottom)))
        numbers = [float(each) for each in rest if not isinstance(each, str)]
    except (TypeError, ValueError):
        raise SeenBeforeError(f"{FORM}, not {row!r}; each image has a list of them") from None
    label = next((each for each in rest if isinstance(each, str)), None)
    return Marked(edges, label, next(iter(numbers), math.inf))
