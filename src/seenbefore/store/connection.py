"""Connect to a gallery file, wait for its locks, and say what is wrong with it."""

import os
import sqlite3
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from seenbefore.errors import (
    GALLERY,
    Busy,
    DerivedDamage,
    SeenBeforeError,
    StorageError,
    error_code,
)
from seenbefore.files import protect
from seenbefore.progress import Progress, silent
from seenbefore.store import checksums, migrations
from seenbefore.store.checksums import Damage
from seenbefore.store.schema import APPLICATION_ID, FORMAT_VERSION

WAIT_SECONDS = 600
UNNOTICED_SECONDS = 0.5
RESTORE = "restore it from a backup"
CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a seenbefore gallery",
    sqlite3.SQLITE_BUSY: "is still being changed by another command; try again later",
    sqlite3.SQLITE_READONLY: "cannot be changed: it, or its folder, is read-only",
    sqlite3.SQLITE_FULL: "was left as it was: the disk is full",
    sqlite3.SQLITE_IOERR: "was left as it was: the disk failed or is full",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its permissions and its folder's",
    sqlite3.SQLITE_CORRUPT: f"is damaged or cut short; {RESTORE}",
}


class _Connection(sqlite3.Connection):
    """A cursor that an error left half read would keep the file locked for as long as anything
    holds on to that error."""

    def __init__(self, address: str) -> None:
        super().__init__(address, timeout=0, isolation_level=None, uri=True)
        self._cursors = weakref.WeakSet[sqlite3.Cursor]()

    def execute(self, statement: str, parameters: Any = (), /) -> sqlite3.Cursor:
        self._cursors.add(cursor := super().execute(statement, parameters))
        return cursor

    def close(self) -> None:
        for cursor in list(self._cursors):
            cursor.close()
        super().close()


def file_uri(path: PurePath) -> str:
    """Of an absolute path. `as_uri` would name a Windows share's server, which SQLite refuses."""
    text = path.as_posix()
    return f"file://{quote(os.fsencode(text if text.startswith('/') else f'/{text}'), '/:')}"


def is_made(path: Path) -> bool:
    """A first change that is under way, or was killed, leaves an empty file."""
    return path.exists() and path.stat().st_size > 0


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise SeenBeforeError(
            "{gallery} is a folder; a gallery is one file, and is named first", path
        )


@contextmanager
def connection(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    refuse_folder(path)
    if path.exists() and not path.is_file():
        raise SeenBeforeError("{gallery} is not a seenbefore gallery", path)
    if not (create or is_made(path)):
        raise SeenBeforeError(
            "there is no gallery at {gallery}; check the path, or make it with add", path
        )
    address = f"{file_uri(path.absolute())}?mode={'rwc' if create else 'rw'}"
    with (
        errors_of(path),
        closing(_Connection(address)) as database,
    ):
        checksums.register(database)
        yield database


@contextmanager
def errors_of(path: Path) -> Iterator[None]:
    try:
        yield
    except Damage as damage:
        kind = DerivedDamage if damage.repairable else StorageError
        remedy = damage.remedy or RESTORE
        raise kind(f"{GALLERY} is damaged, in {damage.part}; {remedy}", path) from damage
    except sqlite3.ProgrammingError:
        raise
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the damage
        if str(error) == checksums.INTERRUPTED:
            raise KeyboardInterrupt from None
        cause = CAUSES.get(error_code(error), f"is damaged or cut short ({error}); {RESTORE}")
        busy = error_code(error) == sqlite3.SQLITE_BUSY
        raise (Busy if busy else StorageError)(f"{GALLERY} {cause}", path) from error


def patiently(
    database: sqlite3.Connection, *statements: str, progress: Progress = silent, wait: bool = True
) -> None:
    """Waits for locks here rather than inside SQLite, where Ctrl-C is not heard."""
    start = time.monotonic()
    for statement in statements:
        while True:
            try:
                database.execute(statement)
                break
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - start
                if error_code(error) != sqlite3.SQLITE_BUSY or not wait or waited > WAIT_SECONDS:
                    raise
                if waited > UNNOTICED_SECONDS:
                    progress("Waiting for another command to finish", 0, None)
                time.sleep(min(0.05, 0.001 + waited / 4))


def stored_format(path: Path) -> int:
    """Unlike a reader, this never upgrades the file."""
    with connection(path) as database:
        return begin_reading(database, path)


def begin_reading(database: sqlite3.Connection, path: Path, wait: bool = True) -> int:
    """Takes a reader's lock, and returns the format."""
    patiently(database, "BEGIN", "PRAGMA application_id", wait=wait)
    return format_of(database, path)


def format_of(database: sqlite3.Connection, path: Path) -> int:
    """Raises unless it is a gallery of a format that can be read."""
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise SeenBeforeError("{gallery} is not a seenbefore gallery", path)
    protect(path)
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise SeenBeforeError(
            f"{GALLERY} has format {version}, and this seenbefore reads up to {FORMAT_VERSION}; "
            "upgrade seenbefore",
            path,
        )
    if version < min(migrations.STEPS):
        raise SeenBeforeError(
            "{gallery} is from before the first release; add its images anew", path
        )
    return version
