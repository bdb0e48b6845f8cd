"""The command line: a thin layer over `Gallery`."""

import io
import os
import sys


def main() -> None:
    from seenbefore.cli.commands import app
    from seenbefore.cli.console import say
    from seenbefore.errors import SeenBeforeError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="seenbefore")
    except SeenBeforeError as error:
        say(*f"error: {error}".splitlines())
        sys.exit(1)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
        sys.exit(1)
