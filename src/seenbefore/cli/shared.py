"""Options and checks that several commands have."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore import use_device, use_threads
from seenbefore.options import DEVICES, SceneOptions


class RowFormat(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


class AnswerFormat(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"
    coco = "coco"
    megadetector = "megadetector"


class InfoFormat(StrEnum):
    table = "table"
    json = "json"


class RejectByChoice(StrEnum):
    distance = "distance"
    confidence = "confidence"


def fraction(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter(f"give a fraction between 0 and 1, such as 0.95, not {value:g}")
    return value


def at_most_one(**given: object) -> None:
    names = [f"--{name.replace('_', '-')}" for name, value in given.items() if value]
    if len(names) > 1:
        raise typer.BadParameter(f"{' and '.join(names)} cannot be used together")


def scene_options(
    find: bool, boxes: Path | None, detector: Path | None, min_confidence: float | None
) -> SceneOptions:
    """Empty if each image is taken whole."""
    at_most_one(boxes=boxes, find=find and not detector, detector=detector)
    if find or boxes or detector:
        return SceneOptions(
            find=find, boxes=boxes, detector=detector, min_confidence=min_confidence
        )
    if min_confidence is not None:
        raise typer.BadParameter("--min-confidence goes with --boxes, --find or --detector")
    return {}


def _device(context: typer.Context, name: str) -> str:
    if name not in DEVICES:
        raise typer.BadParameter(f"use {', '.join(DEVICES)}, not {name!r}")
    if not context.params.get("ray"):  # then it is the workers' device
        use_device(name)
    return name


def _threads(count: int | None) -> int | None:
    use_threads(count)
    return count


Device = Annotated[str, Option(metavar="NAME", callback=_device, help=f"{', '.join(DEVICES)}.")]
Threads = Annotated[
    int | None,
    Option(metavar="N", min=1, callback=_threads, help="Keep at most N cores busy."),
]
BoxesFile = Annotated[
    Path | None,
    Option(
        "--boxes",
        metavar="FILE",
        help="Take each box as an image: CSV, COCO, MegaDetector, or a YOLO or VOC folder.",
    ),
]
Find = Annotated[
    bool, Option("--find", help="Find the subjects in whole scenes, as the gallery has learnt to.")
]
DetectorFile = Annotated[
    Path | None,
    Option("--detector", metavar="FILE.onnx", help="Find them with a YOLO-type detector."),
]
MinConfidence = Annotated[
    float | None,
    Option(metavar="C", help="Leave out less sure boxes.  [default: 0.2, or 0.45 with --find]"),
]
LabelsFile = Annotated[
    Path | None,
    Option("--labels", metavar="TABLE", help="A CSV of file and label, in place of class folders."),
]
Level = Annotated[
    int | None,
    Option(metavar="N", min=1, help="The level of subfolders that are the classes; 1 is the top."),
]
Cache = Annotated[bool, Option("--cache", help="Keep the files' embeddings for the next run.")]
GalleryPath = Annotated[Path, Argument(metavar="GALLERY", help="The gallery file.")]
Encoder = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="auto, a built-in encoder, a hub model or an ONNX file.",
    ),
]
