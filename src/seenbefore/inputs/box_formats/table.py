"""Read boxes from a CSV table."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from seenbefore.errors import SeenBeforeError
from seenbefore.images.decode import Box
from seenbefore.inputs.box_formats.marked import (
    LARGEST_FRACTION,
    SLACK,
    Keep,
    Marked,
    Size,
    Summary,
    centred,
    checked,
    frame_of,
    spanned,
)
from seenbefore.tables import Columns, read_table

PATHS = (
    ("path", "file", "filename", "file name", "image"),
    ("image path", "img path", "file path", "filepath", "relative path"),
    ("image name", "image file", "img"),
)
LEFT, TOP = ("left", "xmin", "x min", "x1"), ("top", "ymin", "y min", "y1")
SPAN = {"width": ("width", "w"), "height": ("height", "h")}
EDGES = {
    "left": LEFT,
    "top": TOP,
    "right": ("right", "xmax", "x max", "x2"),
    "bottom": ("bottom", "ymax", "y max", "y2"),
}
CORNER = {"x": ("x", *LEFT), "y": ("y", *TOP), **SPAN}
CENTRE = {
    "x centre": ("x centre", "x center", "xcenter", "center x", "centre x", "cx", "xc"),
    "y centre": ("y centre", "y center", "ycenter", "center y", "centre y", "cy", "yc"),
    **SPAN,
}
GEOMETRIES: list[tuple[Columns, Callable[..., Box]]] = [
    (EDGES, checked),
    ({"left": ("x0",), "top": ("y0",), "right": ("x1",), "bottom": ("y1",)}, checked),
    (CORNER, spanned),
    (CENTRE, centred),
]
CONFIDENCES = ("confidence", "conf", "score")
OPTIONAL = ("label", "class", "class name", "name", "nearest", *CONFIDENCES, *SPAN)
SURELY_PERCENT = 20  # a lower confidence over 1 is on some scale of its own
MISSING = {"na", "n/a", "nan", "null", "none"}  # as R, pandas and databases write an empty cell
GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")  # 1.100 may be eleven hundred


def read_box_table(path: Path, keep: Keep) -> Summary:
    layouts = [{"path": names, **columns} for columns, _ in GEOMETRIES for names in PATHS]
    numbers, in_percent, overruns, as_centres = _Numbers(), False, False, True
    for line, row in read_table(path, layouts, OPTIONAL):
        try:
            marked = _marked(row, numbers, line)
        except ValueError as error:
            raise SeenBeforeError(f"{path}, {numbers.doubt or f'line {line}: {error}'}") from None
        if marked and not row["path"]:
            raise SeenBeforeError(f"{path}, line {line}: the box has no path")
        if row["path"]:
            keep(row["path"], marked)
        in_percent |= bool(marked and SURELY_PERCENT < marked.confidence <= 100)
        if marked and "x" in row:
            overruns |= 1 + 5 * SLACK < max(marked.edges) <= LARGEST_FRACTION
            as_centres &= _could_be_centred(marked.edges)
    if overruns and as_centres:
        raise SeenBeforeError(
            f"{path}: x and y seem to be the boxes' centres; if so, name them x_center and y_center"
        )
    if numbers.doubt:
        raise SeenBeforeError(f"{path}, {numbers.doubt}")
    return Summary(full_confidence=100 if in_percent else 1)


def _could_be_centred(edges: Box) -> bool:
    """Whether it would lie within the image if its top left corner were its centre."""
    left, top, right, bottom = edges
    moved = centred(left, top, right - left, bottom - top)
    return min(moved) >= -SLACK and max(moved) <= 1 + SLACK


class _Numbers:
    """With a decimal point or comma. Some other cell must show that the mark in 1.100 is one."""

    def __init__(self) -> None:
        self._decimal: set[str] = set()
        self._doubts: dict[str, str] = {}

    def read(self, row: dict[str, str], column: str, line: int) -> float:
        cell, number = row[column], _number(row, column)
        for mark in set(cell) & set(".,") - self._decimal:
            if not GROUPED.fullmatch(cell):
                self._decimal.add(mark)
            elif number > 1:
                self._doubts.setdefault(
                    mark,
                    f"line {line}: {column} is {cell!r}, which may be {number:g} or "
                    f"{1000 * number:.0f}; save the table without separators of thousands",
                )
        return number

    @property
    def doubt(self) -> str | None:
        return next((text for m, text in self._doubts.items() if m not in self._decimal), None)


def _marked(row: dict[str, str], numbers: _Numbers, line: int) -> Marked | None:
    columns, as_edges = next(each for each in GEOMETRIES if each[0].keys() <= row.keys())
    if not any(_filled(row[column]) for column in columns):
        return None
    edges = as_edges(*[numbers.read(row, column, line) for column in columns])
    frame = _image_size(row, edges) if columns is EDGES else None
    return Marked(edges, _label(row), _confidence(row), frame)


def _filled(cell: str) -> bool:
    return bool(cell) and cell.lower() not in MISSING


def _image_size(row: dict[str, str], edges: Box) -> Size | None:
    """Beside four edges, width and height are the image's, unless they are the box's own."""
    if not (size := frame_of(row.get("width"), row.get("height"))):
        return None
    (left, top, right, bottom), (width, height) = edges, size
    own = abs(right - left - width) <= 1 and abs(bottom - top - height) <= 1
    return None if own or max(right / width, bottom / height) > 1 + SLACK else size


def _label(row: dict[str, str]) -> str | None:
    label = row.get("label") or row.get("class name") or row.get("class")
    numbered = re.fullmatch(r"\d+(\.0)?", row.get("class", "")) and label == row["class"]
    return (numbered and row.get("name")) or label or None


def _confidence(row: dict[str, str]) -> float:
    """In seenbefore's own rows, which have `nearest`, the score says nothing of the box."""
    names = CONFIDENCES[: -1 if "nearest" in row else None]
    if not (column := next((name for name in names if _filled(row.get(name, ""))), None)):
        return math.inf
    return _number(row, column, "%") / (100 if row[column].endswith("%") else 1)


def _number(row: dict[str, str], column: str, unit: str = "") -> float:
    try:
        return float(row[column].removesuffix(unit).replace(",", "."))
    except ValueError:
        raise ValueError(f"{column} is {row[column]!r}, which is no plain number") from None
