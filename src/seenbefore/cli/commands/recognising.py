"""Commands that fill a gallery and ask it."""

import json
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.commands.shared import (
    Encoder,
    GalleryPath,
    InfoFormat,
    RowFormat,
    at_most_one,
)
from seenbefore.cli.console import printable, progress_bar, say, watched
from seenbefore.errors import SeenBeforeError
from seenbefore.progress import counted
from seenbefore.wording import count


def demo(
    keep: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep the images and the gallery in a new folder."),
    ] = None,
) -> None:
    """See it work on drawn licence plates; needs no files."""
    from tempfile import TemporaryDirectory

    from seenbefore.cli.demo import run
    from seenbefore.files import make_new_folder

    if keep:
        make_new_folder(keep)
    with nullcontext(keep) if keep else TemporaryDirectory() as folder:
        run(Path(folder))


def add(
    gallery: GalleryPath,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH...", help="A folder with a subfolder for each class, or images."),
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
            paths or (), label, group=group, groups=groups, unknown=unknown, encoder=encoder
        )
    say(*summaries.addition(report, opened.info()))
    raise typer.Exit(1 if report.failed else 0)


def classify(
    gallery: GalleryPath,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Images, or folders of them.")],
    format: Annotated[RowFormat, Option(help="How to print the answers.")] = RowFormat.table,
    top: Annotated[int, Option(min=1, metavar="N", help="Show the N best classes.")] = 1,
    sort_into: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy each image to a subfolder for its answer.")
    ] = None,
) -> None:
    """Name each image's class, or say that it is unknown."""
    from seenbefore import Gallery
    from seenbefore.cli import rows
    from seenbefore.images.find import Finder

    opened = Gallery(gallery)
    predictions = opened.classify(paths, top=top, sort_into=sort_into)
    if format == RowFormat.jsonl:
        emit = rows.json_lines()
    else:
        held = opened.info()
        top = min(top, len(held.classes))
        as_csv = format == RowFormat.csv
        emit = rows.csv_rows(top) if as_csv else rows.table(held, top)
    tally = Counter[str]()
    # Rows that may reach the screen, directly or through a pipe, would tear the bar.
    barred = sys.stderr.isatty() and sys.stdout.seekable() and not sys.stdout.isatty()
    with progress_bar(barred) as progress:
        total = sum(1 for _ in Finder().find(paths)) if barred else None
        for prediction in counted(predictions, progress, "Classifying", total):
            emit(prediction)
            tally[
                "unreadable" if prediction.error else "known" if prediction.label else "unknown"
            ] += 1
    passed_over = predictions.skipped
    skipped = f" Skipped {count(passed_over, 'file')} of other kinds." if passed_over else ""
    if not tally:
        raise SeenBeforeError(f"found no images in {', '.join(paths)}.{skipped}")
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in sorted(tally.items()))
    say(f"{count(tally.total(), 'image')}: {kinds}.{skipped}")
    raise typer.Exit(1 if tally["unreadable"] else 0)


def info(
    gallery: GalleryPath,
    format: Annotated[InfoFormat, Option(help="How to print it.")] = InfoFormat.table,
    examples: Annotated[bool, Option("--examples", help="List each example with its id.")] = False,
) -> None:
    """Show the classes, what tuning chose and the error rates to expect."""
    from seenbefore import Gallery
    from seenbefore.cli import summaries
    from seenbefore.gallery.selection import full_name

    opened = Gallery(gallery)
    held, listed = opened.info(), opened.examples() if examples else []
    if format == InfoFormat.json:
        more = {"examples": [asdict(each) for each in listed]} if examples else {}
        print(json.dumps(asdict(held) | more, indent=2))
    else:
        lines = [f"{e.id:7}  {full_name(e)}{'' if e.label else '  (no class)'}" for e in listed]
        print(*map(printable, lines if examples else summaries.overview(held)), sep="\n")
