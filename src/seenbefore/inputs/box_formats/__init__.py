"""The readers of boxes. Each hands over one box at a time, so a file may be of any size."""

from pathlib import Path

from seenbefore.inputs.box_formats.json_files import read_json
from seenbefore.inputs.box_formats.label_files import image_folder, read_label_files
from seenbefore.inputs.box_formats.marked import Keep, Summary
from seenbefore.inputs.box_formats.table import read_box_table

OF_LABEL_FILES = (".yaml", ".yml", ".xml")


def read_boxes(path: Path, keep: Keep) -> Summary:
    if has_label_files(path):
        return read_label_files(path, keep)
    return (read_json if path.suffix.lower() == ".json" else read_box_table)(path, keep)


def origin(path: Path) -> Path:
    """The folder that the names of its images count from."""
    return image_folder(path) if has_label_files(path) else path.parent


def has_label_files(path: Path) -> bool:
    """One for each image, named as it is but for the suffix."""
    return path.is_dir() or path.suffix.lower() in OF_LABEL_FILES
