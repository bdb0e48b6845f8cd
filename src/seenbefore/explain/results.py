"""What an explanation holds."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from seenbefore.atomic import written_whole
from seenbefore.files import SIGNATURE, PathLike, check_picture, user_path
from seenbefore.images.decode import encode, media_type
from seenbefore.results import Example, Prediction, Problem
from seenbefore.wording import data_url

# From lukewarm to hot. Cold parts are dimmed, so that the heat shows on any colours.
RAMPS = {
    "support": [(0, 150, 255), (0, 255, 160), (230, 255, 60)],
    "difference": [(190, 0, 200), (255, 40, 40), (255, 200, 40)],
}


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

    def over(self, image: Image.Image) -> Image.Image:
        pixels, values = np.asarray(image, np.float32), self.values[..., None]
        ramp = np.array(RAMPS[self.kind], np.float32)
        colours = np.dstack([np.interp(self.values, (0.2, 0.6, 1), channel) for channel in ramp.T])
        dimmed = (pixels + pixels.mean(axis=2, keepdims=True)) / 2 * (0.55 + 0.45 * values)
        cover = 0.6 * ((values - 0.15) / 0.6).clip(0, 1)
        return Image.fromarray((dimmed * (1 - cover) + colours * cover).astype(np.uint8))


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
    failed: list[Problem]  # images that could not be read; each cause names its image


@dataclass(frozen=True)
class Explanation(Illustration):
    prediction: Prediction
    image: Image.Image = field(repr=False)  # as it was read: upright, and at most 448 pixels
    maps: list[HeatMap]  # the one that explains the answer first
    examples: list[Example]  # the nearest of the nearest class, then one of each rival
    note: str | None = None  # what the class's name or description did, if either counted

    def data_url(self, heat: HeatMap | None = None) -> str:
        """The image, or that map over it, for a web page."""
        content = encode(heat.over(self.image) if heat else self.image)
        return data_url(media_type(content), content)
