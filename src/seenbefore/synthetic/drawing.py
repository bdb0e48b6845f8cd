"""Draw one plate of a design, with a random serial and the wear of a roadside camera."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

from seenbefore.synthetic.designs import Design

Box = tuple[int, int, int, int]  # left, top, right, bottom

WIDTH, HEIGHT = 320, 160
SERIAL_LENGTH = 6
CHARACTERS = "ABCDEFGHJKLMNPRSTUVWXYZ0123456789"
_MARGIN, _CELL, _EMBLEM = 16, 39, 54
_SERIAL_TOP, _SERIAL_BOTTOM = 50, 120


@dataclass(frozen=True)
class Plate:
    image: Image.Image
    serial: str
    character_boxes: list[Box]
    emblem_box: Box


def draw_plate(design: Design, random: np.random.Generator) -> Plate:
    image = _backdrop(design)
    _write(image, design.state, (80, 10, 240, 40), design.ink, design.slant)
    half = 5 * len(design.legend) + 10
    _write(image, design.legend, (160 - half, 132, 160 + half, 148), design.ink)

    left = _MARGIN + design.emblem_slot * _CELL
    emblem_box = (left + 3, 61, left + _EMBLEM - 3, 109)
    _emblem(ImageDraw.Draw(image), design, emblem_box)

    serial = "".join(random.choice(list(CHARACTERS), SERIAL_LENGTH))
    boxes = []
    for place, character in enumerate(serial):
        left = _MARGIN + place * _CELL + (_EMBLEM if place >= design.emblem_slot else 0)
        boxes.append((left + 3, _SERIAL_TOP, left + _CELL - 3, _SERIAL_BOTTOM))
        _write(image, character, boxes[-1], design.ink)
    if random.random() < 0.7:
        sticker = tuple(random.integers(40, 256, 3).tolist())
        ImageDraw.Draw(image).rectangle((272, 12, 304, 34), fill=sticker)

    image, moved = _photograph(image, [emblem_box, *boxes], random)
    return Plate(image, serial, moved[1:], moved[0])


@cache
def _lettering(text: str, slant: float) -> Image.Image:
    mask = Image.new("L", (60 * len(text) + 60, 90))
    font = ImageFont.load_default(60)
    ImageDraw.Draw(mask).text((30, 5), text, fill=255, font=font, stroke_width=1)
    mask = mask.transform(mask.size, Image.Transform.AFFINE, (1, slant, 0, 0, 1, 0))
    return mask.crop(mask.getbbox())


def _write(
    image: Image.Image, text: str, box: Box, ink: tuple[int, int, int], slant: float = 0
) -> None:
    image.paste(ink, box, _lettering(text, slant).resize((box[2] - box[0], box[3] - box[1])))


def _backdrop(design: Design) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), design.paper)
    pen = ImageDraw.Draw(image)
    match design.backdrop:
        case "fade":
            image.paste(design.accent, mask=Image.linear_gradient("L").resize(image.size))
        case "hills":
            ridge = [(0, 120), (60, 85), (120, 115), (200, 70), (270, 110), (WIDTH, 95)]
            pen.polygon([*ridge, (WIDTH, HEIGHT), (0, HEIGHT)], fill=design.accent)
        case "bands":
            pen.rectangle((0, 0, WIDTH, 44), fill=design.accent)
            pen.rectangle((0, 126, WIDTH, HEIGHT), fill=design.accent)
        case "disc":
            pen.ellipse((100, 22, 220, 142), fill=design.accent)
    pen.rounded_rectangle((2, 2, WIDTH - 3, HEIGHT - 3), 12, outline=design.ink, width=3)
    return image


def _emblem(pen: ImageDraw.ImageDraw, design: Design, box: Box) -> None:
    colour = design.emblem_colour
    centre = complex(box[0] + box[2], box[1] + box[3]) / 2
    radius = (box[2] - box[0]) / 2

    def points(*corners: complex) -> list[tuple[float, float]]:
        return [((centre + radius * z).real, (centre + radius * z).imag) for z in corners]

    def spikes(count: int, inner: float) -> None:
        turns = np.exp(1j * np.pi * (np.arange(2 * count) / count - 0.5))
        pen.polygon(points(*turns * np.tile([1, inner], count)), fill=colour)

    match design.emblem:
        case "star":
            spikes(5, 0.42)
        case "sun":
            spikes(12, 0.65)
        case "diamond":
            spikes(2, 0.7)
        case "ring":
            pen.ellipse(box, outline=colour, width=9)
        case "cross":
            pen.line(points(-1, 1), fill=colour, width=14)
            pen.line(points(-1j, 1j), fill=colour, width=14)
        case "tree":
            pen.polygon(points(-1j, 0.8 + 0.5j, -0.8 + 0.5j), fill=colour)
            pen.line(points(0, 1j), fill=colour, width=8)
        case "waves":
            across = np.linspace(-1, 1, 17)
            for level in (-0.6, 0, 0.6):
                wave = across + 1j * (level + 0.2 * np.sin(6 * across))
                pen.line(points(*wave), fill=colour, width=6)
        case "flag":
            pen.polygon(points(-0.8 - 1j, 1 - 0.4j, -0.8 + 0.2j), fill=colour)
            pen.line(points(-0.8 - 1j, -0.8 + 1j), fill=colour, width=5)


def _photograph(
    image: Image.Image, boxes: list[Box], random: np.random.Generator
) -> tuple[Image.Image, list[Box]]:
    dirt = Image.fromarray((random.random((5, 10)) ** 3 * random.uniform(0, 110)).astype(np.uint8))
    image.paste((95, 80, 60), mask=dirt.resize(image.size))

    size = np.array([WIDTH, HEIGHT])
    linear = np.eye(2) * random.uniform(0.96, 1.06) + random.normal(0, 0.015, (2, 2))
    shift = size / 2 - linear @ (size / 2) + random.normal(0, 0.015, 2) * size
    image = image.transform(
        image.size,
        Image.Transform.AFFINE,
        np.column_stack([linear, shift]).ravel().tolist(),
        Image.Resampling.BILINEAR,
        fillcolor=tuple(random.integers(20, 120, 3).tolist()),
    )
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhancer(image).enhance(random.uniform(0.75, 1.15))
    image = image.filter(ImageFilter.GaussianBlur(random.uniform(0, 1.3)))
    grain = random.normal(0, random.uniform(1, 7), (HEIGHT, WIDTH, 1))
    pixels = np.asarray(image) * random.uniform(0.93, 1.07, 3) + grain

    def follow(box: Box) -> Box:
        corners = np.array([(x, y) for x in box[::2] for y in box[1::2]])
        moved = np.linalg.solve(linear, (corners - shift).T).T.clip(0, size).round()
        (left, top), (right, bottom) = moved.min(axis=0), moved.max(axis=0)
        return int(left), int(top), int(right), int(bottom)

    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), [follow(box) for box in boxes]
