"""Turn what a user names (files, folders, images in memory) into a stream of single images."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, user_path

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


@dataclass
class Finder:
    """Walks inputs lazily, in name order, and counts the files that it passes over."""

    excluded: Path | None = None  # a folder not to walk into, resolved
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
                    if path.resolve() == self.excluded:
                        raise SeenBeforeError(f"{path} cannot be sorted into itself; name another")
                    self.roots.append(path)
                    yield from self._walk(path, (), frozenset())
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

    def _walk(
        self, folder: Path, trail: tuple[str, ...], above: frozenset[Path]
    ) -> Iterator[Found]:
        real = folder.resolve()
        if real in above or real == self.excluded:  # links can lead in circles
            return
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            yield Found(folder, trail)  # decoding it reports the cause
            return
        for name in names:
            path = folder / name
            hidden = is_hidden(name)
            if os.path.isdir(path):
                if not hidden:
                    yield from self._walk(path, (*trail, name), above | {real})
            elif hidden or path.suffix.lower() not in SUFFIXES:
                self.skipped += 1
            else:
                yield Found(path, trail)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def _snapshot(image: Image.Image | np.ndarray) -> Image.Image | np.ndarray:
    """Decoding runs later, in a thread; by then the caller may have closed or reused the image."""
    try:
        return image.copy()
    except (OSError, ValueError):
        return image  # decoding it reports the cause
