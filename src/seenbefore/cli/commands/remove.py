"""The `remove` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from seenbefore.cli import summaries
from seenbefore.cli.console import printable, say, watched
from seenbefore.cli.shared import GalleryPath, at_most_one
from seenbefore.errors import SeenBeforeError
from seenbefore.names import clean
from seenbefore.wording import count


def remove(
    gallery: GalleryPath,
    label: Annotated[str | None, Option(metavar="NAME", help="The class to remove.")] = None,
    example: Annotated[
        str | None, Option(metavar="ID|FILE", help="Only this example; see info --examples.")
    ] = None,
    unknown: Annotated[bool, Option("--unknown", help="The images of no class.")] = False,
    provisional: Annotated[bool, Option("--provisional", help="Every provisional class.")] = False,
    description: Annotated[
        str | None, Option(metavar="TEXT", help="Only this description, as info shows it.")
    ] = None,
    finder: Annotated[
        bool, Option("--finder", help="The scenes that it learns to find subjects from.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    state: Annotated[
        Path | None, Option(metavar="FOLDER", help="As given to serve: the inbox is there.")
    ] = None,
) -> None:
    """Erase a class or one example for good."""
    from seenbefore import Gallery

    at_most_one(label=label, unknown=unknown, provisional=provisional, description=description)
    at_most_one(example=example, description=description, finder=finder)
    at_most_one(label=label, unknown=unknown, provisional=provisional, finder=finder)
    if label is None and example is None and not (unknown or provisional or description or finder):
        raise typer.BadParameter(
            "say what to remove: --label, --example, --unknown, --provisional, --description or "
            "--finder"
        )
    doomed = Gallery(gallery).examples(
        label, example=example, unknown=unknown, provisional=provisional
    )
    if description:
        what = f"the description {description!r}"
    elif finder:
        what = f"the finder and its {count(Gallery(gallery).scenes(), 'scene')}"
    elif example is not None:
        what = f"example {doomed[0].id} ({doomed[0].full_name})"
    elif label is not None:
        held = count(len(doomed), "example") if doomed else "description"
        what = f"the class {clean(label)!r} and its {held}"
    elif provisional:
        what = count(len({each.label for each in doomed}), "provisional class")
    else:
        what = f"{count(len(doomed), 'image')} of no class"
        if texts := Gallery(gallery).info().unknown_descriptions:
            what = what.replace(" of no", f" and {count(len(texts), 'description')} of no")
    scenes = Gallery(gallery).scenes() if doomed and not (finder or description) else 0
    if not yes:
        also = " Any scenes that it keeps of them go too." * bool(scenes)
        print(
            printable(f"Erase {what}?{also} This cannot be undone. [y/N] "), end="", file=sys.stderr
        )
        sys.stderr.flush()
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise SeenBeforeError("nothing was removed; answer y, or pass --yes")
    with watched(gallery, state) as opened:
        opened.remove(
            label,
            example=example,
            unknown=unknown,
            provisional=provisional,
            description=description,
            finder=finder,
            confirmed=doomed,
        )
    left = opened.info()
    if scenes > left.scenes:
        what += f", and {count(scenes - left.scenes, 'scene')} that the finder learnt from"
    say(f"Removed {what}. The gallery has {summaries.size(left)}.", *left.advice)
