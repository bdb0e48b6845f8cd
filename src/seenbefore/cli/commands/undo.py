"""The `undo` command."""

from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import GalleryPath


def undo(gallery: GalleryPath) -> None:
    """Take back the last add, growth, rename, merge or move."""
    with watched(gallery) as opened:
        undone = opened.undo()
    say(f"Took back: {undone}.")
