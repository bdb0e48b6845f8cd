"""The `tune` command."""

from typing import Annotated

from typer import Option

from seenbefore.cli import summaries
from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import (
    Device,
    Encoder,
    GalleryPath,
    RejectByChoice,
    at_most_one,
    fraction,
)


def tune(
    gallery: GalleryPath,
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
        bool, Option("--fast", help="Give up at most 2 points of OSCR, as measured, for speed.")
    ] = False,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Choose views and scorer anew, or state a goal for the threshold.

    A goal or a scorer on its own keeps the views. Both hold as classes come and go.
    """
    at_most_one(keep_known=keep_known, reject_unknown=reject_unknown, balanced=balanced)
    with watched(gallery) as opened:
        before = opened.info()
        held = opened.tune(
            keep_known=keep_known,
            reject_unknown=reject_unknown,
            balanced=balanced,
            scorer=scorer,
            reject_by=reject_by and reject_by.value,
            neighbours=neighbours,
            fast=fast,
            encoder=encoder,
        )
    say(*summaries.tuning(before, held))
