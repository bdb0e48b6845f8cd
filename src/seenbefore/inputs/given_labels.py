"""Labels that come apart from their images: one for each, or by file in a mapping or a table."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, user_path
from seenbefore.inputs.groups import Groups
from seenbefore.inputs.items import Images, Item
from seenbefore.inputs.label_table import LabelRow, read_labels
from seenbefore.inputs.levels import PART
from seenbefore.inputs.stream import ItemStream, entries
from seenbefore.names import as_text, clean, is_image_name, label_text
from seenbefore.results import Problem
from seenbefore.wording import count, listing

Labels = PathLike | Mapping[Any, Any] | Iterable[Any]
Parts = tuple[str, ...]  # of a path, in one spelling
NAMED = 10  # in a note


@dataclass
class Labelled:
    items: list[Item] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)  # images that were given no label
    missing: list[str] = field(default_factory=list)  # files that have a label, and were not found

    @property
    def notes(self) -> list[str]:
        return [
            f"{sentence.format(count(len(names), noun))}: {listing(names, NAMED)}."
            for names, noun, sentence in (
                (self.unlabelled, "image", "Left out {} without a label"),
                (self.missing, "label", "Found no image for {}"),
            )
            if names
        ]

    def put(self, item: Item, label: str) -> None:
        if not label:
            self.unlabelled.append(str(item))
            return
        try:
            self.items.append(replace(item, label=clean(label)))
        except SeenBeforeError as error:
            self.failed.append(Problem(str(item), str(error)))


class GivenLabels:
    def __init__(self, labels: Labels) -> None:
        self.table = user_path(labels) if isinstance(labels, str | os.PathLike) else None
        self._rows: list[LabelRow] = []
        self._listed: list[str] | None = None
        self._by_index: list[str] = []  # for each image so far; a folder has many
        if isinstance(labels, Set) or len(getattr(labels, "shape", ())) > 1:
            raise TypeError(f"labels are one list or column, not a {type(labels).__name__}")
        if any(
            isinstance(key, str) and is_image_name(key) for key in getattr(labels, "axes", [()])[0]
        ):
            labels = dict(labels.items())  # type: ignore[union-attr]  # a pandas column, by file
        if isinstance(labels, Mapping):
            if not all(isinstance(file, str | os.PathLike) for file in labels):
                raise SeenBeforeError("the keys of labels are files; or give a label for each")
            self._rows = [LabelRow(os.fspath(file), label_text(labels[file])) for file in labels]
        elif isinstance(labels, str | os.PathLike):
            self._rows = read_labels(user_path(labels))
        else:
            self._listed = list(map(label_text, labels))

    def following(self, images: Images) -> Images:
        """The same images. The stream must read these, so that a list can keep step."""
        return images if self._listed is None else self._in_step(images, self._listed)

    def _in_step(self, images: Images, labels: list[str]) -> Iterator[Item]:
        for image, label in zip_longest(entries(images), labels):
            if image is None or label is None:
                more = "fewer" if image is None else "more"
                raise SeenBeforeError(
                    f"there are {more} images than the {count(len(labels), 'label')}; "
                    "give a label for each image or folder"
                )
            for item in ItemStream([image]):
                self._by_index.append(label)
                yield item

    def labelled(self, items: list[Item], roots: list[Path], groups: Groups) -> Labelled:
        """It puts a table's groups into `groups`."""
        done = Labelled()
        if self._listed is not None:
            for item in items:
                done.put(item, self._by_index[item.index])
            return done
        if not all(item.path for item in items):
            raise SeenBeforeError("images in memory have no file name; give a label for each")
        bases = [*roots, self.table.parent if self.table else Path()]
        rows_of, done.missing, doubts = _matched(self._rows, items, bases)
        if items and not (rows_of or doubts):
            first = f"; its first is {self._rows[0].file!r}" if self._rows else ""
            raise SeenBeforeError(f"{self.table or 'labels'} names none of these images{first}")
        for item in items:
            rows = [row for row in rows_of.get(item.place, ()) if row.label] or [LabelRow("", "")]
            if len(labels := sorted({row.label for row in rows})) > 1:
                cause = f"it has the labels {listing(labels)}; for a table of boxes, use --boxes"
                done.failed.append(Problem(str(item), cause))
            elif item.place in doubts and item.place not in rows_of:
                cause = f"{doubts[item.place]!r} fits several files; give its folder too"
                done.failed.append(Problem(str(item), cause))
            else:
                source = rows[0].source
                done.put(replace(item, folders=(source,)) if source else item, labels[0])
                self._note_group(rows[0], groups)
        return done

    def _note_group(self, row: LabelRow, groups: Groups) -> None:
        try:
            if row.group:
                groups.put(clean(row.label), row.group)
        except SeenBeforeError as error:
            raise SeenBeforeError(f"{self.table}, at {row.file}: {error}") from None


def sorted_out(
    images: Images | Mapping[Any, Images], label: Labels | None, labels: Labels | None
) -> tuple[Images, str | None, Labels | None]:
    """The arguments of `add`: its images, and one label for all or else their labels."""
    if sum([isinstance(images, Mapping), label is not None, labels is not None]) > 1:
        raise SeenBeforeError("the classes are given twice; give them in one way")
    if isinstance(images, Mapping):
        pairs = [(each, name) for name in images for each in entries(images[name])]
        return [each for each, _ in pairs], None, [name for _, name in pairs]
    if isinstance(label, str) and label.lower().endswith((".csv", ".tsv")):
        raise SeenBeforeError(f"{label} is no name for a class; give a table with --labels")
    if isinstance(label, Iterable | os.PathLike) and not isinstance(label, str):
        return images, None, label
    return images, label, labels


def _matched(
    rows: list[LabelRow], items: list[Item], bases: list[Path]
) -> tuple[dict[str, list[LabelRow]], list[str], dict[str, str]]:
    """Each image's rows; the files that are none of them; and for an image that a name fits along
    with others, that name. A name is a path from one of the `bases`, or else the end of a path."""
    exact = {os.path.abspath(item.place): item.place for item in items}
    tails = defaultdict[Parts, list[str]](list)
    for path, place in exact.items():
        for parts in dict.fromkeys(map(_parts, (path, os.path.splitext(path)[0]))):
            for start in range(len(parts)):
                tails[parts[start:]].append(place)

    def found(row: LabelRow, dropped: int) -> list[str]:
        paths = [os.path.abspath(base / user_path(row.file.replace("\\", "/"))) for base in bases]
        if path := next(filter(exact.__contains__, paths), None):
            return [exact[path]]
        if dropped and is_image_name(row.file) and any(map(os.path.exists, paths)):
            return []  # that file exists, and was not given
        return tails.get(_parts(row.file)[dropped:], [])

    places = [found(row, 0) for row in rows]
    # Folders that all rows share may be those of another machine, but train is never test.
    levels = zip(*(_parts(row.file)[:-1] for row in rows), strict=False)
    for dropped, names in enumerate(levels, start=1):
        if any(places) or len(set(names)) > 1 or PART.fullmatch(names[0]):
            break
        places = [found(row, dropped) for row in rows]
    rows_of, missing, doubts = defaultdict(list), dict[str, None](), dict[str, str]()
    for row, fitting in zip(rows, places, strict=True):
        if not fitting:
            missing |= {row.file: None} if row.label else {}
        elif len(fitting) == 1:
            rows_of[fitting[0]].append(row)
        elif fitting[0] not in doubts or fitting[-1] not in doubts:
            doubts |= dict.fromkeys(fitting, row.file)
    return rows_of, list(missing), doubts


def _parts(path: str) -> Parts:
    names = as_text(path).casefold().replace("\\", "/").split("/")
    return tuple(name for name in names if name not in ("", ".", ".."))
