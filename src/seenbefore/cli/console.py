"""Messages and progress bars, on standard error."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from seenbefore.progress import Progress, silent

if TYPE_CHECKING:
    from seenbefore import Gallery

LOG_SECONDS = 30
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """A file name must not be able to move the cursor or forge a line."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def _log_lines() -> Progress:
    """A line now and then, for a log file."""
    current, began, first, said = "", 0.0, 0, time.monotonic()

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal current, began, first, said
        now = time.monotonic()
        if stage != current:
            current, began, first = stage, now, done
        if total and done > first and now - said > LOG_SECONDS:
            said, left = now, (now - began) / (done - first) * (total - done)
            say(f"{stage}: {done / total:.0%}, at most {timedelta(seconds=round(left))} left")

    return show


@contextmanager
def progress_bar(wanted: bool = True, logged: bool = False) -> Iterator[Progress]:
    """One bar that follows the current stage. If no person is watching, nothing unless `logged`."""
    if not wanted or not sys.stderr.isatty():
        yield _log_lines() if logged else silent
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        bar.add_task("Loading", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            task = bar.tasks[0]
            if (task.description, task.total) == (stage, total):
                bar.update(task.id, completed=done)
            else:
                bar.remove_task(task.id)
                bar.add_task(stage, completed=done, total=total)

        yield show


@contextmanager
def watched(path: Path, state: Path | None = None) -> Iterator["Gallery"]:
    """The gallery at `path`, with a progress bar."""
    from seenbefore import Gallery

    with progress_bar() as progress:
        yield Gallery(path, progress, state=state)
