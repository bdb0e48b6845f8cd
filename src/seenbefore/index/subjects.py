"""From the options that say where subjects are, to what cuts them out of scenes."""

import os
from collections.abc import Callable, Collection

from seenbefore.detection.finder import Finder
from seenbefore.errors import SeenBeforeError
from seenbefore.files import user_path
from seenbefore.inputs.boxes import Boxes
from seenbefore.inputs.given_boxes import GivenBoxes, calling
from seenbefore.inputs.stream import Subjects
from seenbefore.options import SceneOptions


def subjects_of(
    options: SceneOptions, finder: Callable[[], Finder], classes: Collection[str] = ()
) -> Subjects | None:
    """A file's labels count if they differ, or are among the `classes`."""
    if strays := options.keys() - SceneOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(strays)!r}")
    boxes, detector = options.get("boxes"), options.get("detector")
    least = options.get("min_confidence")
    if least is not None and not 0 <= least <= 1:
        raise SeenBeforeError(f"a confidence is from 0 to 1, not {least}")
    if boxes is not None and (detector is not None or options.get("find")):
        raise SeenBeforeError("give boxes or have them found, not both")
    if not (detector is None or callable(detector) or isinstance(detector, str | os.PathLike)):
        raise TypeError(f"a detector is a path or a function, not {type(detector).__name__}")
    if isinstance(boxes, str | os.PathLike):
        return Boxes(boxes, least, classes) if boxes else None
    if callable(function := boxes if detector is None else detector):
        return calling(function, least)
    if boxes is not None:
        return GivenBoxes(boxes, least)
    if isinstance(detector, str | os.PathLike):
        from seenbefore.detection import yolo

        return yolo.detector(user_path(detector), least)
    if options.get("find"):
        return finder().detector(least)
    if least is not None:
        raise SeenBeforeError("min_confidence goes with find, boxes or a detector")
    return None
