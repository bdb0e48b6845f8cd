"""Drawn scenes: the backs of cars, each with a plate, in a cluttered street."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from seenbefore.images.decode import Box
from seenbefore.synthetic.designs import Design
from seenbefore.synthetic.drawing import draw_plate

WIDTH, HEIGHT, LANES = 1280, 720, 3
PLATE_WIDTH = 130, 200  # pixels


def draw_scene(
    designs: Sequence[Design], random: np.random.Generator
) -> tuple[Image.Image, list[Box]]:
    """With a car for each of up to three designs, from left to right; and the plates' pixels."""

    def colour() -> tuple[int, ...]:
        return tuple(random.integers(30, 226, 3).tolist())

    scene = Image.new("RGB", (WIDTH, HEIGHT), (int(random.integers(70, 130)),) * 3)
    pen, boxes = ImageDraw.Draw(scene), list[Box]()
    for left, width, bottom in random.integers((-50, 40, 60), (WIDTH, 260, 300), (24, 3)).tolist():
        pen.rectangle((left, bottom - random.integers(30, 300), left + width, bottom), colour())
    lanes = np.sort(random.permutation(LANES)[: len(designs)])
    for lane, design in zip(lanes.tolist(), designs, strict=True):
        w = int(random.integers(*PLATE_WIDTH))
        x = WIDTH * (2 * lane + 1) // (2 * LANES) + int(random.integers(-12, 13))
        y, paint = int(random.integers(380, 560)), colour()
        for side in (-1, 1):
            pen.rectangle(
                (x + side * 0.8 * w - 22, y, x + side * 0.8 * w + 22, y + 0.7 * w), "#111"
            )
        pen.rounded_rectangle((x - 0.8 * w, y - 1.2 * w, x + 0.8 * w, y), 40, paint)
        pen.rounded_rectangle((x - 0.68 * w, y - 1.1 * w, x + 0.68 * w, y - 0.7 * w), 20, "#234")
        pen.rounded_rectangle((x - w, y - 0.62 * w, x + w, y + 0.45 * w), 30, paint)
        for side in (-1, 1):
            pen.circle((x + side * 0.78 * w, y - 0.35 * w), 0.13 * w, "#c21")
        left, top = x - w // 2, y - w // 4
        scene.paste(draw_plate(design, random).image.resize((w, w // 2)), (left, top))
        boxes.append((left, top, left + w, top + w // 2))
    return scene.filter(ImageFilter.GaussianBlur(0.4)), boxes
