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
from seenbefore.inputs.boxes import IN_MEMORY
from seenbefore.inputs.detected import Cut, Detector, Found
from seenbefore.inputs.items import Item
from seenbefore.inputs.kinds import are_kinds, kind_of
from seenbefore.options import BoxRows
from seenbefore.results import Detection

FORM = "a box is left, top, right and bottom, and then if wanted a label or a confidence"


class GivenBoxes:
    def __init__(self, boxes: Mapping[Any, BoxRows] | Iterable[BoxRows], least: float | None):
        self._by_path: dict[str, int] | None = None  # to its place among the lists
        if isinstance(boxes, Mapping):
            if not all(isinstance(path, str | os.PathLike) for path in boxes):
                raise SeenBeforeError("the keys of boxes are paths; or give a list for each image")
            self._by_path = {os.path.abspath(user_path(path)): n for n, path in enumerate(boxes)}
            boxes = boxes.values()
        self._lists = [_marks(rows, least) for rows in boxes]
        self._kinds = are_kinds({each.label for own in self._lists for each in own if each.label})

    def cut(self, images: Iterable[Item]) -> Iterator[Cut]:
        for image, marks in self._paired(images):
            try:
                if marks is None:
                    raise ImageError(f"boxes has no entry for {os.path.abspath(image.place)}")
                found = _found(marks, cache(partial(_size, image)), self._kinds)
            except ImageError as error:
                yield image, [image.failed(error)]
            else:
                yield image, [each.cut_from(image) for each in found]

    def _paired(self, images: Iterable[Item]) -> Iterator[tuple[Item, list[Marked] | None]]:
        if self._by_path is None:
            for image, marks in zip_longest(images, self._lists):
                if image is None or marks is None:
                    raise SeenBeforeError("boxes needs one list for each image, even an empty one")
                yield image, marks
            return
        for image in images:
            if not isinstance(image.content, Path):
                raise SeenBeforeError(IN_MEMORY)
            place = self._by_path.get(os.path.abspath(image.content))
            yield image, None if place is None else self._lists[place]


def calling(function: Callable[[Image.Image], BoxRows], least: float | None) -> Detector:
    """It gets each scene upright and at its full size, one at a time. Its labels are no classes."""

    def detect(scene: Image.Image) -> list[Found]:
        return _found(_marks(function(scene), least), lambda: scene.size, kinds=True)

    return Detector(partial(map, detect), math.inf)


def _size(image: Item) -> Size:
    if isinstance(image.content, ImageError | ReducedCopy):
        return image.decode().size
    return full_size(image.content)


def _found(marks: list[Marked], size: Callable[[], Size], kinds: bool) -> list[Found]:
    return [
        Found(each.in_fractions(size), Detection(kind, stated), None if kinds else each.label)
        for each in marks
        for kind in [kind_of(each.label or "") if kinds else None]
        for stated in [each.confidence if math.isfinite(each.confidence) else None]
    ]


def _marks(rows: BoxRows, least: float | None) -> list[Marked]:
    if not isinstance(rows, Iterable):
        raise SeenBeforeError(f"expected a list of boxes, not {type(rows).__name__}; {FORM}")
    wanted = LEAST_CONFIDENCE if least is None else least
    return [marked for marked in map(_marked, rows) if marked.confidence >= wanted]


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
