"""What an explanation holds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from seenbefore.atomic import written_whole
from seenbefore.errors import SeenBeforeError
from seenbefore.files import PathLike, check_output, open_input, user_path

SIGNATURE = "Software", "seenbefore"
HEAD_BYTES = 100  # the signature follows a PNG's header


@dataclass(frozen=True)
class HeatMap:
    label: str
    kind: Literal["support", "difference"]  # what speaks for the class, or is unlike it
    values: np.ndarray = field(repr=False)  # (height, width) as the image, from 0 to 1

    @classmethod
    def of(
        cls,
        label: str,
        kind: Literal["support", "difference"],
        raw: np.ndarray,
        size: tuple[int, int],
    ) -> "HeatMap":
        grown = Image.fromarray(raw.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
        values = np.asarray(grown).clip(0)
        return cls(label, kind, values / max(float(values.max()), 1e-12))

    @property
    def title(self) -> str:
        return f"{'speaks for' if self.kind == 'support' else 'differs from'} {self.label}"

    @property
    def hottest(self) -> tuple[float, float]:
        """x and y, as fractions of the image."""
        height, width = self.values.shape
        y, x = divmod(int(self.values.argmax()), width)
        return (x + 0.5) / width, (y + 0.5) / height


@dataclass(frozen=True)
class Illustration:
    picture: Image.Image = field(repr=False)

    def save(self, path: PathLike) -> None:
        """As PNG. It replaces an earlier picture of seenbefore's, but no other file."""
        target, notes = user_path(path), PngInfo()
        check_picture(target)
        notes.add_text(*SIGNATURE)
        target.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(target) as partial:
            self.picture.save(partial, "PNG", compress_level=3, pnginfo=notes)

    def _repr_png_(self) -> bytes | None:
        return self.picture._repr_png_()


@dataclass(frozen=True)
class ClassExplanation(Illustration):
    image: Image.Image = field(repr=False)  # the average of the images that were named right
    map: HeatMap  # the average of their maps
    images: int


def check_picture(path: Path) -> None:
    """`-o *.png` must not cost the user an image."""
    check_output(path, ".png")
    if path.exists():
        with open_input(path) as file:
            head = file.read(HEAD_BYTES)
        if head and "\0".join(SIGNATURE).encode() not in head:
            raise SeenBeforeError(f"{path} is an image that seenbefore did not draw; name another")
