"""Copy a gallery file while others read and change it."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from seenbefore.atomic import written_whole
from seenbefore.errors import SeenBeforeError
from seenbefore.progress import Progress
from seenbefore.store.checksums import Damage
from seenbefore.store.connection import connection
from seenbefore.store.database import check_new_gallery

PAGES_AT_ONCE = 2000  # 8 MB; between steps it holds no lock


def check_backup(destination: Path) -> None:
    if os.path.lexists(destination):
        raise SeenBeforeError(f"{destination} already exists; name a new file")
    check_new_gallery(destination)


def back_up(path: Path, destination: Path, progress: Progress) -> None:
    """The copy has the format of the original."""
    with (
        connection(path) as database,
        connection(path) as gate,
        written_whole(destination, new=True, mode=path.stat().st_mode & 0o777 | 0o600) as partial,
        closing(sqlite3.connect(partial)) as copy,
    ):
        furthest, restarted = 0, False

        def step(status: int, remaining: int, total: int) -> None:
            # Each change starts the copy over, so after the first, changes wait and readers go on.
            nonlocal furthest, restarted
            restarted |= status == sqlite3.SQLITE_OK and total - remaining <= furthest
            furthest = max(furthest, total - remaining)
            if restarted and not gate.in_transaction:
                with suppress(sqlite3.OperationalError):  # busy, or read-only
                    gate.execute("BEGIN IMMEDIATE")
            progress("Copying", total - remaining, total)

        try:
            copy.execute("PRAGMA journal_mode = OFF")
            database.backup(copy, pages=PAGES_AT_ONCE, progress=step, sleep=0.05)
        except sqlite3.OperationalError as error:
            raise SeenBeforeError(f"cannot write {destination}: {error}") from error
        gate.rollback()
        if copy.execute("PRAGMA quick_check").fetchone()[0] != "ok":
            raise Damage("its list of pages")
