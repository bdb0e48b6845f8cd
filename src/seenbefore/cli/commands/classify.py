"""The `classify` command."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from seenbefore.cli.console import progress_bar, say, watched
from seenbefore.cli.shared import (
    AnswerFormat,
    BoxesFile,
    Cache,
    DetectorFile,
    Device,
    Find,
    GalleryPath,
    MinConfidence,
    Threads,
    at_most_one,
    scene_options,
)
from seenbefore.errors import SeenBeforeError
from seenbefore.extras import require
from seenbefore.options import FRAME_RATE, SceneOptions
from seenbefore.progress import counted, watched_by
from seenbefore.results import Prediction
from seenbefore.wording import count

FORMATS = {".csv": AnswerFormat.csv, ".jsonl": AnswerFormat.jsonl, ".ndjson": AnswerFormat.jsonl}
DOCUMENTS = (AnswerFormat.coco, AnswerFormat.megadetector)  # whole or not at all
FEWEST_FOR_HINT = 10  # unknown answers for each known one


def classify(
    gallery: GalleryPath,
    paths: Annotated[list[str], Argument(metavar="PATH", help="Images, clips, or folders.")],
    format: Annotated[
        AnswerFormat | None, Option(help="[default: table, or by the output's suffix]")
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Show the N best classes.")] = 1,
    sort_into: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy each image to a subfolder for its answer.")
    ] = None,
    crops: Annotated[
        bool, Option("--crops", help="Sort each subject's crop, and not its whole scene.")
    ] = False,
    draw_into: Annotated[
        Path | None, Option(metavar="FOLDER", help="Draw the boxes and names on copies there.")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write there; if stopped, it can go on."),
    ] = None,
    find: Find = False,
    boxes: BoxesFile = None,
    detector: DetectorFile = None,
    min_confidence: MinConfidence = None,
    fps: Annotated[
        float, Option(metavar="RATE", help="Look at so many frames of a clip each second.")
    ] = FRAME_RATE,
    each_frame: Annotated[
        bool, Option("--each-frame", help="Rows for each frame, and not one for each class.")
    ] = False,
    events: Annotated[
        float | None,
        Option(metavar="SECONDS", min=0, help="Answer stills taken this close together as one."),
    ] = None,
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
    scenes = scene_options(find, boxes, detector, min_confidence)
    if crops and not sort_into:
        raise typer.BadParameter("--crops goes with --sort-into")
    asked = {"top": top, "fps": fps, "each_frame": each_frame, **scenes}
    local = {"sort_into": sort_into, "crops": crops, "draw_into": draw_into, "events": events}
    if ray:
        for name, value in (local | {"boxes": boxes, "cache": cache, "threads": threads}).items():
            at_most_one(ray=ray, **{name: value is not None and value is not False})
        tally, remarks = _on_ray(gallery, paths, format, output, ray, device, asked), ""
    elif address := next((path for path in (*paths, output or "") if "://" in path), None):
        raise typer.BadParameter(f"{address} is no file; an object store needs --ray")
    else:
        file = Path(output) if output else None
        tally, remarks = _here(gallery, paths, format, file, cache, asked | local, scenes)
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in sorted(tally.items()))
    if tally:
        noun = "box" if boxes else "answer" if scenes else "image"
        say(f"{count(tally.total(), noun)}: {kinds}.{remarks}")
    elif remarks:
        say(remarks.strip())
    raise typer.Exit(1 if tally["unreadable"] else 0)


def _here(
    gallery: Path,
    paths: list[str],
    format: AnswerFormat | None,
    output: Path | None,
    cache: bool,
    asked: dict[str, Any],
    scenes: SceneOptions,
) -> tuple[Counter[str], str]:
    from seenbefore import Gallery
    from seenbefore.cli import rows
    from seenbefore.cli.resuming import ResumableOutput
    from seenbefore.drift import DriftWatch

    opened, format, tally = Gallery(gallery), format or _format_of(output), Counter[str]()
    document, events = format in DOCUMENTS, asked["events"] is not None
    if document and not output:
        raise typer.BadParameter(f"--format {format} needs an --output file")
    if document and events:
        raise typer.BadParameter(f"--format {format} lists each image, and takes no --events")
    with progress_bar() as loading, watched_by(loading):  # for a download, or a finder to learn
        predictions = opened.classify(paths, cache=cache, lazy=True, **asked)
    watch = DriftWatch()
    with ExitStack() as held:
        files = filter(None, [scenes.get("boxes"), scenes.get("detector")])
        versions = [_last_write(each) for each in files if isinstance(each, Path)]
        options = f"{format} {asked} {versions} {rows.LAST_COLUMNS}"
        answers: Iterator[Prediction] = predictions
        resumable = None
        if output and document:
            answers = held.enter_context(closing(predictions.saving(output, format)))
        elif output:
            resumable = held.enter_context(ResumableOutput.at(output, opened.state(), options))
        done = resumable.rows if resumable else 0
        if resumable and done:
            resumable.pass_done(predictions.queries.pass_over)
            say(f"Going on after {count(done, 'row')}.")
        # Rows that may reach the screen, directly or through a pipe, would tear the bar.
        barred = sys.stderr.isatty() and bool(
            output or (sys.stdout.seekable() and not sys.stdout.isatty())
        )
        total = None
        if barred and not (scenes or events or asked["each_frame"]):
            total = max(0, sum(1 for _ in opened.queries(paths)) - done) or None
        if resumable:
            held.enter_context(resumable.as_stdout())
        progress = held.enter_context(progress_bar(barred))
        emit = rows.printer(format, opened.info, asked["top"], bool(scenes), events, not done)
        for prediction in counted(answers, progress, "Classifying", total):
            if resumable:
                resumable.will_write(prediction)
            emit(prediction)
            tally[prediction.kind] += 1
            watch.note(prediction)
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
    if not scenes and tally["unknown"] >= FEWEST_FOR_HINT * max(1, tally["known"]):
        remarks += " If these are whole scenes, and the examples are not, try --find."
    if warning := watch.warning(opened.info, shlex.quote(str(gallery))):
        say(warning)
    return tally, remarks


def _last_write(path: Path) -> int:
    return max(each.lstat().st_mtime_ns for each in (path.resolve(), *path.glob("**/*")))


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
    output: str | None,
    address: str,
    device: str,
    asked: dict[str, Any],
) -> Counter[str]:
    if not output or format not in (None, AnswerFormat.jsonl):
        raise typer.BadParameter("--ray writes a new --output folder, of Parquet or --format jsonl")
    require("ray")
    from seenbefore.distributed.connection import connected

    with watched(gallery) as opened:  # faults come up here, and the finder is learnt just once
        opened.classify([], **asked)
    with connected(address):
        from seenbefore.distributed import job

        return job.classify(gallery, paths, output, bool(format), device, asked)
