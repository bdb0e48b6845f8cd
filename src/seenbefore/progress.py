"""How long work tells its caller that it is getting on."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[str, int, int | None], None]  # (stage, steps done, steps in all if known)


def silent(stage: str, done: int, total: int | None) -> None:
    """Shows nothing."""


def counted(
    items: Iterable[Item], progress: Progress, stage: str, total: int | None
) -> Iterator[Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        progress(stage, done, total)
