"""Phrases that messages share."""

import base64
from collections.abc import Sequence
from pathlib import Path

LISTED = 3


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("s", "x")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def listing(names: Sequence[str], most: int = LISTED) -> str:
    """The first few names, quoted, and how many more there are."""
    shown = [repr(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(share: float) -> str:
    """Never rounds up to a promise of 100%."""
    return "over 99%" if share >= 0.995 else f"{share:.0%}"


def figure(value: float | None, form: str = ".1%") -> str:
    """A dash stands for a figure that could not be computed."""
    return "-" if value is None else format(value, form)


def box_text(box: Sequence[float] | None) -> str:
    """To follow the name of an image."""
    return " [{:.2f} {:.2f} {:.2f} {:.2f}]".format(*box) if box else ""


def argument(path: Path) -> str:
    """So that it cannot pass for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
