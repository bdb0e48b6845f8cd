"""Turn what a user names (files, folders, images in memory) into a stream of single images."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, identity, user_path

Box = tuple[float, float, float, float]  # left, top, right, bottom
MAX_PIXELS = 160_000_000

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".heic", ".heif"}
    | {".hif", ".tif", ".tiff", ".bmp", ".gif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"}
)
# Made by file servers and archivers; they hold thumbnails that would pass for images.
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


@dataclass(frozen=True)
class Found:
    """One image, not yet decoded."""

    content: Path | bytes | Image.Image | np.ndarray
    folders: tuple[str, ...] = ()  # from the folder that the user named down to the file
    name: str | None = None  # to show for content that is no file
    box: Box | None = None  # the part that counts, in fractions of the upright image
    most_pixels: int = MAX_PIXELS

    @property
    def path(self) -> str | None:
        return str(self.content) if isinstance(self.content, Path) else self.name


ImageLike = PathLike | bytes | io.BufferedIOBase | Image.Image | np.ndarray | Found
Images = ImageLike | Iterable[ImageLike]


class Output(Protocol):
    """Where a command writes images, which it must not then take for its input."""

    @property
    def folder(self) -> Path: ...

    def wrote(self, file: Path) -> bool: ...


@dataclass
class Finder:
    """Walks inputs lazily, in name order, and counts the files that it passes over."""

    output: Output | None = None
    skipped: int = 0
    roots: list[Path] = field(default_factory=list)  # the folders that the user named

    def find(self, images: Images) -> Iterator[Found]:
        single = isinstance(
            images, str | os.PathLike | bytes | io.IOBase | Image.Image | Found
        ) or (isinstance(images, np.ndarray) and images.ndim < 4 and images.dtype.kind not in "OU")
        for image in [images] if single else images:  # type: ignore[union-attr]
            if isinstance(image, Found):
                yield image
            elif isinstance(image, str | os.PathLike):
                path = user_path(image)
                if image != "" and os.path.isdir(path):
                    if self.output and identity(path) == identity(self.output.folder):
                        raise SeenBeforeError(f"{path} is both input and output; name another")
                    self.roots.append(path)
                    yield from self._walk(path)
                else:
                    yield Found(path)
            elif isinstance(image, Image.Image | np.ndarray):
                yield Found(_snapshot(image))
            elif isinstance(image, io.BufferedIOBase):
                yield Found(image.read())
            elif isinstance(image, bytes):
                yield Found(image)
            else:
                raise TypeError(
                    f"expected a path, bytes, a PIL image or an array, not {type(image).__name__}"
                )

    def _walk(self, root: Path) -> Iterator[Found]:
        """With a stack of its own, since folders can be deeper than Python's."""
        waiting: list[tuple[Path, tuple[str, ...], bool]] = [(root, (), True)]
        above: list[tuple[int, int] | None] = []
        while waiting:
            path, trail, is_folder = waiting.pop()
            if not is_folder:
                if is_hidden(path.name) or path.suffix.lower() not in SUFFIXES:
                    self.skipped += 1
                elif not (trail and self.output and self.output.wrote(path)):
                    yield Found(path, trail)
                continue
            del above[len(trail) :]
            if (here := identity(path)) and here[1] and here in above:  # links can lead in circles
                continue
            above.append(here)
            try:
                with os.scandir(path) as entries:
                    listed = sorted((entry.name, _is_folder(entry)) for entry in entries)
            except OSError:
                yield Found(path, trail)  # decoding it reports the cause
                continue
            waiting += [
                (path / name, (*trail, name) if folder else trail, folder)
                for name, folder in reversed(listed)
                if not (folder and is_hidden(name))
            ]


def _is_folder(entry: os.DirEntry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself, or into a folder that may not be read
        return False


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def _snapshot(image: Image.Image | np.ndarray) -> Image.Image | np.ndarray:
    """Decoding runs later, in a thread; by then the caller may have closed or reused the image."""
    try:
        return image.copy()
    except (OSError, ValueError):
        return image  # decoding it reports the cause
