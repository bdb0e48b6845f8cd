"""The `merge` command."""

from typing import Annotated

from typer import Argument, Option

from seenbefore.cli import summaries
from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import GalleryPath


def merge(
    gallery: GalleryPath,
    labels: Annotated[list[str], Argument(metavar="CLASS", help="The classes to join.")],
    into: Annotated[str, Option(metavar="NAME", help="One of them, another class or a new name.")],
) -> None:
    """Join classes into one, which is then recognised in each of its looks."""
    with watched(gallery) as opened:
        opened.merge(labels, into)
    say(f"Merged into {into!r}. The gallery has {summaries.size(opened.info())}.")
