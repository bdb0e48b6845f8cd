"""Read a table that gives each file's class, and perhaps its group and its source."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from seenbefore.errors import SeenBeforeError
from seenbefore.tables import plain_heading, read_table
from seenbefore.wording import listing

MOST_ROWS = 2_000_000
# Of the headings of a file, a group or a source, the earliest here is taken.
FILE = (
    "path", "paths", "file path", "filepath", "filepaths", "image path", "img path", "file",
    "files", "file name", "filename", "filenames", "fname", "image file", "image filename",
    "image name", "imagename", "image", "images", "img", "photo", "picture", "image id", "imageid",
    "img id", "id", "name",
)  # fmt: skip
GROUP = ("group", "group name", "supercategory", "superclass")
SOURCE = ("source", "camera", "station", "site", "location")
PLAIN_LABEL = ("label", "labels")
LABEL = (
    *PLAIN_LABEL, "label name", "class", "classes", "class name", "classname", "class id",
    "classid", "category", "category name", "category id", "species", "common name", "breed",
    "product", "target", "tag", "type", "name",
)  # fmt: skip
FOLDER = "relativepath"  # Timelapse's; the file lies in it
TICKS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
Cells = dict[str, str]


class LabelRow(NamedTuple):
    file: str
    label: str  # empty if the row has none
    group: str = ""
    source: str = ""


def read_labels(path: Path) -> list[LabelRow]:
    """The class stands in one column, or each class has a column of ones and zeros."""
    table = read_table(path, [{"file": (name,)} for name in FILE], others=True)
    rows = [cells for _, cells in islice(table, MOST_ROWS + 1) if cells["file"]]
    if not 0 < len(rows) <= MOST_ROWS:
        raise SeenBeforeError(f"{path} must name from 1 to {MOST_ROWS:,} files")
    headings = {plain_heading(heading): heading for heading in rows[0] if heading != "file"}

    def cell(cells: Cells, names: Sequence[str]) -> str:
        return next((cells[headings[name]] for name in names if name in headings), "")

    def labels(columns: list[str], cells: Cells) -> Iterator[str]:
        return (column for column in columns if TICKS[cells[column].lower()])

    column = _label_column(path, rows, [headings[name] for name in LABEL if name in headings])
    ticked = [] if column else _class_columns(path, rows, list(headings.values()))
    return [
        LabelRow(file, label, cell(cells, GROUP), cell(cells, SOURCE))
        for cells in rows
        for file in ["/".join(filter(None, [cell(cells, [FOLDER]), cells["file"]]))]
        for label in ([cells[column]] if column else list(labels(ticked, cells)) or [""])
    ]


def _label_column(path: Path, rows: list[Cells], offered: list[str]) -> str | None:
    """Names win over numbers, and "label" over the others."""
    worded = [
        heading
        for heading in offered
        if any(cells[heading] and not cells[heading].isdecimal() for cells in rows)
    ]
    plain = [heading for heading in worded or offered if plain_heading(heading) in PLAIN_LABEL]
    left = plain or worded or offered
    if len(left) > 1 and any(len({cells[heading] for heading in left}) > 1 for cells in rows):
        raise SeenBeforeError(
            f"{path} has columns {listing(left)}, and each could hold the class; "
            "rename the right one to 'label'"
        )
    return next(iter(left), None)


def _class_columns(path: Path, rows: list[Cells], headings: list[str]) -> list[str]:
    ticked = [each for each in headings if all(cells[each].lower() in TICKS for cells in rows)]
    if len(ticked) < 2 or 2 * len(ticked) <= len(headings):
        has = f"it has {listing(headings)}" if headings else "it has no other"
        raise SeenBeforeError(f"{path} needs a column 'label' beside that of the files; {has}")
    return ticked
