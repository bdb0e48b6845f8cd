"""Worn copies of an image, which stand in for what a poorer camera would see of its subject.

Stored embeddings depend on the values here.
"""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from seenbefore.images.duplicates import digest

LONG_SIDE = 44, 180  # pixels
SKEW = 0.045  # the most that a corner moves, of the long side
FRAMED, FRAME = 0.4, (0.04, 0.16)  # the share of copies; a bar's depth, of the height
GREY = 0.15  # the share of copies
SATURATION, CONTRAST, GAIN, CAST = (0.3, 1.1), (0.4, 1.3), (0.25, 1.5), 0.15
SHARPENED, HALO, HALO_PERCENT = 0.5, (0.8, 2), (50, 250)  # the share of copies; a radius, a gain
BLUR, NOISE, QUALITY = 0.9, 6, (30, 90)  # the most, in pixels and grey levels; of a JPEG


def worn_copy(image: Image.Image, number: int) -> Image.Image:
    """Framed, skewed, small, blurred, in other light, noisy, sharpened and compressed. It depends
    on the pixels and on its number alone."""
    random = np.random.default_rng([number, *digest(image)])
    scale = np.exp(random.uniform(*np.log(LONG_SIDE))) / max(image.size)
    size = np.ceil(np.multiply(image.size, min(scale, 1))).astype(int)
    copy = image.resize((2 * size).tolist(), Image.Resampling.BILINEAR)
    copy = _skewed(_framed(copy, random), random).reduce(2)
    copy = _relit(copy.filter(ImageFilter.GaussianBlur(random.uniform(0, BLUR))), random)
    if random.random() < SHARPENED:
        halo = random.uniform(*HALO), int(random.uniform(*HALO_PERCENT))
        copy = copy.filter(ImageFilter.UnsharpMask(*halo, threshold=0))
    file = io.BytesIO()
    copy.save(file, "JPEG", quality=int(random.uniform(*QUALITY)))
    return Image.open(file).convert("RGB")


def flatness(image: Image.Image) -> float:
    """The share of pixels that equal their neighbours: high in a drawing or on a studio's white,
    and near 0 where a camera has left its grain."""
    grey = np.asarray(image.convert("L"))
    flat = (grey[1:, 1:] == grey[:-1, 1:]) & (grey[1:, 1:] == grey[1:, :-1])
    return np.count_nonzero(flat) / max(1, flat.size)


def _framed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """A holder, a shelf's edge or a camera's caption covers the top and the bottom."""
    if random.random() < FRAMED:
        top, bottom = np.rint(random.uniform(*FRAME, 2) * image.height).astype(int).tolist()
        grey = (int(255 * random.random() ** 2),) * 3
        image.paste(grey, (0, 0, image.width, top))
        image.paste(grey, (0, image.height - bottom, image.width, image.height))
    return image


def _skewed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    (width, height), reach = image.size, min(SKEW * max(image.size), min(image.size) / 8)
    corners = np.array([0, 0, 0, height, width, height, width, 0]) + random.uniform(
        -reach, reach, 8
    )
    around = tuple(np.rint(255 * random.random() ** 2 * random.uniform(0.8, 1, 3)).astype(int))
    return image.transform(
        image.size, Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR, 1, around
    )


def _relit(image: Image.Image, random: np.random.Generator) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(random.uniform(*SATURATION))
    image = ImageEnhance.Contrast(image).enhance(random.uniform(*CONTRAST))
    pixels = np.asarray(image) * random.uniform(*GAIN) * random.uniform(1 - CAST, 1 + CAST, 3)
    if random.random() < GREY:  # any mix of the channels, since infrared sees other greys
        pixels = (pixels @ random.dirichlet(np.ones(3)))[..., None].repeat(3, axis=2)
    pixels += random.normal(0, NOISE * random.random() ** 2, (*pixels.shape[:2], 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
