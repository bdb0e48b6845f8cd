"""Drawn plates for tests. Each design is of its own state, so the classes are clearly apart."""

import numpy as np

from seenbefore.synthetic import draw_plate, invent_designs

DESIGNS = invent_designs(40, family_size=1, seed=1)
KNOWN = range(6)
NAMES = [design.name for design in DESIGNS]


def plates(design, count, seed=1):
    """Seed 0 is kept for the shared gallery's examples."""
    random = np.random.default_rng([design, seed])
    return [draw_plate(DESIGNS[design], random).image for _ in range(count)]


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


def gradient_pixels():
    """A 112x224 pattern from arithmetic alone, the same with any version of any library."""
    y, x = np.mgrid[:112, :224]
    return np.stack([x * y // 9, 5 * x + 3 * y, (x // 8 ^ y // 8) * 37], axis=-1).astype(np.uint8)
