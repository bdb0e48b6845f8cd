"""Commands that fill a gallery and show it."""

import json
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.commands import serving
from seenbefore.cli.commands.shared import (
    BoxesFile,
    Device,
    Encoder,
    GalleryPath,
    InfoFormat,
    at_most_one,
)
from seenbefore.cli.console import printable, say, watched
from seenbefore.extras import require


def demo(
    keep: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep the images and the gallery in a new folder."),
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Then open the review page on it.")] = False,
    port: serving.Port = serving.PORT,
) -> None:
    """See it work on drawn licence plates; needs no files."""
    from tempfile import TemporaryDirectory

    from seenbefore.cli.demo import fill_inbox, run
    from seenbefore.files import make_new_folder

    if serve:
        require("serve")
    if keep:
        make_new_folder(keep)
    with nullcontext(keep) if keep else TemporaryDirectory() as folder:
        gallery = run(Path(folder))
        if serve:
            fill_inbox(gallery)
            serving.serve(gallery, port=port)


def add(
    gallery: GalleryPath,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH", help="A folder with a subfolder for each class, or images."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="NAME", help="The class of all these images.")
    ] = None,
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
    encoder: Encoder = None,
    boxes: BoxesFile = None,
    device: Device = "auto",
) -> None:
    """Add examples; makes the gallery if it is missing.

    With no PATH, it only sets groups: --label NAME --group NAME, or --groups FILE.
    """
    from seenbefore.cli import summaries

    at_most_one(label=label, unknown=unknown)
    at_most_one(group=group, unknown=unknown)
    if not (paths or groups or (label and group is not None)):
        raise typer.BadParameter("name the gallery, then the folder or images to add")
    with watched(gallery) as opened:
        report = opened.add(
            paths or (),
            label,
            group=group,
            groups=groups,
            unknown=unknown,
            encoder=encoder,
            boxes=boxes,
        )
    say(*summaries.addition(report, opened.info()))
    raise typer.Exit(1 if report.failed else 0)


def info(
    gallery: GalleryPath,
    format: Annotated[InfoFormat, Option(help="How to print it.")] = InfoFormat.table,
    examples: Annotated[bool, Option("--examples", help="List each example with its id.")] = False,
) -> None:
    """Show the classes, what tuning chose and the error rates to expect."""
    from seenbefore import Gallery
    from seenbefore.cli import summaries

    opened = Gallery(gallery)
    held, listed = opened.info(), opened.examples() if examples else []
    if format == InfoFormat.json:
        more = {"examples": [asdict(each) for each in listed]} if examples else {}
        print(json.dumps(asdict(held) | more, indent=2))
    else:
        lines = [f"{e.id:7}  {e.full_name}{'' if e.label else '  (no class)'}" for e in listed]
        print(*map(printable, lines if examples else summaries.overview(held)), sep="\n")
