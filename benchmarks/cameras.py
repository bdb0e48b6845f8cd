"""A simulated poor camera, for benchmarks. It shares no step with the gallery's own worn copies,
so that a gallery cannot pass by having learnt those."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage


def photographed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Turned a little on a cluttered ground, unevenly lit, shaken, binned, grainy and in WebP."""
    pixels = (np.asarray(_placed(image, random), np.float32) / 255) ** 2.2
    height, width = pixels.shape[:2]
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    tilt, glare = random.normal(0, 0.4, 2), random.uniform(-1, 1, 2)
    pixels *= (np.exp(tilt[0] * x + tilt[1] * y) * 2 ** random.uniform(-3.5, 0.6))[..., None]
    haze = random.uniform(0, 0.03) + random.choice([0, 0, 0.2]) * np.exp(
        -4 * ((x - glare[0]) ** 2 + (y - glare[1]) ** 2)
    )
    warmth = np.exp(random.normal(0, 0.2) * np.array([1, 0, -1]))
    pixels = (pixels + haze[..., None]) * warmth
    if random.random() < 0.15:  # at night
        pixels = pixels[..., :1].repeat(3, axis=2)
    shake = np.exp(1j * random.uniform(0, np.pi)) * random.uniform(0, 0.025) * max(height, width)
    steps = np.linspace(-0.5, 0.5, 5) * shake
    pixels = np.mean(
        [ndimage.shift(pixels, (s.imag, s.real, 0), order=0, mode="nearest") for s in steps], axis=0
    )
    sensor = Image.fromarray((255 * pixels.clip(0, 1) ** (1 / 2.2)).astype(np.uint8))
    sensor.thumbnail((side := int(random.uniform(60, 150)), side), Image.Resampling.BOX)
    photons = random.uniform(2, 20)
    grainy = random.poisson(np.asarray(sensor) * photons) / photons
    file = io.BytesIO()
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(
        file, "WEBP", quality=int(random.uniform(35, 85))
    )
    return Image.open(file).convert("RGB")


def _placed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """As a detector would crop it: a little loosely, and off centre."""
    size = np.array(image.size)
    clutter = random.integers(0, 160, (4, 6, 1)) + random.integers(0, 40, (1, 1, 3))
    ground = Image.fromarray(clutter.astype(np.uint8)).resize(image.size, Image.Resampling.BICUBIC)
    subject = image.convert("RGBA")
    if random.random() < 0.3:  # a rim on all sides
        rim = Image.new("RGBA", image.size, (*[int(random.choice([15, 40, 190]))] * 3, 255))
        depth = int(random.uniform(0.04, 0.12) * size.min())
        inner = (depth // 2, depth, image.width - depth // 2, image.height - depth)
        rim.paste(subject.crop(inner), inner)
        subject = rim
    subject = subject.resize(np.rint(size * random.uniform(0.88, 1.04, 2)).astype(int).tolist())
    subject = subject.rotate(random.normal(0, 2.5), Image.Resampling.BICUBIC, expand=True)
    corner = (size - subject.size) / 2 + random.normal(0, 0.02, 2) * size
    ground.paste(subject, np.rint(corner).astype(int).tolist(), subject)
    return ground
