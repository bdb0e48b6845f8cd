"""The `backup` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import GalleryPath


def backup(
    gallery: GalleryPath, destination: Annotated[Path, Argument(help="A new file.")]
) -> None:
    """Copy the gallery; safe while it is in use."""
    with watched(gallery) as opened:
        opened.backup(destination)
    say(f"Backed up to {destination}.")
