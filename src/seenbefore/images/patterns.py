"""Seeded images that show nothing in particular."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE = 224


def clutter(seed: int) -> Image.Image:
    """Overlapping shapes of all sizes (the dead-leaves model), with a photo's statistics."""
    random = np.random.default_rng(seed)
    image = Image.new("RGB", (2 * SIDE, 2 * SIDE), tuple(random.integers(0, 256, 3).tolist()))
    pen = ImageDraw.Draw(image)
    greys = random.uniform(0, 154, (random.integers(2, 9), 1))
    palette = greys + random.uniform(0, 102, 3) + random.normal(0, 35, (len(greys), 3))
    count = int(10 ** random.uniform(1.3, 3))
    radii = 3 / random.uniform(0.015, 1, count) ** random.uniform(0.7, 1.3)
    for radius in np.sort(radii)[::-1]:
        centre = random.uniform(0, 2 * SIDE, 2)
        shade = palette[random.integers(len(palette))] + random.normal(0, 20, 3)
        colour = tuple(shade.clip(0, 255).astype(int).tolist())
        corners = (centre + random.normal(0, radius, (4, 2))).ravel().tolist()
        match random.integers(3):
            case 0:
                pen.ellipse([*(centre - radius), *(centre + radius)], fill=colour)
            case 1:
                pen.polygon(corners, fill=colour)
            case _:
                pen.line(corners, fill=colour, width=int(radius / 4) + 1)
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0, 2))).resize((SIDE, SIDE))


def empty_frames() -> list[Image.Image]:
    """What a failing or covered camera sends: blanks, noise and clutter."""
    random = np.random.default_rng(0)
    blanks = ("black", "white", "grey", "blue", "darkgreen", "tan")
    noise = (random.integers(0, top, (SIDE, SIDE, 3), np.uint8) for top in (256, 40))
    return [
        *(Image.new("RGB", (SIDE, SIDE), colour) for colour in blanks),
        *map(Image.fromarray, noise),
        *map(clutter, range(4)),
    ]
