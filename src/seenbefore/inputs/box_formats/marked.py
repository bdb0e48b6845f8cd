"""What the readers of boxes give."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from seenbefore.errors import ImageError
from seenbefore.images.decode import Box

LARGEST_FRACTION = 2  # a detector's fractions may reach past 1; no box of pixels is so small
SLACK = 0.02  # of a side, by which a box or a resized copy may be off
Size = tuple[float, float]  # width and height


class Marked(NamedTuple):
    edges: Box  # in pixels of the upright image, or in fractions of it
    label: str | None = None
    confidence: float = math.inf  # unless the file states one
    frame: Size | None = None  # of the picture that it was drawn on, if the file says

    def in_fractions(self, size: Callable[[], Size]) -> Box:
        """Of an image of that `size`, which may be a resized copy."""
        width, height = (1, 1) if max(self.edges) <= LARGEST_FRACTION else self._frame(size())
        sides = (width, height, width, height)
        left, top, right, bottom = (
            min(1, max(0, e / s)) for e, s in zip(self.edges, sides, strict=True)
        )
        return left, top, right, bottom

    def _frame(self, upright: Size) -> Size:
        """Many tools note a photo's size as it is stored, and yet show it upright."""
        width, height = self.frame or upright
        aspect, own = math.log(upright[0] / upright[1]), math.log(width / height)
        if not abs(own + aspect) < SLACK < abs(own - aspect):
            return width, height
        if max(self.edges[2] / height, self.edges[3] / width) > 1 + SLACK:
            raise ImageError("its box was drawn while it lay on its side; draw it upright")
        return height, width


class Failure(NamedTuple):
    """A detector's, on one image."""

    cause: str


# Takes an image's name, as the file has it, and one box; or None, to say that the file lists it.
Keep = Callable[[str, Marked | Failure | None], None]


class Summary(NamedTuple):
    """What a file may say only after its boxes."""

    least_confidence: float | None = None  # as it advises
    full_confidence: float = 1
    kinds: Mapping[str, str] | None = None  # by label, where those are a detector's categories


def spanned(left: float, top: float, width: float, height: float) -> Box:
    return checked(left, top, left + width, top + height)


def centred(x: float, y: float, width: float, height: float) -> Box:
    return spanned(x - width / 2, y - height / 2, width, height)


def checked(left: float, top: float, right: float, bottom: float) -> Box:
    if not (left <= right and top <= bottom and math.isfinite(left + top + right + bottom)):
        raise ValueError(
            f"left {left:g}, top {top:g}, right {right:g}, bottom {bottom:g} is no box"
        )
    return float(left), float(top), float(right), float(bottom)


def frame_of(width: object, height: object) -> Size | None:
    """Tools write 0, or nothing, for a size that they do not know."""
    try:
        sides = float(str(width)), float(str(height))
    except ValueError:
        return None
    return sides if all(1 < side < math.inf for side in sides) else None
