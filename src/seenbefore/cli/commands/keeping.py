"""Commands that edit and copy a gallery."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.commands.shared import GalleryPath, at_most_one
from seenbefore.cli.console import printable, say, watched
from seenbefore.errors import SeenBeforeError
from seenbefore.wording import count


def remove(
    gallery: GalleryPath,
    label: Annotated[str | None, Option(metavar="NAME", help="The class to remove.")] = None,
    example: Annotated[
        str | None, Option(metavar="ID|FILE", help="Only this example; see info --examples.")
    ] = None,
    unknown: Annotated[bool, Option("--unknown", help="The images of no class.")] = False,
    provisional: Annotated[bool, Option("--provisional", help="Every provisional class.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    state: Annotated[
        Path | None, Option(metavar="FOLDER", help="As given to serve: the inbox is there.")
    ] = None,
) -> None:
    """Erase a class or one example for good."""
    from seenbefore import Gallery
    from seenbefore.cli import summaries

    at_most_one(label=label, unknown=unknown, provisional=provisional)
    if label is None and example is None and not unknown and not provisional:
        raise typer.BadParameter(
            "say what to remove: --label, --example, --unknown or --provisional"
        )
    doomed = Gallery(gallery).examples(
        label, example=example, unknown=unknown, provisional=provisional
    )
    if example is not None:
        what = f"example {doomed[0].id} ({doomed[0].full_name})"
    elif label is not None:
        what = f"the class {doomed[0].label!r} and its {count(len(doomed), 'example')}"
    elif provisional:
        what = count(len({each.label for each in doomed}), "provisional class")
    else:
        what = f"{count(len(doomed), 'image')} of no class"
    if not yes:
        print(printable(f"Erase {what}? This cannot be undone. [y/N] "), end="", file=sys.stderr)
        sys.stderr.flush()
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise SeenBeforeError("nothing was removed; answer y, or pass --yes")
    with watched(gallery, state) as opened:
        opened.remove(
            label, example=example, unknown=unknown, provisional=provisional, confirmed=doomed
        )
    held = opened.info()
    say(f"Removed {what}. The gallery has {summaries.size(held)}.", *held.advice)


def rename(
    gallery: GalleryPath,
    old: Annotated[str, Argument(help="The class's name now.")],
    new: Annotated[str, Argument(help="Its new name.")],
) -> None:
    """Give a class a new name; this confirms a provisional class."""
    with watched(gallery) as opened:
        opened.rename(old, new)
    say(f"Renamed {old!r} to {new!r}.")


def merge(
    gallery: GalleryPath,
    labels: Annotated[list[str], Argument(metavar="CLASS", help="The classes to join.")],
    into: Annotated[str, Option(metavar="NAME", help="One of them, another class or a new name.")],
) -> None:
    """Join classes into one, which is then recognised in each of its looks."""
    from seenbefore.cli import summaries

    with watched(gallery) as opened:
        opened.merge(labels, into)
    say(f"Merged into {into!r}. The gallery has {summaries.size(opened.info())}.")


def move(
    gallery: GalleryPath,
    examples: Annotated[list[str], Argument(metavar="ID|FILE", help="See info --examples.")],
    to: Annotated[str, Option(metavar="NAME", help="Another class, or a new one.")],
) -> None:
    """Put examples into another class, or split them off as a new one."""
    with watched(gallery) as opened:
        opened.move(examples, to)
    say(f"Moved {count(len(examples), 'example')} to {to!r}.")


def undo(gallery: GalleryPath) -> None:
    """Take back the last add, growth, rename, merge or move."""
    with watched(gallery) as opened:
        undone = opened.undo()
    say(f"Took back: {undone}.")


def backup(
    gallery: GalleryPath, destination: Annotated[Path, Argument(help="A new file.")]
) -> None:
    """Copy the gallery; safe while it is in use."""
    with watched(gallery) as opened:
        opened.backup(destination)
    say(f"Backed up to {destination}.")


def export(gallery: GalleryPath, folder: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Write the examples' reduced copies to a folder for each class."""
    with watched(gallery) as opened:
        written = opened.export(folder)
    say(f"Wrote {count(written, 'image')} to {folder}.")
    if opened.info().strangers:
        say("Those of no class are in its subfolder .unknown, which add --unknown takes.")
