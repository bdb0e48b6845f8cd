"""One image, or one box of an image, that is not yet decoded."""

import hashlib
import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.files import PathLike, open_input
from seenbefore.images.decode import MAX_PIXELS, REDUCED_SIDE, Box, Content, decode, thumbnail
from seenbefore.images.reduced import ReducedCopy
from seenbefore.images.scenes import SCENE_SIDE
from seenbefore.names import as_text
from seenbefore.results import Detection
from seenbefore.wording import box_text


@dataclass(frozen=True)
class Item:
    content: Content | ReducedCopy | ImageError  # or the reason why there is none
    folders: tuple[str, ...] = ()  # down to the file, from the folder that was named or its class's
    name: str | None = None  # to show for content that is no file
    box: Box | None = None  # the part that counts, in fractions of the upright image
    label: str | None = None  # its class, if the input says
    position: int = 0  # in its stream
    most_pixels: int = MAX_PIXELS
    detection: Detection | None = None  # of its box
    index: int = 0  # of its image or clip, among those of its stream
    time: float | None = None  # of a clip's frame, in seconds

    @property
    def path(self) -> str | None:
        return str(self.content) if isinstance(self.content, Path) else self.name

    @property
    def place(self) -> str:
        """How messages refer to its image."""
        return self.path or f"image {self.position + 1}"

    def __str__(self) -> str:
        return self.place + box_text(self.box)

    @property
    def source(self) -> str:
        """The subfolders of its class, such as a camera's."""
        return as_text("/".join(self.folders))

    def failed(self, error: ImageError) -> "Item":
        """Without the error's traceback, which holds the pixels."""
        return replace(self, content=type(error)(str(error)), name=self.path)

    def part(self, box: Box | None) -> "Item":
        """With a box that a user gave, if there is one."""
        if box is None:
            return self
        left, top, right, bottom = map(float, box)
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise SeenBeforeError(f"a box is left, top, right and bottom, from 0 to 1, not {box}")
        return replace(self, box=(left, top, right, bottom))

    def preview(self) -> bytes:
        """A JPEG that any browser shows, as large as a scene is kept. Raises ImageError."""
        pixels = self.decode(side=SCENE_SIDE)
        return thumbnail(pixels, max(pixels.size))

    def decode(self, exact: bool = False, side: float = REDUCED_SIDE) -> Image.Image:
        """Raises ImageError."""
        if isinstance(self.content, ImageError):
            raise self.content
        if isinstance(self.content, ReducedCopy):
            return decode(self.content.file)
        return decode(self.content, self.box, exact, self.most_pixels, side)

    def origin(self) -> bytes:
        """A hash of the whole file or array, whatever the box. It ties an example to its scene.
        Raises ImageError."""
        if isinstance(content := self.content, Path):
            try:
                with open_input(content) as file:
                    return hashlib.file_digest(file, "sha256").digest()
            except OSError as error:
                raise ImageError(error.strerror or str(error)) from error
        whole = content.tobytes() if isinstance(content, Image.Image | np.ndarray) else content
        assert isinstance(whole, bytes), "only what has been decoded has an origin"
        return hashlib.sha256(whole).digest()

    def reduced(self) -> ReducedCopy | ImageError:
        if isinstance(self.content, ReducedCopy):
            return self.content
        try:
            return ReducedCopy.of(self.decode(exact=True), self.origin())
        except ImageError as error:
            return ImageError(str(error))  # without the traceback, which holds the pixels


ImageLike = PathLike | bytes | io.BufferedIOBase | Image.Image | np.ndarray | Item
Images = ImageLike | Iterable[ImageLike]
