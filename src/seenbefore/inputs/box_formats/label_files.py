"""Read boxes from a file for each image: YOLO's text, or Pascal VOC's XML."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from seenbefore.errors import SeenBeforeError
from seenbefore.files import open_input
from seenbefore.inputs.box_formats.marked import (
    LARGEST_FRACTION,
    Keep,
    Marked,
    Summary,
    centred,
    checked,
    frame_of,
)
from seenbefore.names import is_hidden

MAX_BYTES = 20 * 10**6  # of one file
IMAGE_FOLDERS = {"labels": ("images",), "annotations": ("JPEGImages", "images")}
NAME_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "labels.txt")
NAME_PATTERNS = ("*.names", "*.labels")
NAMES_ABOVE = 2  # so many folders above the one that is named may hold them: train/labels/
YAML = (".yaml", ".yml")


class _Classes(NamedTuple):
    names: dict[int, str]
    keypoints: bool = False  # they follow each box


def read_label_files(path: Path, keep: Keep) -> Summary:
    """Of a folder, the data set that a YAML file describes, or one XML file. An image's name lacks
    its suffix."""
    path = Path(os.path.abspath(path))
    root, given = (path if path.is_dir() else path.parent), path.suffix.lower()
    folder, read, images_of = image_folder(path), set[str](), cache(_beside_images)
    classes_in = _finder(root, _classes(path) if root != path and given in YAML else None)
    files: Iterable[Path] = chain(_files(root, ".xml"), _files(root, ".txt"))
    if root != path:
        files = _files(root, ".txt") if given in YAML else [path]
    for file in files:
        # A set that was converted has both kinds for an image.
        if (name := os.path.relpath(images_of(file.parent) / file.stem, folder)) in read:
            continue
        try:
            boxes = _voc(file) if file.suffix.lower() == ".xml" else _yolo(file, classes_in)
        except (ValueError, ElementTree.ParseError) as error:
            raise SeenBeforeError(f"{file}: {error}") from None
        if boxes is not None:
            read.add(name)
            keep(name, None)
            for marked in boxes:
                keep(name, marked)
    if not read:
        raise SeenBeforeError(f"{path} has no YOLO text files, and no Pascal VOC files")
    return Summary()


def image_folder(path: Path) -> Path:
    path = Path(os.path.abspath(path))
    return _beside_images(path if path.is_dir() else path.parent)


def _files(root: Path, suffix: str) -> Iterator[Path]:
    for place, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        for name in sorted(names):
            if name.lower().endswith(suffix) and not (name in NAME_FILES or is_hidden(name)):
                yield Path(place, name)


def _beside_images(folder: Path) -> Path:
    """From labels/train to images/train, if there is that."""
    parts = folder.parts
    twins = (
        Path(*parts[:place], twin, *parts[place + 1 :])
        for place in reversed(range(len(parts)))
        for twin in IMAGE_FOLDERS.get(parts[place].lower(), ())
    )
    return next(filter(Path.is_dir, twins), folder)


def _content(file: Path) -> bytes:
    with open_input(file) as opened:
        if len(content := opened.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise SeenBeforeError(f"{file} is larger than {MAX_BYTES // 10**6} MB")
    return content


def _voc(file: Path) -> list[Marked] | None:
    """None for XML of another kind. The name in the file is often out of date, and is not read."""
    if (root := ElementTree.fromstring(_content(file))).tag != "annotation":
        return None
    frame, boxes = frame_of(root.findtext("size/width"), root.findtext("size/height")), []
    for each in root.iterfind("object[bndbox]"):
        cells = [each.findtext(f"bndbox/{edge}", "") for edge in ("xmin", "ymin", "xmax", "ymax")]
        left, top, right, bottom = checked(*map(_number, cells))
        edges = left - 1, top - 1, right, bottom  # it counts pixels from 1
        boxes.append(Marked(edges, each.findtext("name", "").strip() or None, frame=frame))
    return boxes


def _yolo(file: Path, classes_in: Callable[[Path], _Classes]) -> list[Marked] | None:
    """None for text of another kind, such as a README or a list of images."""
    content = _content(file)
    if not re.match(rb"(\xef\xbb\xbf)?\s*($|\d+(\.0*)?([ \t]+-?[\d.]\S*){2})", content):
        return None
    boxes, classes = [], classes_in(file.parent)
    for line, text in enumerate(content.decode("utf-8-sig").splitlines(), start=1):
        try:
            boxes += [_yolo_box(list(map(_number, text.split())), classes)] if text.strip() else []
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    return boxes


def _yolo_box(numbers: list[float], classes: _Classes) -> Marked:
    """A class, a box or the corners of an outline, and perhaps a confidence."""
    kind, *values = numbers[: 5 if classes.keypoints else None]
    if len(values) < 4 or not kind.is_integer():
        raise ValueError("a box is a class's number, its centre's x and y, its width and height")
    confidence = values.pop() if len(values) % 2 else math.inf
    if max(values) > LARGEST_FRACTION:
        raise ValueError(f"{max(values):g} is no fraction of the image")
    if classes.names and kind not in classes.names:
        raise ValueError(f"the list of classes has no number {kind:g}")
    x, y = values[::2], values[1::2]
    edges = centred(*values) if len(values) == 4 else checked(min(x), min(y), max(x), max(y))
    return Marked(edges, classes.names.get(int(kind), f"{kind:g}"), confidence)


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text!r} is no number") from None


def _finder(root: Path, given: _Classes | None) -> Callable[[Path], _Classes]:
    """For a folder of labels, it gives the nearest list of classes."""
    highest = (root, *root.parents)[: NAMES_ABOVE + 1][-1]

    @cache
    def classes_in(folder: Path) -> _Classes:
        places = (each for name in (*NAME_FILES, *NAME_PATTERNS) for each in folder.glob(name))
        if found := next(filter(Path.is_file, places), None):
            return _classes(found)
        return _Classes({}) if folder == highest else classes_in(folder.parent)

    return lambda folder: given or classes_in(folder)


def _classes(file: Path) -> _Classes:
    import yaml

    try:
        text = _content(file).decode("utf-8-sig")
        if file.suffix.lower() not in YAML:
            return _Classes(dict(enumerate(filter(None, map(str.strip, text.splitlines())))))
        facts = yaml.load(text, yaml.BaseLoader)  # all is text: a class may be called "no"
        names = facts.get("names") if isinstance(facts, dict) else None
        if not isinstance(names, dict | list):
            raise ValueError("it has no list of names")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        named = {int(number): name for number, name in pairs if isinstance(name, str)}
        return _Classes(named, "kpt_shape" in facts)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise SeenBeforeError(f"{file} is no list of YOLO's classes ({cause})") from None
