"""Draw sheets of captioned pictures, with Pillow alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from seenbefore.images.lettering import KNOWN, UNKNOWN, write

WIDTH, GAP, LINE = 1040, 16, 24
TALLEST = 330
INK, FAINT = "#1c2330", "#667085"


class Panel(NamedTuple):
    image: Image.Image
    caption: str
    note: str = ""


class Sheet:
    """Grows downwards."""

    def __init__(self) -> None:
        self._strips: list[Image.Image] = []

    def title(self, text: str, colour: str = INK) -> None:
        write(self._strip(2 * LINE + 4), (GAP, GAP), text, WIDTH - 2 * GAP, 24, colour)

    def line(self, text: str) -> None:
        write(self._strip(LINE + 4), (GAP, 0), text, WIDTH - 2 * GAP, 16, INK)

    def row(self, panels: Sequence[Panel], across: int) -> None:
        width = (WIDTH - GAP) // across - GAP
        images = [ImageOps.contain(panel.image, (width, min(width, TALLEST))) for panel in panels]
        height, lines = max(image.height for image in images), 1 + any(p.note for p in panels)
        strip = self._strip(height + lines * LINE + GAP // 2)
        for place, (image, panel) in enumerate(zip(images, panels, strict=True)):
            left = GAP + place * (width + GAP)
            strip.paste(image, (left, height - image.height))
            write(strip, (left, height + 4), panel.caption, width, 16, INK)
            write(strip, (left, height + LINE), panel.note, width, 14, FAINT)

    def scale(self, threshold: float, marks: Sequence[tuple[str, float]]) -> None:
        """Classes' scores as bars, against the threshold."""
        strip, scores = self._strip(LINE * (len(marks) + 1) + 4), [score for _, score in marks]
        low, high = min(0, threshold, *scores), max(threshold, *scores)
        margin, pen = 0.12 * (high - low or 1), ImageDraw.Draw(strip)

        def x(score: float) -> int:
            return int(
                np.interp(score, (low - margin * (low < 0), high + margin), (290, WIDTH - GAP))
            )

        for line, (label, score) in enumerate(marks, start=1):
            top, colour = line * LINE, KNOWN if score >= threshold and line == 1 else FAINT
            write(strip, (GAP, top), label, 215, 16, INK)
            write(strip, (240, top), f"{score:.2f}", 50, 16, INK)
            pen.rectangle((290, top + 3, x(score), top + LINE - 6), colour)
        pen.line((x(threshold), LINE - 4, x(threshold), strip.height), UNKNOWN, 2)
        left = min(x(threshold) - 50, WIDTH - 130)
        write(strip, (left, 0), f"threshold {threshold:.2f}", 130, 14, UNKNOWN)

    def finished(self) -> Image.Image:
        self._strip(GAP)
        return Image.fromarray(np.vstack([np.asarray(strip) for strip in self._strips]))

    def _strip(self, height: int) -> Image.Image:
        self._strips.append(Image.new("RGB", (WIDTH, height), "white"))
        return self._strips[-1]
