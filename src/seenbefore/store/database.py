"""Open a gallery file, run one transaction, and close it again."""

import logging
import os
import secrets
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from seenbefore.errors import SeenBeforeError, StorageError
from seenbefore.files import check_destination, identity, make_folder, side_file
from seenbefore.progress import Progress, silent
from seenbefore.store import checksums, migrations, state
from seenbefore.store.connection import begin_reading, connection, errors_of, format_of, patiently
from seenbefore.store.schema import FORMAT_VERSION, SCHEMA

CACHE_KIB = 2**20  # a change that fits stays out of the file, and of readers' way, until it ends
QUICK_TO_COPY = 256 * 10**6  # bytes


@contextmanager
def reading(path: Path, wait: bool = True) -> Iterator[sqlite3.Connection]:
    """Everything read inside comes from one revision. Keep it short: a change that waits for a
    reader keeps all later readers waiting.

    A file of an earlier format is left as it is, so that an earlier seenbefore can still open it.
    """
    with connection(path) as database:
        if begin_reading(database, path, wait) == FORMAT_VERSION:
            yield database
            return
        token = database.execute("SELECT value FROM state WHERE key = 'revision'").fetchone()
    copy = _upgraded_copy(path.absolute(), token, path.stat().st_mtime_ns)
    with copy.lock, errors_of(path):
        if opened := copy.opened(path):
            yield opened
            return
    with reading(path, wait) as database:
        yield database


class _UpgradedCopy:
    """In a temporary file that has no name, and so goes when the process does."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._database: sqlite3.Connection | None = None

    def opened(self, path: Path) -> sqlite3.Connection | None:
        """None if the file was upgraded instead, as a copy for each command would be slow."""
        if self._database is None:
            if path.stat().st_size > QUICK_TO_COPY and os.access(path, os.W_OK):
                with suppress(StorageError):
                    with writing(path):
                        pass
                    return None
            copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            weakref.finalize(self, copy.close)
            checksums.register(copy)
            with connection(path) as database:
                version = begin_reading(database, path)
                database.backup(copy)
            migrations.migrate(copy, version)
            copy.execute(f"PRAGMA user_version = {version}")  # it speaks for the file
            self._database = copy
        return self._database


@lru_cache(maxsize=4)
def _upgraded_copy(path: Path, revision: object, written: int) -> _UpgradedCopy:
    return _UpgradedCopy()


@contextmanager
def writing(
    path: Path, progress: Progress = silent, create: bool = False, revises: bool = True
) -> Iterator[sqlite3.Connection]:
    """All that is written inside lands as one new revision, in the current format, or none does.
    What only saves later work, and changes no answer, `revises` nothing."""
    if new := create and not os.path.lexists(path):
        check_new_gallery(path)
    with _locked(path, create, progress) as database:
        empty = create and not path.stat().st_size
        try:
            if empty:
                for statement in SCHEMA:
                    database.execute(statement)
            if (version := format_of(database, path)) < FORMAT_VERSION:
                progress("Upgrading the gallery", 0, None)
                migrations.migrate(database, version)
                _upgraded_copy.cache_clear()
            checksums.keep_in_step(database)
            changes = database.total_changes
            yield database
            if revises and database.total_changes > changes:
                number = state.revision(database)[0] + 1
                state.put_revision(database, number, secrets.token_hex(8))
            patiently(database, "COMMIT", progress=progress)
        except BaseException:
            if new and empty:
                _discard(database, path)
            raise
    if version < FORMAT_VERSION:
        logging.getLogger("seenbefore").warning(
            "%s now has format %d, which earlier releases cannot open.", path, FORMAT_VERSION
        )


def check_new_gallery(path: Path) -> None:
    """Makes its folder. SQLite would delete, or play back, a file with its journal's name."""
    check_destination(path)
    make_folder(path.parent)
    for side in (side_file(path, "-journal"), side_file(path, "-wal")):
        if os.path.lexists(side) and not os.path.lexists(path):
            raise SeenBeforeError(
                f"a gallery at {path} needs the name {side.name} for itself; move that file away, "
                "or name another gallery"
            )


def _discard(database: sqlite3.Connection, path: Path) -> None:
    """Delete a file that was never filled, under the lock: a waiting writer may take it over."""
    with suppress(sqlite3.Error, OSError):
        database.rollback()
        database.execute("PRAGMA busy_timeout = 500")
        database.execute("PRAGMA journal_mode = OFF")  # the next file's journal has the same name
        database.execute("BEGIN EXCLUSIVE")
        if not path.stat().st_size:
            path.unlink()


@contextmanager
def _locked(path: Path, create: bool, progress: Progress) -> Iterator[sqlite3.Connection]:
    """Starts over if the file goes while it waits, as when another command's first add fails."""
    settings = ("foreign_keys = ON", "secure_delete = ON", f"cache_size = -{CACHE_KIB}")
    while True:
        with connection(path, create) as database:
            opened = identity(path)
            try:
                pragmas = (f"PRAGMA {setting}" for setting in settings)
                patiently(database, *pragmas, "BEGIN IMMEDIATE", progress=progress)
            except sqlite3.OperationalError:
                if identity(path) == opened:
                    raise
            if identity(path) == opened:
                yield database
                return
