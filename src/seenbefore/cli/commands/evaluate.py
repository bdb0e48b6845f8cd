"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.console import printable, say, watched
from seenbefore.cli.shared import (
    BoxesFile,
    DetectorFile,
    Device,
    Find,
    GalleryPath,
    InfoFormat,
    LabelsFile,
    Level,
    MinConfidence,
    Threads,
    scene_options,
)
from seenbefore.extras import require
from seenbefore.files import check_output


def evaluate(
    gallery: GalleryPath,
    test_folder: Annotated[
        Path | None,
        Argument(help="A subfolder for each class; those that the gallery lacks count as unknown."),
    ] = None,
    labels: LabelsFile = None,
    level: Level = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a report that opens offline.")
    ] = None,
    json_file: Annotated[
        Path | None, Option("--json", metavar="FILE.json", help="Write every figure as JSON.")
    ] = None,
    format: Annotated[InfoFormat, Option(help="How to print it.")] = InfoFormat.table,
    compare: Annotated[
        list[str] | None,
        Option(
            metavar="SCORER|GALLERY",
            help="Set a scorer (cosine, cosine:confidence, or scorers for all) or another gallery "
            "beside it. May be repeated.",
        ),
    ] = None,
    find: Find = False,
    boxes: BoxesFile = None,
    detector: DetectorFile = None,
    min_confidence: MinConfidence = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Measure how good the gallery is and where it fails.

    With no TEST_FOLDER it cross-validates the examples.
    """
    scenes = scene_options(find, boxes, detector, min_confidence)
    from seenbefore.cli.figures import evaluation_lines

    if report:
        require("report")
        check_output(report, ".html")
    if json_file:
        check_output(json_file, ".json")
    with watched(gallery) as opened:
        evaluation = opened.evaluate(
            test_folder, labels=labels, level=level, compare=compare or (), **scenes
        )
    say(*(f"{image}: left out; it repeats {twin}" for image, twin in evaluation.duplicates.items()))
    say(*(f"{image}: {cause}" for image, cause in evaluation.failed.items()))
    if format == InfoFormat.json:
        print(evaluation.to_json())
    else:
        print(*map(printable, evaluation_lines(evaluation)), sep="\n")
    for path, write in ((json_file, evaluation.write_json), (report, evaluation.write_report)):
        if path:
            write(path)
            say(f"Wrote {path}.")
    raise typer.Exit(1 if evaluation.failed or (test_folder and not evaluation.rejection) else 0)
