"""The `tune` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from seenbefore.cli import summaries
from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import (
    BoxesFile,
    DetectorFile,
    Device,
    Encoder,
    Find,
    GalleryPath,
    MinConfidence,
    RejectByChoice,
    Threads,
    at_most_one,
    fraction,
    scene_options,
)


def tune(
    gallery: GalleryPath,
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,  # images
    field: Annotated[
        list[str] | None,
        Option(
            metavar="PATH...",
            help="Set the threshold from unlabelled images from the place of use.",
        ),
    ] = None,
    finder: Annotated[
        Path | None,
        Option(metavar="BOXES", help="Learn where subjects are from these; labels are ignored."),
    ] = None,
    find: Find = False,
    boxes: BoxesFile = None,
    detector: DetectorFile = None,
    min_confidence: MinConfidence = None,
    forget_field: Annotated[
        bool, Option("--forget-field", help="Go back to what the examples alone say.")
    ] = False,
    keep_known: Annotated[
        float | None,
        Option(metavar="RATE", callback=fraction, help="Accept this share of known images."),
    ] = None,
    reject_unknown: Annotated[
        float | None,
        Option(
            metavar="RATE",
            callback=fraction,
            help="Reject this share of images like those given to add --unknown.",
        ),
    ] = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Go back to weighing both errors alike.")
    ] = False,
    threshold: Annotated[
        float | None, Option(metavar="SCORE", help="Use this threshold, which you have measured.")
    ] = None,
    scorer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="auto, or a scorer such as kernel, prototype or cosine.",
        ),
    ] = None,
    reject_by: Annotated[
        RejectByChoice | None, Option(help="What the threshold looks at. [default: distance]")
    ] = None,
    neighbours: Annotated[
        int | None, Option(min=1, metavar="K", help="For a knn scorer. [default: 3]")
    ] = None,
    fast: Annotated[
        bool,
        Option("--fast", help="For speed: small encoders, less up to 2 points of OSCR."),
    ] = False,
    best: Annotated[
        bool, Option("--best", help="Go for the highest quality, whatever it costs.")
    ] = False,
    any_orientation: Annotated[
        bool | None,
        Option(
            "--any-orientation/--upright",
            help="Whether a turned image is of the same class. [default: upright]",
            show_default=False,
        ),
    ] = None,
    encoder: Encoder = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Choose views and scorer anew, or state a goal for the threshold.

    A goal, a scorer or --field on its own keeps the views. All hold as classes come and go.
    --finder BOXES teaches it to --find subjects; name the scenes' folder too if they have moved.
    """
    given = threshold is not None
    at_most_one(
        keep_known=keep_known, reject_unknown=reject_unknown, balanced=balanced, threshold=given
    )
    at_most_one(fast=fast, best=best)
    at_most_one(field=field, forget_field=forget_field)
    if finder:
        goal = keep_known or reject_unknown or balanced or given
        others = field or forget_field or scorer or reject_by or neighbours or fast or best
        if goal or others or encoder or any_orientation is not None or find or boxes or detector:
            raise BadParameter("--finder goes alone; tune the rest in another command")
        return _teach(gallery, finder, more, min_confidence)
    scenes = scene_options(find, boxes, detector, min_confidence)
    if not field and (more or scenes):
        stray = more[0] if more else boxes or detector or "--find"
        raise BadParameter(f"{stray} needs --field; tune takes no other images")
    with watched(gallery) as opened:
        before = opened.info()
        held = opened.tune(
            keep_known=keep_known,
            reject_unknown=reject_unknown,
            balanced=balanced,
            threshold=threshold,
            field=[*field, *(more or [])] if field else None,
            forget_field=forget_field,
            any_orientation=any_orientation,
            scorer=scorer,
            reject_by=reject_by and reject_by.value,
            neighbours=neighbours,
            fast=fast,
            best=best,
            encoder=encoder,
            **scenes,
        )
    say(*summaries.tuning(before, held))


def _teach(gallery: Path, boxes: Path, scenes: list[str] | None, least: float | None) -> None:
    with watched(gallery) as opened:
        held = opened.tune(
            finder=scenes or boxes, boxes=boxes if scenes else None, min_confidence=least
        )
    say(*held.advice, summaries.finder(held))
