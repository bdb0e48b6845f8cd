"""The `explain` command."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.console import printable, say, watched
from seenbefore.cli.shared import (
    BoxesFile,
    DetectorFile,
    Device,
    Find,
    GalleryPath,
    MinConfidence,
    Threads,
    at_most_one,
    scene_options,
)
from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.files import check_picture, identity, real_path
from seenbefore.names import as_text, safe_file_name
from seenbefore.wording import count

if TYPE_CHECKING:
    from seenbefore.gallery import Gallery, Item


class Method(StrEnum):
    occlusion = "occlusion"
    saliency = "saliency"
    grad_cam = "grad-cam"


@dataclass(frozen=True)
class _Pictures:
    """Those that this command draws, which may lie among its input."""

    folder: Path

    def wrote(self, file: Path, depth: int) -> bool:
        drawn = re.search(r"\.(explained(\.\d+)?|average|visualised)\.png$", file.name)
        return bool(drawn) and identity(file.parent) == identity(self.folder)


def explain(
    gallery: GalleryPath,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.png|FOLDER", help="A folder takes several.")
    ],
    paths: Annotated[
        list[str] | None, Argument(metavar="IMAGE", help="Images, or folders of them.")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="CLASS", help="Show why the image is not of this class.")
    ] = None,
    method: Annotated[
        Method, Option(help="saliency and grad-cam need the extra 'train'.")
    ] = Method.occlusion,
    average: Annotated[
        str | None,
        Option(metavar="CLASS", help="One map for the class, over the images or its examples."),
    ] = None,
    visualise: Annotated[
        str | None, Option(metavar="CLASS", help="Optimise an image toward the class's centre.")
    ] = None,
    channel: Annotated[
        int | None, Option(min=0, metavar="N", help="Optimise an image toward this channel.")
    ] = None,
    find: Find = False,
    boxes: BoxesFile = None,
    detector: DetectorFile = None,
    min_confidence: MinConfidence = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Draw where in an image the answer came from."""
    scenes = scene_options(find, boxes, detector, min_confidence)
    at_most_one(against=against, average=average, visualise=visualise, channel=channel is not None)
    optimised = visualise is not None or channel is not None
    if scenes and not paths:
        raise typer.BadParameter(
            "boxes, given or found, are for images of your own; name those too"
        )
    if bool(paths) == optimised and not average:
        raise typer.BadParameter(
            "name the gallery, then images, --average, --visualise or --channel"
        )
    into_folder = output.is_dir() or not output.suffix
    if not into_folder and output.suffix.lower() != ".png":
        raise typer.BadParameter(f"pictures are written as PNG; name a .png file, not {output}")
    with watched(gallery) as opened:
        queries = list(stream := opened.queries(paths or [], [_Pictures(output)], **scenes))
    say(*stream.notes)
    if paths and not queries:
        raise SeenBeforeError(f"found no {'boxes' if scenes else 'images'} in {', '.join(paths)}")
    if real_path(output) in (real_path(Path(query.place)) for query in queries):
        raise SeenBeforeError(f"{output} is an image to explain; name another file to write")
    if len(queries) > 1 and not (into_folder or average):
        raise typer.BadParameter(f"{len(queries)} pictures need a folder to write to, not {output}")
    with watched(gallery) as opened:
        if not (average or optimised):
            raise typer.Exit(_each(opened, queries, output, into_folder, against, method))
        name = safe_file_name(average or visualise or f"channel-{channel}")
        target = (
            output / f"{name}.{'average' if average else 'visualised'}.png"
            if into_folder
            else output
        )
        check_picture(target)
        if not average:
            opened.visualise(visualise, channel=channel).save(target)
            return say(f"Wrote {target}.")
        found = opened.explain_class(average, queries or None, method=method)
    found.save(target)
    say(
        *(cause for _, cause in found.failed),
        f"Wrote {target}, from {count(found.images, 'image')}.",
    )
    raise typer.Exit(1 if found.failed else 0)


def _each(
    gallery: "Gallery",
    queries: list["Item"],
    output: Path,
    into_folder: bool,
    against: str | None,
    method: str,
) -> int:
    """Returns the exit status. Names end in `.explained.png`, so that none replaces an image."""

    status, uses = 0, Counter[str]()
    for query in queries:
        stem = safe_file_name(as_text(Path(query.place).stem))
        uses[stem.casefold()] += 1
        repeat = f".{uses[stem.casefold()]}" * (uses[stem.casefold()] > 1)
        target = output / f"{stem}.explained{repeat}.png" if into_folder else output
        try:
            explanation = gallery.explain(query, against=against, method=method)
        except ImageError as error:
            say(str(error))
            status = 1
        else:
            explanation.save(target)
            print(
                printable(f"{query}: {explanation.prediction}; see {target}"),
                flush=True,
            )
            say(*filter(None, [explanation.note]))
    return status
