"""The `tune` command."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from seenbefore.cli import summaries
from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import (
    BoxesFile,
    Device,
    Encoder,
    GalleryPath,
    MinConfidence,
    RejectByChoice,
    Threads,
    at_most_one,
    box_file,
    fraction,
)


def tune(
    gallery: GalleryPath,
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,  # of --field
    field: Annotated[
        list[str] | None,
        Option(
            metavar="PATH...",
            help="Set the threshold from unlabelled images from the place of use.",
        ),
    ] = None,
    box_path: BoxesFile = None,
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
    """
    boxes = box_file(box_path, min_confidence)
    given = threshold is not None
    at_most_one(
        keep_known=keep_known, reject_unknown=reject_unknown, balanced=balanced, threshold=given
    )
    at_most_one(fast=fast, best=best)
    at_most_one(field=field, forget_field=forget_field)
    if not field and (stray := more or (boxes and [str(box_path)])):
        raise BadParameter(f"{stray[0]} needs --field; tune takes no other images")
    with watched(gallery) as opened:
        before = opened.info()
        held = opened.tune(
            keep_known=keep_known,
            reject_unknown=reject_unknown,
            balanced=balanced,
            threshold=threshold,
            field=[*field, *(more or [])] if field else None,
            boxes=boxes,
            forget_field=forget_field,
            any_orientation=any_orientation,
            scorer=scorer,
            reject_by=reject_by and reject_by.value,
            neighbours=neighbours,
            fast=fast,
            best=best,
            encoder=encoder,
        )
    say(*summaries.tuning(before, held))
