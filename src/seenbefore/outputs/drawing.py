"""Draw the boxes and names of answers on copies of their scenes."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from PIL import Image, ImageDraw

from seenbefore.errors import ImageError
from seenbefore.files import identity
from seenbefore.images.lettering import KNOWN, UNKNOWN, width_of, write
from seenbefore.images.scenes import SCENE_SIDE
from seenbefore.outputs.folders import OutputFolder, picture_of, stem_of, write_new
from seenbefore.results import Prediction

MARK = ".named"  # ends the stem of each copy
QUALITY = 90


class Drawer(OutputFolder):
    def __call__(self, answers: Iterable[Prediction]) -> Iterator[Prediction]:
        for _, own in groupby(answers, lambda answer: (answer.index, answer.time)):
            rows = list(own)
            try:
                self._draw([row for row in rows if not row.error])
            except ImageError as error:
                rows = [replace(row, error=row.error or str(error)) for row in rows]
            yield from rows

    def _draw(self, answers: list[Prediction]) -> None:
        if not answers:
            return
        if (first := answers[0]).path is None:
            raise ImageError("only files can be drawn into a folder")
        scene = picture_of(replace(first, box=None)).decode(side=SCENE_SIDE)
        drawn(scene, answers).save(content := io.BytesIO(), "JPEG", quality=QUALITY)
        content.seek(0)
        write_new(self.below(*first.folders) / f"{stem_of(first)}{MARK}.jpg", content)

    def wrote(self, file: Path, depth: int) -> bool:
        return MARK in file.stem and identity(self.folder) in map(identity, file.parents[:depth])


def drawn(scene: Image.Image, answers: Sequence[Prediction]) -> Image.Image:
    """Draws on the `scene` itself."""
    pen, size = ImageDraw.Draw(scene), max(11, max(scene.size) // 60)
    for answer in answers:
        if answer.kind == "empty":
            continue
        edges = zip(answer.box or (0, 0, 1, 1), scene.size * 2, strict=True)
        left, top, right, bottom = (round(share * side) for share, side in edges)
        name, colour = answer.label or "unknown", KNOWN if answer.label else UNKNOWN
        pen.rectangle((left, top, right, bottom), outline=colour, width=max(2, size // 7))
        width, height = min(scene.width, width_of(name, size) + size // 2), size * 4 // 3
        x, y = max(0, min(left, scene.width - width)), max(0, top - height)
        pen.rectangle((x, y, x + width, y + height), colour)
        write(scene, (x + size // 4, y), name, scene.width, size, "white")
    return scene
