"""The `train` command."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from seenbefore.cli import summaries
from seenbefore.cli.console import progress_bar, say
from seenbefore.cli.shared import Level, Threads
from seenbefore.errors import SeenBeforeError
from seenbefore.options import DEVICES
from seenbefore.train_options import LOSSES, RECIPES, Options


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d+)x(\d+)", text, re.IGNORECASE)):
        raise typer.BadParameter(f"give the size as WIDTHxHEIGHT, such as 128x64, not {text!r}")
    return int(sides[1]), int(sides[2])


def _scale(text: str | None) -> float | str | None:
    try:
        return float(text or "")
    except ValueError:
        return text


def train(
    source: Annotated[
        Path,
        Argument(metavar="GALLERY|FOLDER", help="A gallery, or a subfolder for each class."),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE.onnx", help="[default: named after the source]"),
    ] = None,
    recipe: Annotated[str, Option(metavar="NAME", help=f"{', '.join(RECIPES)}.")] = "adapt",
    loss: Annotated[str | None, Option(metavar="NAME", help=f"{', '.join(LOSSES)}.")] = None,
    margin: Annotated[float | None, Option(help="The loss's; in radians for arcface.")] = None,
    scale: Annotated[
        str | None, Option(metavar="FLOAT|auto", help="The loss's; auto suits the class count.")
    ] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The input; not for adapt.")] = None,
    colour: Annotated[bool, Option("--colour", help="resnet and vgg see grey without it.")] = False,
    embedding_size: Annotated[int | None, Option(metavar="N", help="For resnet and vgg.")] = None,
    group_head: Annotated[bool, Option("--group-head", help="Learn the groups too.")] = False,
    boxes: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV of boxes to mask, such as characters.")
    ] = None,
    mask: Annotated[
        float | None, Option(metavar="CHANCE", help="For each box. [default: 0.5]")
    ] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="At its peak.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="At most; it stops early.")] = None,
    hold_out: Annotated[
        float, Option(metavar="SHARE", help="Of classes and examples, to judge it on.")
    ] = 0.2,
    search: Annotated[
        int, Option(metavar="N", help="Try N settings of margin, scale, embedding size and rate.")
    ] = 0,
    seed: Annotated[int, Option(metavar="N", help="For everything random.")] = 0,
    device: Annotated[str, Option(metavar="NAME", help=f"{', '.join(DEVICES)}.")] = "auto",
    level: Level = None,
    threads: Threads = None,
) -> None:
    """Learn an encoder from your classes; a gallery switches to it if it is better.

    After an interrupt, the same command goes on where it stopped.
    """
    given: dict[str, Any] = {
        "recipe": recipe, "loss": loss, "margin": margin, "scale": _scale(scale),
        "size": _size(size), "colour": colour, "embedding_size": embedding_size,
        "group_head": group_head, "boxes": boxes, "mask": mask, "learning_rate": learning_rate,
        "epochs": epochs, "hold_out": hold_out, "search": search, "seed": seed, "device": device,
    }  # fmt: skip
    try:
        Options(**given)
    except SeenBeforeError as error:
        raise typer.BadParameter(str(error)) from None

    import seenbefore

    try:
        with progress_bar(logged=True) as progress:
            trained = seenbefore.train(source, output, level=level, progress=progress, **given)
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from the last whole epoch.")
        raise
    say(*summaries.training(trained, source))
    if trained.switched:
        say(*summaries.forecast(seenbefore.Gallery(source).info()))
    raise typer.Exit(1 if trained.failed else 0)
