"""The one way in: files, folders, images in memory and their boxes, as a stream of items."""

import io
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from seenbefore.files import PathLike, user_path
from seenbefore.inputs.boxes import Boxes
from seenbefore.inputs.folders import FolderWalker, Output
from seenbefore.inputs.items import Images, Item
from seenbefore.wording import count


class ItemStream(Iterator[Item]):
    """An item for each image, or with a file of `boxes` for each box. It reads no further than it
    is asked to."""

    def __init__(
        self,
        images: Images,
        boxes: PathLike | None = None,
        *,
        subjects_only: bool = False,
        classes: Collection[str] = (),
        output: Output | None = None,
    ) -> None:
        """`subjects_only` leaves out a detector's people and vehicles. What was written to
        `output` is left out too. Boxes' labels count if they differ, or are in `classes`."""
        self.roots: list[Path] = []  # the folders that the user named
        self.boxes = Boxes(boxes, classes) if boxes else None
        given = images if isinstance(images, list | tuple) else [images]
        paths = [each for each in given if isinstance(each, str | os.PathLike)]
        self.only_files = len(paths) == len(given)  # and folders of them
        only = user_path(paths[0]) if self.only_files and len(paths) == 1 else None
        self.one_file = bool(only and os.path.isfile(only))
        self.only_folder = only if only and os.path.isdir(only) else None
        self._walker, whole = FolderWalker(output), self._images(images)
        self._items = enumerate(self.boxes.cut(whole, subjects_only) if self.boxes else whole)

    def __next__(self) -> Item:
        position, item = next(self._items)
        return replace(item, position=position)

    @property
    def skipped(self) -> int:
        """How many files in the folders so far were not images."""
        return self._walker.skipped

    @property
    def boxless(self) -> int:
        """How many images so far had no box."""
        return self.boxes.boxless if self.boxes else 0

    @property
    def unlisted(self) -> int:
        """How many of those the file of boxes does not even list."""
        return self.boxes.unlisted if self.boxes else 0

    @property
    def unmatched(self) -> int:
        """How many images that have boxes have not come up so far."""
        return self.boxes.unmatched if self.boxes else 0

    @property
    def notes(self) -> list[str]:
        """What to tell the user of the boxes, once the stream has ended."""
        notes = [f"Skipped {count(self.boxless, 'image')} without a box."] * bool(self.boxless)
        if self.boxes and self.unlisted:
            notes.append(f"{self.boxes.path} does not list {self.unlisted:,} of them.")
        if self.boxes and self.roots and (unmatched := self.unmatched):
            others = count(unmatched, "other image")
            notes.append(f"{self.boxes.path} has boxes for {others}, not found among these.")
        return notes

    def _images(self, images: Images) -> Iterator[Item]:
        single = isinstance(images, str | os.PathLike | bytes | io.IOBase | Image.Image | Item) or (
            isinstance(images, np.ndarray) and images.ndim < 4 and images.dtype.kind not in "OU"
        )
        for image in [images] if single else images:  # type: ignore[union-attr]
            if isinstance(image, Item):
                yield image
            elif isinstance(image, str | os.PathLike):
                path = user_path(image)
                if image != "" and os.path.isdir(path):
                    self.roots.append(path)
                    yield from self._walker.walk(path)
                else:
                    yield Item(path)
            elif isinstance(image, Image.Image | np.ndarray):
                yield Item(_snapshot(image))
            elif isinstance(image, io.BufferedIOBase):
                yield Item(image.read())
            elif isinstance(image, bytes):
                yield Item(image)
            else:
                raise TypeError(
                    f"expected a path, bytes, a PIL image or an array, not {type(image).__name__}"
                )


def _snapshot(image: Image.Image | np.ndarray) -> Image.Image | np.ndarray:
    """Decoding runs later, in a thread; by then the caller may have closed or reused the image."""
    try:
        return image.copy()
    except (OSError, ValueError):
        return image  # decoding it reports the cause
