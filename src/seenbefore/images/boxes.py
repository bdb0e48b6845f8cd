"""A table of boxes in images."""

import math
from collections.abc import Iterator
from pathlib import Path

from seenbefore.errors import SeenBeforeError
from seenbefore.tables import read_table

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels of the upright image
EDGES = {
    "left": ("left", "xmin", "x min", "x1"),
    "top": ("top", "ymin", "y min", "y1"),
    "right": ("right", "xmax", "x max", "x2"),
    "bottom": ("bottom", "ymax", "y max", "y2"),
}
COLUMNS = {"path": ("path", "file", "filename", "file name", "image"), **EDGES}


def read_boxes(path: Path) -> Iterator[tuple[Path, Box]]:
    """Images are named relative to the table's folder."""
    for line, row in read_table(path, COLUMNS):
        try:
            left, top, right, bottom = (float(row[edge].replace(",", ".")) for edge in EDGES)
        except ValueError:
            raise SeenBeforeError(f"{path}, line {line}: each edge must be a number") from None
        if not (left <= right and top <= bottom and math.isfinite(left + top + right + bottom)):
            raise SeenBeforeError(f"{path}, line {line}: a box is left, top, right, bottom")
        yield path.parent / row["path"].replace("\\", "/"), (left, top, right, bottom)
