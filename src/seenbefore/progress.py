"""How long work tells its caller that it is getting on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[str, int, int | None], None]  # (stage, steps done, steps in all if known)


def silent(stage: str, done: int, total: int | None) -> None:
    """Shows nothing."""


# For a download, which any use of an encoder may set off.
watcher: ContextVar[Progress] = ContextVar("watcher", default=silent)


@contextmanager
def watched_by(progress: Progress) -> Iterator[None]:
    token = watcher.set(watcher.get() if progress is silent else progress)
    try:
        yield
    finally:
        watcher.reset(token)


def counted(
    items: Iterable[Item], progress: Progress, stage: str, total: int | None
) -> Iterator[Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        progress(stage, done, total)
