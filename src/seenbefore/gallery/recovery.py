"""Do work again that a change overtook, or that met damage which can be made good."""

import logging
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from seenbefore.errors import GALLERY, DerivedDamage, StorageError
from seenbefore.gallery.shelf import Stale
from seenbefore.gallery.upkeep import refresh
from seenbefore.progress import Progress
from seenbefore.store import integrity
from seenbefore.store.database import writing

Result = TypeVar("Result")
RETRIES = 2


def retried(path: Path, progress: Progress, work: Callable[[], Result]) -> Result:
    """A large gallery is read as it is needed, so a change can overtake the work."""
    for _ in range(RETRIES):
        try:
            return work()
        except Stale:
            continue
        except DerivedDamage:
            repair(path, progress)
    return work()


def changed(
    path: Path, progress: Progress, edit: Callable[[Connection], Result], create: bool = False
) -> Result:
    """Make the edit in one transaction, and again after a repair."""

    def change() -> Result:
        with writing(path, progress, create) as database:
            return edit(database)

    return retried(path, progress, change)


def repair(path: Path, progress: Progress) -> None:
    try:
        with writing(path, progress) as database:
            integrity.drop_damaged(database)
            refresh(database, progress)
    except StorageError as error:
        message = f"{GALLERY} is damaged and could not be repaired, since {error.without_path}"
        raise StorageError(message, path) from error
    logging.getLogger("seenbefore").warning(
        "%s was damaged, and has been repaired from its examples. Check the disk.", path
    )
