"""Do work again that a change overtook, or that met damage which can be made good."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from seenbefore.errors import GALLERY, DerivedDamage, Stale, StorageError
from seenbefore.index.refit import refit
from seenbefore.progress import Progress, watched_by
from seenbefore.store import integrity
from seenbefore.store.database import writing

Result = TypeVar("Result")
RETRIES = 2


def retried(
    path: Path, progress: Progress, work: Callable[[], Result], however_often: bool = False
) -> Result:
    """A large gallery is read as it is needed, so a change can overtake the work. It begins again
    twice, or if it is short, `however_often` that happens."""
    failures = 0
    with watched_by(progress):
        while failures < RETRIES:
            try:
                return work()
            except Stale:
                failures += not however_often
            except DerivedDamage:
                failures += 1
                repair(path, progress)
        return work()


def repair(path: Path, progress: Progress) -> None:
    try:
        with writing(path, progress) as database:
            integrity.drop_damaged(database)
            refit(database, progress)
    except StorageError as error:
        message = f"{GALLERY} is damaged and could not be repaired, since {error.without_path}"
        raise StorageError(message, path) from error
    logging.getLogger("seenbefore").warning(
        "%s was damaged, and has been repaired from its examples. Check the disk.", path
    )
