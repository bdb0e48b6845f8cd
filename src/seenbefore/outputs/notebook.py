"""Answers as pictures, which a notebook shows."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from seenbefore.errors import ImageError
from seenbefore.images.sheet import Panel, Sheet
from seenbefore.inputs.items import Item
from seenbefore.results import Prediction

ACROSS, SHOWN = 6, 24


def panel(image: Item | None, caption: str, note: str = "") -> Panel:
    """Grey, for an image that is not to be had."""
    with suppress(ImageError):
        if image:
            return Panel(image.decode(), caption, note)
    return Panel(Image.new("RGB", (4, 3), "#e4e7ec"), caption, note)


def answers_sheet(
    answers: Sequence[Prediction], images: Sequence[Item | None], more: bool
) -> Image.Image:
    sheet = Sheet()
    if more or not answers:
        sheet.title(f"The first {len(answers)} answers" if more else "No answers")
    panels = [
        panel(image or _file(answer), str(answer), Path(answer.path or "").name)
        for answer, image in zip(answers, images, strict=True)
    ]
    for start in range(0, len(panels), ACROSS):
        sheet.row(panels[start : start + ACROSS], ACROSS if panels[1:] else 3)
    return sheet.finished()


def pictured(answer: Prediction) -> Prediction:
    """An answer keeps no pixels, so only that for a file can show them."""
    return answer.drawn_by(_answer_sheet) if answer.path and answer.time is None else answer


def _answer_sheet(answer: Prediction) -> Image.Image:
    return answers_sheet([answer], [None], more=False)


def _file(answer: Prediction) -> Item | None:
    return Item(Path(answer.path), box=answer.box) if answer.path and answer.time is None else None
