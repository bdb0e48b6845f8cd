"""Match the boxes in a file to images."""

import math
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.files import PathLike, identity, user_path
from seenbefore.images.decode import decode, full_size
from seenbefore.images.duplicates import is_resized_copy
from seenbefore.inputs.box_formats import has_label_files, origin
from seenbefore.inputs.box_formats.marked import Marked
from seenbefore.inputs.box_index import BoxIndex
from seenbefore.inputs.detected import Cut
from seenbefore.inputs.items import Item
from seenbefore.inputs.kinds import BYSTANDERS, KINDS, SUBJECT, are_kinds, kind_of
from seenbefore.names import SUFFIXES
from seenbefore.results import Detection
from seenbefore.wording import listing

CARD_FOLDER = re.compile(r"DCIM|\d{3}\w{5}", re.IGNORECASE)  # as every camera has them
IN_MEMORY = "for images in memory, give a list of boxes for each, in order"
SPELT_SUFFIXES = sorted([*SUFFIXES, *map(str.upper, SUFFIXES)])


class Boxes:
    def __init__(
        self, source: PathLike, least: float | None = None, classes: Collection[str] = ()
    ) -> None:
        """Labels that are among `classes` always count as classes."""
        self.path = path = user_path(source)
        self._index, self._by_stem = BoxIndex(path, origin(path), least), has_label_files(path)
        self.unlisted = 0  # of the images that `cut` was given
        self._kinds, labels = self._index.summary.kinds, self._index.labels(len(KINDS) + 1)
        subjects = {label for label in labels if kind_of(label) not in BYSTANDERS}
        of_kinds = are_kinds(labels)
        known = any(label in classes for label in (subjects if of_kinds else labels))
        if of_kinds and not (known or self._kinds):
            self._kinds = {label: label for label in labels}
        # A lone label, such as "plate", says only what was looked for.
        self.has_classes = not self._kinds and (len(labels) > 1 or known)

    def images(self) -> Iterator[Path]:
        """Those that the file names."""
        return (self._file(path) or path for path in self._index.paths())

    def of(self, image: Path, trail: tuple[str, ...] | None = None) -> list[Marked] | None:
        """None if it is not listed. `trail` leads to it from the folder that the user named."""
        if not (path := self._listed_as(Path(os.path.abspath(image)), trail)):
            return None
        boxes, failure = self._index.listed(path)
        if failure is not None:
            raise ImageError(f"the detector failed on it: {failure}")
        return boxes

    @property
    def unmatched(self) -> int:
        """How many images with boxes nobody has asked for."""
        return self._index.untaken

    def empty(self) -> Iterator[Path]:
        """The images so far that the file lists without a box."""
        return self._index.taken_empty()

    def cut(self, images: Iterable[Item]) -> Iterator[Cut]:
        """Each box of each image. If the file names classes, a box without one is labelled ""."""
        seen = 0
        for image in images:
            if not isinstance(file := image.content, Path):
                raise SeenBeforeError(IN_MEMORY)
            seen += 1
            try:
                yield image, self._crops(image, file)
            except ImageError as error:
                yield image, [image.failed(error)]
        if seen and seen == self.unlisted and (first := next(self._index.paths(), None)):
            raise SeenBeforeError(
                f"{self.path} has no box for any of these images; "
                f"its first is {self._index.name(first)}"
            )

    def _crops(self, image: Item, file: Path) -> list[Item]:
        listed, size = self.of(file, image.folders), cache(partial(full_size, file))
        self.unlisted += listed is None
        crops = []
        for marked in listed or ():
            label = (marked.label or "") if self.has_classes else None
            crop = replace(image, label=label, detection=self._detection(marked))
            try:
                crops.append(replace(crop, box=marked.in_fractions(size)))
            except ImageError as error:
                crops.append(crop.failed(error))
        return crops

    def _detection(self, marked: Marked) -> Detection:
        name = (self._kinds or {}).get(marked.label or "")
        confidence = marked.confidence / self._index.summary.full_confidence
        kind = kind_of(name) or SUBJECT if name else None
        return Detection(kind, confidence if math.isfinite(confidence) else None)

    def _listed_as(self, image: Path, trail: tuple[str, ...] | None) -> Path | None:
        """Its own path; or else its path from the folder that was named, or one that ends so."""
        index, own = self._index, image.with_suffix("") if self._by_stem else image
        if index.has(own):
            index.take(own, image)
            return own
        if trail is None:
            return None
        path = index.folder.joinpath(*trail, own.name)
        if not index.has(path, relative=True):
            generic = len(list(takewhile(CARD_FOLDER.fullmatch, reversed(own.parent.parts))))
            found = index.with_tail(own, max(len(trail) + 1, generic + 2))
            if not found or (found[1:] and all(self._owner(each, own) for each in found)):
                return None
            if found[1:]:
                names = listing(list(map(index.name, found)))
                raise ImageError(f"its boxes could be those of {names}")
            (path,) = found
        # Cameras use the same few names, so an entry is for one picture alone.
        if (owner := self._owner(path, own)) and not _same_picture(owner, image):
            return None
        if (first := index.take(path, image)) != image and not (
            owner or _same_picture(first, image)
        ):
            raise SeenBeforeError(
                f"{index.name(path)} in {self.path} could be {first} or {image}; "
                "name the one folder that its paths count from"
            )
        return path

    def _owner(self, path: Path, asking: Path) -> Path | None:
        """The file at that path, or else the one near the `asking` image that ends most like it."""
        ends = range(min(len(path.parts), len(asking.parts)) - 1, 1, -1)
        places = [path, *(asking.parents[n - 1].joinpath(*path.parts[-n:]) for n in ends)]
        return next(filter(None, map(self._file, takewhile(asking.__ne__, places))), None)

    def _file(self, path: Path) -> Path | None:
        suffixes = SPELT_SUFFIXES if self._by_stem else [""]
        return next(filter(os.path.isfile, (Path(f"{path}{each}") for each in suffixes)), None)


def _same_picture(original: Path, other: Path) -> bool:
    """Or a resized copy of it."""
    if identity(original) == identity(other):
        return True
    own = decode(other)
    try:
        return is_resized_copy(decode(original), own)
    except ImageError:
        return False
