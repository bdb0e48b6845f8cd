"""Altered copies of an image, standing in for further photos of its subject.

None is mirrored: that would change text.
"""

from typing import Any

import numpy as np
from PIL import Image, ImageEnhance


def altered_copy(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """A crop of 70 to 95% of each side, in other light and colour."""
    side = random.uniform(0.7, 0.95)
    copy = _window(image, random.uniform(0, 1 - side, 2), side)
    return _relit(copy, random, ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)


def augmented_copy(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """As in the thesis: shifted by up to 10%, zoomed by up to 15%, in other light."""
    side = random.uniform(0.85, 1.15)
    copy = _window(image, (1 - side) / 2 + random.uniform(-0.1, 0.1, 2), side)
    return _relit(copy, random, ImageEnhance.Brightness, ImageEnhance.Contrast)


def _window(image: Image.Image, corner: np.ndarray, side: float) -> Image.Image:
    """Part of the image at its full size, in fractions of it; edges repeat beyond the border."""
    margin = int(max(image.size) * max(0, -corner.min(), corner.max() + side - 1) + 1)
    padded = np.pad(np.asarray(image), [(margin, margin), (margin, margin), (0, 0)], "edge")
    box = np.r_[corner, corner + side] * (*image.size, *image.size) + margin
    return Image.fromarray(padded).resize(image.size, Image.Resampling.BICUBIC, tuple(box))


def _relit(image: Image.Image, random: np.random.Generator, *enhancers: Any) -> Image.Image:
    for enhancer in enhancers:
        image = enhancer(image).enhance(random.uniform(0.8, 1.2))
    return image
