"""Altered copies of an image, standing in for further photos of its subject."""

import numpy as np
from PIL import Image, ImageEnhance


def altered_copy(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """A crop of 70 to 95% of each side, with brightness, contrast and colour changed by up to
    20%. Never mirrored: that would change text."""
    side = random.uniform(0.7, 0.95)
    left, top = random.uniform(0, 1 - side, 2)
    box = np.array([left, top, left + side, top + side]) * (*image.size, *image.size)
    copy = image.resize(image.size, Image.Resampling.BICUBIC, tuple(box))
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        copy = enhancer(copy).enhance(random.uniform(0.8, 1.2))
    return copy
