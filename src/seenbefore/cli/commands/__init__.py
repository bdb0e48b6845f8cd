"""The commands and their options. Each imports what it needs, so that `--help` is quick."""

from importlib import import_module
from typing import Annotated

import typer
from typer import Option

COMMANDS = (
    "demo", "add", "classify", "info", "explain", "discover", "audit", "evaluate", "tune", "train",
    "serve", "remove", "rename", "merge", "move", "undo", "backup", "export", "embed", "download",
)  # fmt: skip

app = typer.Typer(
    help="Show it a few images of each class; it names new images or says that they are unknown.",
    epilog="Start with 'seenbefore demo', or 'seenbefore add my.gallery examples/'.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"seenbefore {version('seenbefore')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None: ...


for name in COMMANDS:
    app.command()(getattr(import_module(f"{__name__}.{name}"), name))
