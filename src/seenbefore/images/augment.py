"""Augmented copies of an image, which stand in for further photos of its subject.

None is mirrored: that would change text.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance

Size = tuple[int, int]  # width, height
MASK_JITTER = 0.1  # of a box's size
LIGHT = (0.8, 1.2)  # the factors for brightness, contrast and colour


@dataclass(frozen=True)
class Augmenter:
    """Takes a random window of an image, and shows it in other light."""

    sides: tuple[float, float]  # the window's, as a share of the image's
    shift: float | None = None  # the most from the middle; None: anywhere inside the image
    recolour: bool = False

    def __call__(
        self, image: Image.Image, random: np.random.Generator, size: Size | None = None
    ) -> Image.Image:
        side = random.uniform(*self.sides)
        shift = (1 - side) / 2 if self.shift is None else self.shift
        copy = _window(image, (1 - side) / 2 + random.uniform(-shift, shift, 2), side, size)
        enhancers = ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color
        for enhancer in enhancers if self.recolour else enhancers[:2]:
            copy = enhancer(copy).enhance(random.uniform(*LIGHT))
        return copy


SHIFTED = Augmenter((0.85, 1.15), shift=0.1)  # as in the thesis; aligned things stay aligned
CROPPED = Augmenter((0.7, 0.95), recolour=True)  # stands in for a second photo of the subject
CLOSE_UP = Augmenter((0.4, 1.0), recolour=True)  # for training on photos


def turned(image: Image.Image, turns: int) -> list[Image.Image]:
    """At that many even steps of a full turn, from where it is wider than high. Corners that come
    into view have the image's mean colour."""
    if image.height > image.width:
        image = image.transpose(Image.Transpose.ROTATE_90)
    mean = image.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
    angles = (360 * step / turns for step in range(turns))
    return [
        image.rotate(angle, Image.Resampling.BICUBIC, expand=angle % 90 == 0, fillcolor=mean)
        for angle in angles
    ]


def masked_copy(
    image: Image.Image, random: np.random.Generator, boxes: np.ndarray, chance: float, grey: int
) -> Image.Image:
    """Each box (left, top, right, bottom, in fractions) is roughly covered with that chance."""
    boxes = boxes[random.random(len(boxes)) < chance]
    extents = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    boxes = boxes + extents * random.uniform(-MASK_JITTER, MASK_JITTER, boxes.shape)
    copy = image.copy()
    for box in np.rint(boxes * (*image.size, *image.size)).astype(int).tolist():
        copy.paste((grey, grey, grey), tuple(box))
    return copy


def _window(image: Image.Image, corner: np.ndarray, side: float, size: Size | None) -> Image.Image:
    """Part of the image, in fractions of it; edges repeat beyond the border."""
    margin = int(max(image.size) * max(0, -corner.min(), corner.max() + side - 1) + 1)
    padded = np.pad(np.asarray(image), [(margin, margin), (margin, margin), (0, 0)], "edge")
    box = np.r_[corner, corner + side] * (*image.size, *image.size) + margin
    return Image.fromarray(padded).resize(size or image.size, Image.Resampling.BICUBIC, tuple(box))
