"""Commands that find new classes, and faults in the old ones."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.commands.shared import Cache, Device, GalleryPath, InfoFormat, RowFormat
from seenbefore.cli.console import printable, say, watched
from seenbefore.errors import SeenBeforeError
from seenbefore.files import check_new_folder
from seenbefore.tables import write_rows
from seenbefore.wording import count

LISTED_MEMBERS = 5


def discover(
    gallery: GalleryPath,
    paths: Annotated[list[str], Argument(metavar="PATH", help="Images, or folders of them.")],
    format: Annotated[
        RowFormat, Option(help="A table of proposals, or a row for each image.")
    ] = RowFormat.table,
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
    cache: Cache = False,
    device: Device = "auto",
) -> None:
    """Propose new classes in a pile of known and new images."""
    from seenbefore.cli import summaries
    from seenbefore.explain.results import check_picture

    if sheet:
        check_picture(sheet)
    if into:
        check_new_folder(into)
    with watched(gallery) as opened:
        found = opened.discover(paths, grow=grow, cache=cache)
    if not found.rows:
        raise SeenBeforeError(f"found no images in {', '.join(paths)}")
    by_number = {
        each.number: {"nearest": each.nearest, "group": each.group} for each in found.proposals
    }
    records = [
        {"path": row.path, "error": row.error}
        if row.error
        else {name: value for name, value in vars(row).items() if name != "error"}
        | by_number.get(row.cluster or 0, {"nearest": None, "group": None})
        for row in found.rows
    ]
    if format == RowFormat.jsonl:
        print(*map(json.dumps, records), sep="\n")
    elif format == RowFormat.csv:
        columns = ("path", "cluster", "rank", "label", "provisional", "nearest", "group", "error")
        write_rows(sys.stdout, [columns, *([*map(record.get, columns)] for record in records)])
    else:
        for proposal in found.proposals:
            more = ["..."] * (len(proposal.paths) > LISTED_MEMBERS)
            members = (f"    {path}" for path in [*proposal.paths[:LISTED_MEMBERS], *more])
            print(*map(printable, [str(proposal), *members]), sep="\n")
        say(*(f"{row.path}: {row.error}" for row in found.rows if row.error))
    say(*summaries.discovery(found, grow))
    if sheet:
        found.contact_sheet().save(sheet)
        say(f"Wrote {sheet}.")
    if into:
        found.write_folders(into)
        say(f"Wrote {into}. Rename the subfolders that you want, delete the others, and add it.")
    raise typer.Exit(1 if any(row.error for row in found.rows) else 0)


def audit(
    gallery: GalleryPath,
    format: Annotated[InfoFormat, Option(help="How to print it.")] = InfoFormat.table,
) -> None:
    """List examples and classes that look wrong, each with the command that mends it."""
    with watched(gallery) as opened:
        findings = opened.audit()
    if format == InfoFormat.json:
        print(json.dumps([asdict(each) | {"command": each.command} for each in findings], indent=2))
    else:
        for each in findings:
            print(printable(each.message), printable(f"    {each.command}"), sep="\n")
    say(
        f"{count(len(findings), 'finding')}; nothing was changed."
        if findings
        else "Nothing looks wrong."
    )
