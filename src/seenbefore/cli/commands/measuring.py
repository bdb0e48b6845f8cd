"""Commands that measure a gallery and tune it."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.commands.shared import (
    Device,
    Encoder,
    GalleryPath,
    InfoFormat,
    Rejection,
    at_most_one,
    fraction,
)
from seenbefore.cli.console import printable, say, watched


def evaluate(
    gallery: GalleryPath,
    test_folder: Annotated[
        Path | None,
        Argument(help="A subfolder for each class; those that the gallery lacks count as unknown."),
    ] = None,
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
    device: Device = "auto",
) -> None:
    """Measure how good the gallery is and where it fails.

    With no TEST_FOLDER it cross-validates the examples.
    """
    from seenbefore.cli.figures import evaluation_lines
    from seenbefore.extras import require
    from seenbefore.files import check_output

    if report:
        require("report")
        check_output(report, ".html")
    if json_file:
        check_output(json_file, ".json")
    with watched(gallery) as opened:
        evaluation = opened.evaluate(test_folder, compare=compare or ())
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


def tune(
    gallery: GalleryPath,
    keep_known: Annotated[
        float | None,
        Option(metavar="RATE", callback=fraction, help="Accept this share of known images."),
    ] = None,
    reject_unknown: Annotated[
        float | None,
        Option(
            metavar="RATE",
            callback=fraction,
            help="Reject this share of images like those given to add --unknown.",
        ),
    ] = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Go back to weighing both errors alike.")
    ] = False,
    scorer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="auto, kernel, prototype, cosine, gaussian-spherical, gaussian-diagonal, "
            "gaussian-full, knn-cosine, knn-euclidean, knn-manhattan or meta.",
        ),
    ] = None,
    reject_by: Annotated[
        Rejection | None, Option(help="What the threshold looks at. [default: distance]")
    ] = None,
    neighbours: Annotated[
        int | None, Option(min=1, metavar="K", help="For a knn scorer. [default: 3]")
    ] = None,
    fast: Annotated[
        bool, Option("--fast", help="Give up at most 2 points of OSCR, as measured, for speed.")
    ] = False,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Choose views and scorer anew, or state a goal for the threshold.

    A goal or a scorer on its own keeps the views. Both hold as classes come and go.
    """
    from seenbefore.cli import summaries

    at_most_one(keep_known=keep_known, reject_unknown=reject_unknown, balanced=balanced)
    with watched(gallery) as opened:
        before = opened.info()
        held = opened.tune(
            keep_known=keep_known,
            reject_unknown=reject_unknown,
            balanced=balanced,
            scorer=scorer,
            reject_by=reject_by and reject_by.value,
            neighbours=neighbours,
            fast=fast,
            encoder=encoder,
        )
    say(*summaries.tuning(before, held))
