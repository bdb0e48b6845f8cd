"""The `classify` command."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.console import progress_bar, say
from seenbefore.cli.shared import (
    AnswerFormat,
    BoxesFile,
    Cache,
    Device,
    GalleryPath,
    MinConfidence,
    Threads,
    at_most_one,
    box_file,
)
from seenbefore.errors import SeenBeforeError
from seenbefore.extras import require
from seenbefore.files import BoxFile
from seenbefore.progress import counted, watched_by
from seenbefore.results import Prediction
from seenbefore.wording import count

FORMATS = {".csv": AnswerFormat.csv, ".jsonl": AnswerFormat.jsonl, ".ndjson": AnswerFormat.jsonl}
DOCUMENTS = (AnswerFormat.coco, AnswerFormat.megadetector)  # whole or not at all


def classify(
    gallery: GalleryPath,
    paths: Annotated[list[str], Argument(metavar="PATH", help="Images, or folders of them.")],
    format: Annotated[
        AnswerFormat | None, Option(help="[default: table, or by the output's suffix]")
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Show the N best classes.")] = 1,
    sort_into: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy each image to a subfolder for its answer.")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write there; if stopped, it can go on."),
    ] = None,
    box_path: BoxesFile = None,
    min_confidence: MinConfidence = None,
    cache: Cache = False,
    ray: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            is_eager=True,
            help="Run on this Ray cluster, or a 'local' one; needs --output.",
        ),
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Name each image's class, or say that it is unknown."""
    boxes = box_file(box_path, min_confidence)
    if ray:
        local = {"sort_into": sort_into, "boxes": boxes, "cache": cache, "threads": threads}
        for name, value in local.items():
            at_most_one(ray=ray, **{name: value})
        tally, remarks = _on_ray(gallery, paths, format, top, output, ray, device), ""
    elif address := next((path for path in (*paths, output or "") if "://" in path), None):
        raise typer.BadParameter(f"{address} is no file; an object store needs --ray")
    else:
        file = Path(output) if output else None
        tally, remarks = _here(gallery, paths, format, top, sort_into, file, boxes, cache)
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in sorted(tally.items()))
    if tally:
        say(f"{count(tally.total(), 'box' if boxes else 'image')}: {kinds}.{remarks}")
    elif remarks:
        say(remarks.strip())
    raise typer.Exit(1 if tally["unreadable"] else 0)


def _here(
    gallery: Path,
    paths: list[str],
    format: AnswerFormat | None,
    top: int,
    sort_into: Path | None,
    output: Path | None,
    boxes: BoxFile | None,
    cache: bool,
) -> tuple[Counter[str], str]:
    from seenbefore import Gallery
    from seenbefore.cli import rows
    from seenbefore.cli.resuming import ResumableOutput
    from seenbefore.drift import DriftWatch

    opened, format, tally = Gallery(gallery), format or _format_of(output), Counter[str]()
    document = format in DOCUMENTS
    if document and not output:
        raise typer.BadParameter(f"--format {format} needs an --output file")
    ask = partial(opened.classify, paths, top=top, sort_into=sort_into, lazy=True)
    with progress_bar() as loading, watched_by(loading):  # weights may have to be downloaded
        predictions = ask(boxes=boxes, cache=cache)
    watch = DriftWatch()
    with ExitStack() as held:
        options = f"{format} {top} {sort_into} {rows.LAST_COLUMNS}"
        answers: Iterator[Prediction] = predictions
        resumable = None
        if output and document:
            answers = held.enter_context(closing(predictions.saving(output, format)))
        elif output:
            resumable = held.enter_context(ResumableOutput.at(output, opened.state(), options))
        done = resumable.rows if resumable else 0
        if resumable and done:
            resumable.pass_done(predictions.queries)
            say(f"Going on after {count(done, 'row')}.")
        # Rows that may reach the screen, directly or through a pipe, would tear the bar.
        barred = sys.stderr.isatty() and bool(
            output or (sys.stdout.seekable() and not sys.stdout.isatty())
        )
        total = sum(1 for _ in ask().queries) - done if barred and not boxes else None
        if resumable:
            held.enter_context(resumable.as_stdout())
        progress = held.enter_context(progress_bar(barred))
        emit = rows.printer(format, opened.info, top, bool(boxes), header=not done)
        for prediction in counted(answers, progress, "Classifying", total):
            emit(prediction)
            tally[prediction.kind] += 1
            watch.note(prediction)
            if resumable:
                resumable.wrote(prediction)
        if resumable:
            resumable.kept_if_empty = bool(predictions.boxless)
    remarks = "".join(
        sentence.format(count(number, noun))
        for number, noun, sentence in (
            (predictions.skipped, "file", " Skipped {} of other kinds."),
            (predictions.sorted_before, "image", " Skipped {} in the answers' folders."),
            (predictions.boxless, "image", " {} had no box."),
            (predictions.unlisted, "image", " The file of boxes does not list {} of those."),
            (predictions.unmatched, "other image", " There are boxes for {}, not found here."),
        )
        if number
    )
    if not (tally or done or predictions.boxless):
        if output and document:
            output.unlink()
        raise SeenBeforeError(f"found no images in {', '.join(paths)}.{remarks}")
    if resumable:
        remarks += f" Wrote {output}, of {count(resumable.rows, 'row')}."
    remarks += f" Wrote {output}." * document
    if warning := watch.warning(opened.info, shlex.quote(str(gallery))):
        say(warning)
    return tally, remarks


def _format_of(output: Path | None) -> AnswerFormat:
    if output is None:
        return AnswerFormat.table
    if (format := FORMATS.get(output.suffix.lower())) is None:
        raise typer.BadParameter(f"name a .csv or .jsonl file, or give --format for {output}")
    return format


def _on_ray(
    gallery: Path,
    paths: list[str],
    format: AnswerFormat | None,
    top: int,
    output: str | None,
    address: str,
    device: str,
) -> Counter[str]:
    if not output or format not in (None, AnswerFormat.jsonl):
        raise typer.BadParameter("--ray writes a new --output folder, of Parquet or --format jsonl")
    require("ray")
    from seenbefore import Gallery
    from seenbefore.distributed.connection import connected

    if not Gallery(gallery).classes():
        raise SeenBeforeError(f"{gallery} has no classes yet; add some first")
    with connected(address):
        from seenbefore.distributed import job

        return job.classify(gallery, paths, output, bool(format), top, device)
