"""The `audit` command."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

from seenbefore.cli.console import printable, say, watched
from seenbefore.cli.shared import GalleryPath, InfoFormat
from seenbefore.wording import count


def audit(
    gallery: GalleryPath,
    format: Annotated[InfoFormat, Option(help="How to print it.")] = InfoFormat.table,
) -> None:
    """List examples and classes that look wrong, each with the command that mends it."""
    with watched(gallery) as opened:
        findings = opened.audit()
    if format == InfoFormat.json:
        print(json.dumps([asdict(each) | {"command": each.command} for each in findings], indent=2))
    else:
        for each in findings:
            print(printable(each.message), printable(f"    {each.command}"), sep="\n")
    say(
        f"{count(len(findings), 'finding')}; nothing was changed."
        if findings
        else "Nothing looks wrong."
    )
