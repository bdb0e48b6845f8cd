"""The `download` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import seenbefore
from seenbefore.cli.console import progress_bar, say
from seenbefore.wording import count


def download(
    gallery: Annotated[
        Path | None, Argument(metavar="[GALLERY]", help="Only what this gallery needs.")
    ] = None,
    into: Annotated[
        Path | None, Option(metavar="FOLDER", help="A folder to set SEENBEFORE_WEIGHTS to.")
    ] = None,
) -> None:
    """Fetch the encoders' weights, for use without a network."""
    with progress_bar(logged=True) as progress:
        files = seenbefore.download(gallery, into=into, progress=progress)
    say(*(f"{file.stat().st_size / 10**6:7,.0f} MB  {file}" for file in files))
    say(f"{count(len(files), 'file')} checked and ready.")
    if into:
        say("Where there is no network, set SEENBEFORE_WEIGHTS to a copy of that folder.")
