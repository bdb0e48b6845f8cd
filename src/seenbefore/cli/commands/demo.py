"""The `demo` command."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from seenbefore.cli.commands.serve import PORT, Port
from seenbefore.cli.commands.serve import serve as start_server
from seenbefore.extras import require
from seenbefore.files import make_new_folder


def demo(
    keep: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep the images and the gallery in a new folder."),
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Then open the review page on it.")] = False,
    port: Port = PORT,
) -> None:
    """See it work on drawn licence plates; needs no files."""
    from tempfile import TemporaryDirectory

    from seenbefore.cli.demo import fill_inbox, run

    if serve:
        require("serve")
    if keep:
        make_new_folder(keep)
    with nullcontext(keep) if keep else TemporaryDirectory() as folder:
        gallery = run(Path(folder))
        if serve:
            fill_inbox(gallery)
            start_server(gallery, port=port)
