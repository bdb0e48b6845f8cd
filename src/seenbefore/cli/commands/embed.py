"""The `embed` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.console import say, watched
from seenbefore.cli.shared import (
    BoxesFile,
    Cache,
    DetectorFile,
    Device,
    Find,
    GalleryPath,
    MinConfidence,
    Threads,
    scene_options,
)
from seenbefore.errors import SeenBeforeError
from seenbefore.files import check_output
from seenbefore.wording import count


def embed(
    gallery: GalleryPath,
    paths: Annotated[list[str], Argument(metavar="PATH", help="Images, or folders of them.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.npz", help="For `paths` and `vectors`.")
    ],
    find: Find = False,
    boxes: BoxesFile = None,
    detector: DetectorFile = None,
    min_confidence: MinConfidence = None,
    cache: Cache = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Write the vectors that the gallery compares, for use in other tools."""
    scenes = scene_options(find, boxes, detector, min_confidence)
    check_output(output, ".npz")
    with watched(gallery) as opened:
        found = opened.embed(paths, cache=cache, **scenes)
    say(*(f"{image}: {cause}" for image, cause in found.failed), *found.notes)
    if not found:
        raise SeenBeforeError(f"found no image to embed in {', '.join(paths)}")
    found.save(output)
    say(f"Wrote {count(len(found), 'vector')} of {found.vectors.shape[1]:,} numbers to {output}.")
    raise typer.Exit(1 if found.failed else 0)
