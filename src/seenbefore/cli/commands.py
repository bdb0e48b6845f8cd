"""The commands and their options. Each imports what it needs, so that `--help` is quick."""

import json
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seenbefore.cli.console import printable, progress_bar, say, watched
from seenbefore.errors import SeenBeforeError
from seenbefore.progress import counted
from seenbefore.wording import count

app = typer.Typer(
    help="Show it a few images of each class; it names new images or says that they are unknown.",
    epilog="Start with 'seenbefore demo', or 'seenbefore add my.gallery examples/'.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class RowFormat(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


class InfoFormat(StrEnum):
    table = "table"
    json = "json"


class Rejection(StrEnum):
    distance = "distance"
    confidence = "confidence"


def _fraction(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter(f"give a fraction between 0 and 1, such as 0.95, not {value:g}")
    return value


def _at_most_one(**given: object) -> None:
    names = [f"--{name.replace('_', '-')}" for name, value in given.items() if value]
    if len(names) > 1:
        raise typer.BadParameter(f"{' and '.join(names)} cannot be used together")


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"seenbefore {version('seenbefore')}")
        raise typer.Exit


GalleryPath = Annotated[Path, Argument(metavar="GALLERY", help="The gallery file.")]
Encoder = Annotated[
    str | None,
    Option(
        metavar="NAME", help="auto, dinov2-small, dinov2-base, efficientnet-b0 or an ONNX file."
    ),
]


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None: ...


@app.command()
def demo(
    keep: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep the images and the gallery in a new folder."),
    ] = None,
) -> None:
    """See it work on drawn licence plates; needs no files."""
    from tempfile import TemporaryDirectory

    from seenbefore.cli.demo import run
    from seenbefore.files import make_new_folder

    if keep:
        make_new_folder(keep)
    with nullcontext(keep) if keep else TemporaryDirectory() as folder:
        run(Path(folder))


@app.command()
def add(
    gallery: GalleryPath,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH...", help="A folder with a subfolder for each class, or images."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="NAME", help="The class of all these images.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="NAME", help="Their classes' group; '' for none.")
    ] = None,
    groups: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV of class and group. [default: the folder's groups.csv]"),
    ] = None,
    unknown: Annotated[
        bool, Option("--unknown", help="These belong to no class; they sharpen the threshold.")
    ] = False,
    encoder: Encoder = None,
) -> None:
    """Add examples; makes the gallery if it is missing.

    With no PATH, it only sets groups: --label NAME --group NAME, or --groups FILE.
    """
    from seenbefore.cli import summaries

    _at_most_one(label=label, unknown=unknown)
    _at_most_one(group=group, unknown=unknown)
    if not (paths or groups or (label and group is not None)):
        raise typer.BadParameter("name the gallery, then the folder or images to add")
    with watched(gallery) as opened:
        report = opened.add(
            paths or (), label, group=group, groups=groups, unknown=unknown, encoder=encoder
        )
    say(*summaries.addition(report, opened.info()))
    raise typer.Exit(1 if report.failed else 0)


@app.command()
def classify(
    gallery: GalleryPath,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Images, or folders of them.")],
    format: Annotated[RowFormat, Option(help="How to print the answers.")] = RowFormat.table,
    top: Annotated[int, Option(min=1, metavar="N", help="Show the N best classes.")] = 1,
    sort_into: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy each image to a subfolder for its answer.")
    ] = None,
) -> None:
    """Name each image's class, or say that it is unknown."""
    from seenbefore import Gallery
    from seenbefore.cli import rows
    from seenbefore.images.find import Finder

    opened = Gallery(gallery)
    predictions = opened.classify(paths, top=top, sort_into=sort_into)
    if format == RowFormat.jsonl:
        emit = rows.json_lines()
    else:
        held = opened.info()
        top = min(top, len(held.classes))
        as_csv = format == RowFormat.csv
        emit = rows.csv_rows(top) if as_csv else rows.table(held.classes, held.groups.values(), top)
    tally = Counter[str]()
    # Rows that may reach the screen, directly or through a pipe, would tear the bar.
    barred = sys.stderr.isatty() and sys.stdout.seekable() and not sys.stdout.isatty()
    with progress_bar(barred) as progress:
        total = sum(1 for _ in Finder().find(paths)) if barred else None
        for prediction in counted(predictions, progress, "Classifying", total):
            emit(prediction)
            tally[
                "unreadable" if prediction.error else "known" if prediction.label else "unknown"
            ] += 1
    passed_over = predictions.skipped
    skipped = f" Skipped {count(passed_over, 'file')} of other kinds." if passed_over else ""
    if not tally:
        raise SeenBeforeError(f"found no images in {', '.join(paths)}.{skipped}")
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in sorted(tally.items()))
    say(f"{count(tally.total(), 'image')}: {kinds}.{skipped}")
    raise typer.Exit(1 if tally["unreadable"] else 0)


@app.command()
def info(
    gallery: GalleryPath,
    format: Annotated[InfoFormat, Option(help="How to print it.")] = InfoFormat.table,
    examples: Annotated[bool, Option("--examples", help="List each example with its id.")] = False,
) -> None:
    """Show the classes, what tuning chose and the error rates to expect."""
    from seenbefore import Gallery
    from seenbefore.cli import summaries
    from seenbefore.gallery.selection import full_name

    opened = Gallery(gallery)
    held, listed = opened.info(), opened.examples() if examples else []
    if format == InfoFormat.json:
        more = {"examples": [asdict(each) for each in listed]} if examples else {}
        print(json.dumps(asdict(held) | more, indent=2))
    else:
        lines = [f"{e.id:7}  {full_name(e)}{'' if e.label else '  (no class)'}" for e in listed]
        print(*map(printable, lines if examples else summaries.overview(held)), sep="\n")


@app.command()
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
    raise typer.Exit(1 if evaluation.failed else 0)


@app.command()
def remove(
    gallery: GalleryPath,
    label: Annotated[str | None, Option(metavar="NAME", help="The class to remove.")] = None,
    example: Annotated[
        str | None, Option(metavar="ID|FILE", help="Only this example; see info --examples.")
    ] = None,
    unknown: Annotated[bool, Option("--unknown", help="The images of no class.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Erase a class or one example for good."""
    from seenbefore import Gallery
    from seenbefore.cli import summaries
    from seenbefore.gallery.selection import full_name

    _at_most_one(label=label, unknown=unknown)
    if label is None and example is None and not unknown:
        raise typer.BadParameter("say what to remove: --label, --example or --unknown")
    doomed = Gallery(gallery).examples(label, example=example, unknown=unknown)
    if example is not None:
        what = f"example {doomed[0].id} ({full_name(doomed[0])})"
    elif label is not None:
        what = f"the class {doomed[0].label!r} and its {count(len(doomed), 'example')}"
    else:
        what = f"{count(len(doomed), 'image')} of no class"
    if not yes:
        print(printable(f"Erase {what}? This cannot be undone. [y/N] "), end="", file=sys.stderr)
        sys.stderr.flush()
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise SeenBeforeError("nothing was removed; answer y, or pass --yes")
    with watched(gallery) as opened:
        opened.remove(label, example=example, unknown=unknown, confirmed=doomed)
    held = opened.info()
    say(f"Removed {what}. The gallery has {summaries.size(held)}.", *held.advice)


@app.command()
def rename(
    gallery: GalleryPath,
    old: Annotated[str, Argument(help="The class's name now.")],
    new: Annotated[str, Argument(help="Its new name.")],
) -> None:
    """Give a class a new name."""
    with watched(gallery) as opened:
        opened.rename(old, new)
    say(f"Renamed {old!r} to {new!r}.")


@app.command()
def merge(
    gallery: GalleryPath,
    labels: Annotated[list[str], Argument(metavar="CLASS...", help="The classes to join.")],
    into: Annotated[str, Option(metavar="NAME", help="One of them, another class or a new name.")],
) -> None:
    """Join classes into one, which is then recognised in each of its looks."""
    from seenbefore.cli import summaries

    with watched(gallery) as opened:
        opened.merge(labels, into)
    say(f"Merged into {into!r}. The gallery has {summaries.size(opened.info())}.")


@app.command()
def undo(gallery: GalleryPath) -> None:
    """Take back the last add, rename or merge."""
    with watched(gallery) as opened:
        undone = opened.undo()
    say(f"Took back: {undone}.")


@app.command()
def tune(
    gallery: GalleryPath,
    keep_known: Annotated[
        float | None,
        Option(metavar="RATE", callback=_fraction, help="Accept this share of known images."),
    ] = None,
    reject_unknown: Annotated[
        float | None,
        Option(
            metavar="RATE",
            callback=_fraction,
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
            "gaussian-full, knn-cosine, knn-euclidean or knn-manhattan.",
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
) -> None:
    """Choose views and scorer anew, or state a goal for the threshold.

    A goal or a scorer on its own keeps the views. Both hold as classes come and go.
    """
    from seenbefore.cli import summaries

    _at_most_one(keep_known=keep_known, reject_unknown=reject_unknown, balanced=balanced)
    with watched(gallery) as opened:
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
    say(*summaries.choice(held), *summaries.forecast(held))


@app.command()
def backup(
    gallery: GalleryPath, destination: Annotated[Path, Argument(help="A new file.")]
) -> None:
    """Copy the gallery; safe while it is in use."""
    with watched(gallery) as opened:
        opened.backup(destination)
    say(f"Backed up to {destination}.")


@app.command()
def export(gallery: GalleryPath, folder: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Write the examples' reduced copies to a folder for each class."""
    with watched(gallery) as opened:
        written = opened.export(folder)
    say(f"Wrote {count(written, 'image')} to {folder}.")
    if opened.info().strangers:
        say("Those of no class are in its subfolder .unknown, which add --unknown takes.")
