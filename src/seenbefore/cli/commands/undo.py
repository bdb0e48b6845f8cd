"""The `undo` command."""

from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import GalleryPath, InboxFolder


def undo(gallery: GalleryPath, state: InboxFolder = None) -> None:
    """Take back the last add, growth, rename, merge or move."""
    with watched(gallery, state) as opened:
        undone = opened.undo()
    say(f"Took back: {undone}.")
