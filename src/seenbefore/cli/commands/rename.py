"""The `rename` command."""

from typing import Annotated

from typer import Argument

from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import GalleryPath


def rename(
    gallery: GalleryPath,
    old: Annotated[str, Argument(help="The class's name now.")],
    new: Annotated[str, Argument(help="Its new name.")],
) -> None:
    """Give a class a new name; this confirms a provisional class."""
    with watched(gallery) as opened:
        opened.rename(old, new)
    say(f"Renamed {old!r} to {new!r}.")
