"""Altered copies of an image, standing in for further photos of its subject.

None is mirrored: that would change text.
"""

from typing import Any

import numpy as np
from PIL import Image, ImageEnhance

Size = tuple[int, int]  # width, height
MASK_JITTER = 0.1  # of a box's size


def altered_copy(
    image: Image.Image,
    random: np.random.Generator,
    size: Size | None = None,
    sides: tuple[float, float] = (0.7, 0.95),
) -> Image.Image:
    """A crop that keeps a share of each side, in other light and colour."""
    side = random.uniform(*sides)
    copy = _window(image, random.uniform(0, 1 - side, 2), side, size)
    return _relit(copy, random, ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)


def augmented_copy(
    image: Image.Image, random: np.random.Generator, size: Size | None = None
) -> Image.Image:
    """As in the thesis: shifted by up to 10%, zoomed by up to 15%, in other light."""
    side = random.uniform(0.85, 1.15)
    copy = _window(image, (1 - side) / 2 + random.uniform(-0.1, 0.1, 2), side, size)
    return _relit(copy, random, ImageEnhance.Brightness, ImageEnhance.Contrast)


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


def _relit(image: Image.Image, random: np.random.Generator, *enhancers: Any) -> Image.Image:
    for enhancer in enhancers:
        image = enhancer(image).enhance(random.uniform(0.8, 1.2))
    return image
