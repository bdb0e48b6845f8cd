"""The `discover` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli import summaries
from seenbefore.cli.console import printable, say, watched
from seenbefore.cli.shared import (
    BoxesFile,
    Cache,
    DetectorFile,
    Device,
    Find,
    GalleryPath,
    MinConfidence,
    RowFormat,
    Threads,
    scene_options,
)
from seenbefore.errors import SeenBeforeError
from seenbefore.files import check_new_folder, check_picture
from seenbefore.results import EDGES, LikelyName
from seenbefore.tables import write_rows
from seenbefore.wording import box_text

LISTED_MEMBERS = 5


def discover(
    gallery: GalleryPath,
    paths: Annotated[list[str], Argument(metavar="PATH", help="Images, or folders of them.")],
    format: Annotated[
        RowFormat, Option(help="A table of proposals, or a row for each image.")
    ] = RowFormat.table,
    names: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Names to choose from: a .txt with one in each line, or a CSV."
        ),
    ] = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw a contact sheet of the proposals.")
    ] = None,
    into: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Copy each proposal to a subfolder of a new folder."),
    ] = None,
    grow: Annotated[
        bool, Option("--grow", help="Add the sure proposals as provisional classes.")
    ] = False,
    find: Find = False,
    boxes: BoxesFile = None,
    detector: DetectorFile = None,
    min_confidence: MinConfidence = None,
    cache: Cache = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Propose new classes in a pile of known and new images.

    If GALLERY is missing or empty, it groups the whole pile.
    """
    scenes = scene_options(find, boxes, detector, min_confidence)
    if sheet:
        check_picture(sheet)
    if into:
        check_new_folder(into)
    with watched(gallery) as opened:
        found = opened.discover(paths, names=names, grow=grow, cache=cache, **scenes)
    if not found.rows:
        raise SeenBeforeError(
            f"found no images in {', '.join(paths)}. {' '.join(found.notes)}".strip()
        )
    if format == RowFormat.jsonl:
        print(*map(json.dumps, found.to_dicts()), sep="\n")
    elif format == RowFormat.csv:
        columns = [*found.COLUMNS, *EDGES * bool(scenes), *LikelyName._fields * bool(names)]
        write_rows(sys.stdout, [columns, *(list(map(r.get, columns)) for r in found.records())])
    else:
        for proposal in found.proposals:
            more = ["..."] * (len(proposal.paths) > LISTED_MEMBERS)
            rows = (found.rows[place] for place in proposal.members[:LISTED_MEMBERS])
            members = (
                f"    {name}" for name in [*(f"{r.path}{box_text(r.box)}" for r in rows), *more]
            )
            print(*map(printable, [str(proposal), *members]), sep="\n")
        say(*(f"{row.path}{box_text(row.box)}: {row.error}" for row in found.rows if row.error))
    say(*found.notes, *summaries.discovery(found, grow))
    if sheet:
        found.contact_sheet().save(sheet)
        say(f"Wrote {sheet}.")
    if into:
        found.write_folders(into)
        say(f"Wrote {into}. Rename the subfolders that you want, delete the others, and add it.")
    raise typer.Exit(1 if any(row.error for row in found.rows) else 0)
