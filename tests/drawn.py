"""Drawn plates for tests. Each design is of its own state, so the classes are clearly apart."""

import numpy as np
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_images

from seenbefore.synthetic import draw_plate, draw_scene, invent_designs

DESIGNS = invent_designs(40, family_size=1, seed=1)
KNOWN = range(6)
NAMES = [design.name for design in DESIGNS]


def plates(design, count, seed=1):
    """Seed 0 is kept for the shared gallery's examples."""
    random = np.random.default_rng([design, seed])
    return [draw_plate(DESIGNS[design], random).image for _ in range(count)]


def scene(*designs, seed=1):
    """The image, and its plates' boxes in pixels."""
    return draw_scene([DESIGNS[each] for each in designs], np.random.default_rng([seed, *designs]))


def save(images, folder, suffix=".jpg"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}{suffix}" for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    return paths


def labels(gallery, images):
    return [prediction.label for prediction in gallery.classify(images)]


def share(gallery, images, label):
    return labels(gallery, images).count(label) / len(images)


def gradient_pixels(shape=(112, 224)):
    """A pattern from arithmetic alone, the same with any version of any library."""
    y, x = np.mgrid[: shape[0], : shape[1]]
    return np.stack([x * y // 9, 5 * x + 3 * y, (x // 8 ^ y // 8) * 37], axis=-1).astype(np.uint8)


def objects(kind, count, seed=1):
    """Stand-ins for photos: a textured shape of that kind, anywhere and at any angle on a lawn."""
    look, random = np.random.default_rng(kind), np.random.default_rng([kind, seed])
    colours, period = look.integers(0, 256, (2, 3)), look.uniform(0.12, 0.4)
    lobes, texture = 2 + kind % 5, kind % 3
    y, x = np.mgrid[-1:1:160j, -1:1:160j]
    images = []
    for _ in range(count):
        turn = np.exp(1j * random.uniform(0, 2 * np.pi)) / random.uniform(0.55, 0.8)
        z = (x + 1j * y - complex(*random.uniform(-0.2, 0.2, 2))) * turn
        across, down, rings = (np.sin(2 * np.pi * w / period) for w in (z.real, z.imag, abs(z)))
        surface = colours[((across, across * down, rings)[texture] > 0).astype(int)]
        inside = abs(z) < 1 + 0.3 * np.cos(lobes * np.angle(z))
        lawn = random.normal((90, 120, 70), 12) + random.normal(0, 14, (160, 160, 1))
        pixels = np.where(inside[..., None], surface, lawn) * random.uniform(0.8, 1.1)
        images.append(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))
    return images


def figures(name, count, seed=1):
    """What a name such as "red circle" says, somewhere on a pale ground."""
    colour, form = name.split()
    random, images = np.random.default_rng([*name.encode(), seed]), []
    for _ in range(count):
        image = Image.new("RGB", (200, 200), tuple(random.integers(225, 256, 3).tolist()))
        (x, y), radius = random.uniform(80, 120, 2), random.uniform(50, 70)
        sides = {"circle": 90, "square": 4, "triangle": 3}[form]
        ImageDraw.Draw(image).regular_polygon((x, y, radius), sides, random.uniform(-9, 9), colour)
        images.append(image)
    return images


def swatches(kind, count, seed=1):
    """Sixteen colours in a square, by which even a tiny encoder tells the kinds apart."""
    colours = np.random.default_rng([kind, 99]).uniform(30, 225, (4, 4, 3))
    noise = np.random.default_rng([kind, seed]).normal(0, 20, (count, 4, 4, 3))
    return [
        Image.fromarray((colours + each).clip(0, 255).astype(np.uint8)).resize((160, 160))
        for each in noise
    ]


def patch(seed):
    return np.random.default_rng(seed).integers(0, 256, (16, 16, 3), np.uint8)


UNKNOWNS = [plates(design, 1)[0] for design in range(15, 40)]
NOTHING = [
    *(Image.new("RGB", (300, 150), colour) for colour in ("black", "#eee", "red", "#567")),
    np.random.default_rng(5).integers(0, 256, (100, 200, 3), np.uint8),
    *load_sample_images().images,
]
TEMPLE, FLOWER = NOTHING[-2:]
