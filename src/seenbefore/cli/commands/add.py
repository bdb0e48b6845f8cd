"""The `add` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli import summaries
from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import (
    BoxesFile,
    DetectorFile,
    Device,
    Encoder,
    Find,
    GalleryPath,
    LabelsFile,
    Level,
    MinConfidence,
    Threads,
    at_most_one,
    scene_options,
)


def add(
    gallery: GalleryPath,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH", help="A folder with a subfolder for each class, or images."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="NAME", help="The class of all these images.")
    ] = None,
    labels: LabelsFile = None,
    level: Level = None,
    group: Annotated[
        str | None, Option(metavar="NAME", help="Their classes' group; '' for none.")
    ] = None,
    groups: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV of class and group. [default: the folder's groups.csv]"),
    ] = None,
    unknown: Annotated[
        bool, Option("--unknown", help="These belong to no class; they sharpen the threshold.")
    ] = False,
    describe: Annotated[
        str | None,
        Option(metavar="TEXT", help="What the class, or an --unknown, looks like; needs no image."),
    ] = None,
    descriptions: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV of class and, if wanted, description.")
    ] = None,
    encoder: Encoder = None,
    find: Find = False,
    boxes: BoxesFile = None,
    detector: DetectorFile = None,
    min_confidence: MinConfidence = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Add examples; makes the gallery if it is missing.

    With no PATH, it takes only words: --label NAME with --describe TEXT or --group NAME, or a
    table of --descriptions or --groups.
    """
    scenes = scene_options(find, boxes, detector, min_confidence)
    at_most_one(label=label, labels=labels, level=level, unknown=unknown)
    at_most_one(group=group, unknown=unknown)
    if describe is None and not (paths or groups or descriptions or (label and group is not None)):
        raise typer.BadParameter("name the gallery, then the folder or images to add")
    with watched(gallery) as opened:
        report = opened.add(
            paths or (),
            label,
            labels=labels,
            level=level,
            group=group,
            groups=groups,
            unknown=unknown,
            encoder=encoder,
            describe=describe,
            descriptions=descriptions,
            **scenes,
        )
    say(*summaries.addition(report, opened.info()))
    raise typer.Exit(1 if report.failed else 0)
