"""The one way in: files, folders, clips, images in memory and their boxes, as a stream of items."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from PIL import Image

from seenbefore.errors import ImageError, NothingFound, SeenBeforeError
from seenbefore.files import user_path
from seenbefore.images.decode import Box
from seenbefore.images.video import frames
from seenbefore.inputs.boxes import Boxes
from seenbefore.inputs.detected import Cut, Detector
from seenbefore.inputs.folders import FolderWalker, Output
from seenbefore.inputs.given_boxes import GivenBoxes
from seenbefore.inputs.items import ImageLike, Images, Item
from seenbefore.inputs.kinds import BYSTANDERS
from seenbefore.names import is_clip_name
from seenbefore.wording import count

Subjects = Boxes | GivenBoxes | Detector  # what says where they are


class ItemStream(Iterator[Item]):
    """An item for each image or frame, or for each of its `subjects`. It reads little further than
    it is asked to."""

    def __init__(
        self,
        images: Images,
        subjects: Subjects | None = None,
        *,
        subjects_only: bool = False,
        with_empty: bool = False,
        frame_rate: float | None = None,
        outputs: Sequence[Output] = (),
        on_scene: Callable[[Item, list[Item]], None] | None = None,
    ) -> None:
        """`subjects_only` leaves out a detector's people and vehicles, and `with_empty` gives an
        item for a scene without subjects. Clips are read only with a `frame_rate`. What was written
        to the `outputs` is left out. `on_scene` is shown each image with all its boxes."""
        self.roots: list[Path] = []  # the folders that the user named
        self.boxes = subjects if isinstance(subjects, Boxes) else None
        self.boxless = 0  # images so far that gave no item
        given = images if isinstance(images, list | tuple) else [images]
        one_path = len(given) == 1 and isinstance(given[0], str | os.PathLike)
        only = user_path(given[0]) if one_path else None  # type: ignore[arg-type]
        self.one_file = bool(only and os.path.isfile(only))
        self.only_folder = only if only and os.path.isdir(only) else None
        self._subjects_only, self._with_empty = subjects_only, with_empty and not self.boxes
        self._frame_rate, self._on_scene = frame_rate, on_scene
        self._walker = FolderWalker(outputs, with_clips=bool(frame_rate))
        whole = (replace(each, index=n) for n, each in enumerate(self._images(images)))
        self._listed: Iterator[list[Item]]  # for each image; a detector has not looked yet
        if isinstance(subjects, Boxes | GivenBoxes):
            self._listed = self._wanted(subjects.cut(whole))
        else:
            self._listed = ([each] for each in whole)
        self._kept: dict[tuple[int, Box | None], Item] | None = None
        self._items = enumerate(self._looked_at(subjects))

    def __next__(self) -> Item:
        position, item = next(self._items)
        if self._kept is not None and item.time is None:
            self._kept[item.index, item.box] = item
        return replace(item, position=position)

    @contextmanager
    def keeping(self, stills: dict[tuple[int, Box | None], Item]) -> Iterator[None]:
        """Those that are taken meanwhile go there too, by their image's index and their box."""
        self._kept = stills
        try:
            yield
        finally:
            self._kept = None

    def pass_over(self, images: int | None = None) -> Iterator[str | None]:
        """Before the first item: leave out that many images and clips, and give their paths."""
        return (first.path for first, *_ in islice(self._listed, images))

    @property
    def skipped(self) -> int:
        """How many files in the folders so far were not images."""
        return self._walker.skipped

    @property
    def unlisted(self) -> int:
        """How many of the boxless images the file of boxes does not even list."""
        return self.boxes.unlisted if self.boxes else 0

    @property
    def unmatched(self) -> int:
        """How many images that have boxes have not come up so far."""
        return self.boxes.unmatched if self.boxes else 0

    @property
    def notes(self) -> list[str]:
        """What to tell the user of boxes and clips, once the stream has ended."""
        notes = [f"Skipped {count(self.boxless, 'image')} without a box."] * bool(self.boxless)
        if self.boxes and self.unlisted:
            notes.append(f"{self.boxes.path} does not list {self.unlisted:,} of them.")
        if self.boxes and self.roots and (unmatched := self.unmatched):
            others = count(unmatched, "other image")
            notes.append(f"{self.boxes.path} has boxes for {others}, not found among these.")
        if clips := self._walker.skipped_clips:
            notes.append(f"Left out {count(clips, 'clip')}; only classify reads video.")
        return notes

    def _looked_at(self, subjects: Subjects | None) -> Iterator[Item]:
        stills = chain.from_iterable(map(self._frames, chain.from_iterable(self._listed)))
        if isinstance(subjects, Detector):
            return chain.from_iterable(self._wanted(subjects.cut(stills)))
        return stills

    def _wanted(self, scenes: Iterable[Cut]) -> Iterator[list[Item]]:
        for image, crops in scenes:
            if self._on_scene:
                self._on_scene(image, crops)
            if wanted := [c for c in crops if not (self._subjects_only and is_bystander(c))]:
                yield wanted
            elif self._with_empty:
                yield [image.failed(NothingFound("no subject was found in it"))]
            else:
                self.boxless += 1

    def _frames(self, item: Item) -> Iterator[Item]:
        if not (isinstance(clip := item.content, Path) and is_clip_name(clip.name)):
            yield item
        elif not self._frame_rate or item.box:
            yield item.failed(ImageError("a clip, which only classify reads, and without --boxes"))
        else:
            try:
                for time, pixels in frames(clip, self._frame_rate):
                    yield replace(item, content=pixels, name=str(clip), time=time)
            except ImageError as error:
                yield item.failed(error)

    def _images(self, images: Images) -> Iterator[Item]:
        for image in entries(images):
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


def entries(images: Images) -> Iterable[ImageLike]:
    """The images, files and folders that were given, one by one."""
    single = isinstance(images, str | os.PathLike | bytes | io.IOBase | Image.Image | Item) or (
        isinstance(images, np.ndarray) and images.ndim < 4 and images.dtype.kind not in "OU"
    )
    return [images] if single else images  # type: ignore[list-item, return-value]


def one_item(image: ImageLike, subjects: Subjects | None, box: Box | None) -> Item:
    if isinstance(image, str | os.PathLike) and os.path.isdir(user_path(image)):
        raise ImageError(f"{image} is a folder; name one image")
    if not (found := list(ItemStream([image], subjects))):
        raise SeenBeforeError(
            f"{image if isinstance(image, str | os.PathLike) else 'the image'} has no box"
        )
    first, *others = found
    if others:
        raise SeenBeforeError(f"{first.place} has {len(others) + 1} boxes; choose one with box=")
    return first.part(box)


def is_bystander(crop: Item) -> bool:
    return bool(crop.detection and crop.detection.kind in BYSTANDERS)


def _snapshot(image: Image.Image | np.ndarray) -> Image.Image | np.ndarray:
    """Decoding runs later, in a thread; by then the caller may have closed or reused the image."""
    try:
        return image.copy()
    except (OSError, ValueError):
        return image  # decoding it reports the cause
