"""The words that options take. It loads nothing, so that `--help` is quick."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from PIL.Image import Image

AUTOMATIC = "auto"
DEVICES = (AUTOMATIC, "cpu", "cuda")
FRAME_RATE = 2.0  # frames of a clip that are looked at, each second

# Left, top, right and bottom, in pixels or fractions; then, if wanted, a label or a confidence.
BoxRows = Iterable[Iterable[Any]]


class SceneOptions(TypedDict, total=False):
    """Where the subjects in whole scenes are. Give one of the first three."""

    find: bool  # with the finder that the gallery has learnt
    # A file of boxes; or the boxes of each image, in order or by its path.
    boxes: str | PathLike[str] | Mapping[Any, BoxRows] | Iterable[BoxRows] | None
    detector: "str | PathLike[str] | Callable[[Image], BoxRows] | None"  # a YOLO export in ONNX
    min_confidence: float | None
