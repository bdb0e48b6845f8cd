"""The `info` command."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

from seenbefore.cli import summaries
from seenbefore.cli.console import printable
from seenbefore.cli.shared import (
    GalleryPath,
    InfoFormat,
)


def info(
    gallery: GalleryPath,
    format: Annotated[InfoFormat, Option(help="How to print it.")] = InfoFormat.table,
    examples: Annotated[bool, Option("--examples", help="List each example with its id.")] = False,
) -> None:
    """Show the classes, what tuning chose and the error rates to expect."""
    from seenbefore import Gallery

    opened = Gallery(gallery)
    held, listed = opened.info(), opened.examples() if examples else []
    if format == InfoFormat.json:
        more = {"examples": [asdict(each) for each in listed]} if examples else {}
        print(json.dumps(asdict(held) | more, indent=2))
    else:
        lines = [f"{e.id:7}  {e.full_name}{'' if e.label else '  (no class)'}" for e in listed]
        print(*map(printable, lines if examples else summaries.overview(held)), sep="\n")
