"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import GalleryPath
from seenbefore.wording import count


def export(gallery: GalleryPath, folder: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Write the examples' reduced copies to a folder for each class."""
    with watched(gallery) as opened:
        written = opened.export(folder)
    say(f"Wrote {count(written, 'image')} to {folder}.")
    held = opened.info()
    if held.strangers or held.unknown_descriptions:
        say("Those of no class are in its subfolder .unknown, which add --unknown takes.")
    if held.descriptions or held.unknown_descriptions:
        say("Descriptions are in descriptions.csv, which add takes with --descriptions.")
