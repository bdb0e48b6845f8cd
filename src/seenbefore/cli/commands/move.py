"""The `move` command."""

from typing import Annotated

from typer import Argument, Option

from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import GalleryPath
from seenbefore.wording import count


def move(
    gallery: GalleryPath,
    examples: Annotated[list[str], Argument(metavar="ID|FILE", help="See info --examples.")],
    to: Annotated[str, Option(metavar="NAME", help="Another class, or a new one.")],
) -> None:
    """Put examples into another class, or split them off as a new one."""
    with watched(gallery) as opened:
        opened.move(examples, to)
    say(f"Moved {count(len(examples), 'example')} to {to!r}.")
