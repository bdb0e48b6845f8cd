"""The `serve` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from seenbefore.cli.console import say
from seenbefore.cli.shared import Device, GalleryPath, Threads
from seenbefore.extras import require

if TYPE_CHECKING:
    from seenbefore.service.tokens import Tokens

LOOPBACK, PORT = "127.0.0.1", 8765
Port = Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free one.")]


def serve(
    gallery: GalleryPath,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="0.0.0.0 serves other machines too.")
    ] = LOOPBACK,
    port: Port = PORT,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name that clients reach this machine by.")
    ] = None,
    collect: Annotated[
        bool, Option("--collect", help="Keep the API's unknown and unsure queries in the inbox.")
    ] = False,
    state: Annotated[
        Path | None, Option(metavar="FOLDER", help="For tokens and inbox. [default: the gallery's]")
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Start the HTTP API and the review page; makes the gallery if it is missing."""
    require("serve")
    from seenbefore.service import app

    new = not gallery.exists()

    def announce(address: str, tokens: "Tokens") -> None:
        print(f"{address}/#token={tokens.full}", flush=True)
        if new:
            say(f"There was no gallery at {gallery}, so this is a new, empty one.")
        say(
            "Open that link for the page. Its token opens the whole API too.",
            f"This one may only classify: {tokens.classify}",
            f"Its link opens Try alone: {address}/#token={tokens.classify}",
            f"The API is described at {address}/openapi.json. Stop with Ctrl-C.",
        )
        if host not in (LOOPBACK, "localhost", "::1"):
            say(
                "Other machines can connect, and nothing is encrypted; put an HTTPS proxy in front."
            )

    app.serve(gallery, host, port, allow_host or (), collect, state, announce)
