"""Read a table that gives each file's class, and perhaps its group and its source."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from seenbefore.errors import SeenBeforeError
from seenbefore.names import is_image_name
from seenbefore.tables import plain_heading, read_table
from seenbefore.wording import listing

MOST_ROWS = 2_000_000
# Spaces in these do not matter. Of several for a file, a group or a source, the earliest is taken.
FILE = (
    "path", "paths", "file path", "file paths", "image path", "img path", "file", "files",
    "file name", "file names", "fname", "image file", "image filename", "image name", "image",
    "images", "img", "photo", "picture", "image id", "img id", "id", "name",
)  # fmt: skip
FOLDER = ("relative path", "folder", "directory")
GROUP = ("group", "group name", "supercategory", "superclass")
SOURCE = ("source", "camera", "station", "site", "location")
PLAIN_LABEL = ("label", "labels")
LABEL = (
    *PLAIN_LABEL, "label name", "class", "classes", "class name", "class id", "category",
    "category name", "category id", "species", "common name", "breed", "product", "target", "tag",
    "type", "name",
)  # fmt: skip
NO_LABEL = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "Unlabeled")  # R, Excel, pandas, Roboflow
TICKS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
Columns = dict[str, list[str]]  # by heading


class LabelRow(NamedTuple):
    file: str
    label: str  # empty if the row has none
    group: str = ""
    source: str = ""


def read_labels(path: Path) -> list[LabelRow]:
    """The class stands in one column, or each class has a column of ones and zeros."""
    layouts = [{"file": (name, name.replace(" ", ""))} for name in FILE]
    rows = [cells for _, cells in islice(read_table(path, layouts, others=True), MOST_ROWS + 1)]
    if not 0 < len(rows) <= MOST_ROWS:
        raise SeenBeforeError(f"{path} must name from 1 to {MOST_ROWS:,} files")
    columns = {heading: [cells[heading] for cells in rows] for heading in rows[0]}
    # A column of ids may stand beside that of the files, under whatever heading.
    with_suffixes = (h for h in ("file", *columns) if any(map(is_image_name, columns[h])))
    files = columns.pop(next(with_suffixes, "file"))
    columns.pop("file", None)

    def taken(names: Sequence[str]) -> list[str]:
        return next((columns.pop(each) for each in _headed(columns, names)), [""] * len(rows))

    labels = _ticked(columns)
    folders, groups, sources = (
        [""] * len(rows) if labels else taken(n) for n in (FOLDER, GROUP, SOURCE)
    )
    labels = labels or _ticked(columns) or [[cell] for cell in _label_column(path, columns)]
    return [
        LabelRow(f"{folder}/{file}" if folder else file, _label(label), group, source)
        for folder, file, own, group, source in zip(
            folders, files, labels, groups, sources, strict=True
        )
        for label in own or [""]
        if file
    ]


def _headed(columns: Columns, names: Sequence[str]) -> list[str]:
    plain = {heading: plain_heading(heading).replace(" ", "") for heading in columns}
    return [
        heading for name in names for heading in columns if plain[heading] == name.replace(" ", "")
    ]


def _ticked(columns: Columns) -> list[list[str]]:
    """Each row's classes, if every column is one; else nothing."""
    cells = {cell.lower() for column in columns.values() for cell in column}
    if len(columns) < 2 or _headed(columns, PLAIN_LABEL) or cells - TICKS.keys():
        return []
    return [
        [heading for heading, cell in zip(columns, row, strict=True) if TICKS[cell.lower()]]
        for row in zip(*columns.values(), strict=True)
    ]


def _label_column(path: Path, columns: Columns) -> list[str]:
    """Of columns that say the same, names win over numbers; of others, "label" does."""
    if not (offered := _headed(columns, LABEL)):
        has = f"it has {listing(list(columns))}" if columns else "it has no other"
        raise SeenBeforeError(f"{path} needs a column 'label' beside that of the files; {has}")
    first, size = columns[offered[0]], len(set(columns[offered[0]]))
    alike = [
        h
        for h in offered
        if len({*zip(first, columns[h], strict=True)}) == size == len({*columns[h]})
    ]
    if alike != offered and len(_headed(columns, PLAIN_LABEL)) != 1:
        raise SeenBeforeError(
            f"{path} has columns {listing(offered)}, and each could hold the class; "
            "rename the right one to 'label'"
        )
    worded = (columns[h] for h in alike if not all(_label(c).isdecimal() for c in columns[h] if c))
    return next(worded, first)


def _label(cell: str) -> str:
    return "" if cell in NO_LABEL else re.sub(r"^(\d+)\.0$", r"\1", cell)
