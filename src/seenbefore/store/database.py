"""Open a gallery file, run one transaction, and close it again."""

import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from seenbefore.errors import SeenBeforeError, StorageError
from seenbefore.files import written_whole
from seenbefore.progress import Progress, silent

APPLICATION_ID = int.from_bytes(b"SEEN")
FORMAT_VERSION = 2
WAIT_SECONDS = 600
CACHE_KIB = 2**20  # a change that fits stays out of the file, and of readers' way, until it ends

SCHEMA = (
    "CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    """CREATE TABLE classes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, group_name TEXT,
        provisional INTEGER NOT NULL DEFAULT 0, trained INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE examples (
        id INTEGER PRIMARY KEY AUTOINCREMENT, class_id INTEGER REFERENCES classes,
        name TEXT NOT NULL, source TEXT NOT NULL, digest BLOB NOT NULL UNIQUE,
        copy_digest BLOB NOT NULL, sketch BLOB NOT NULL)""",
    "CREATE INDEX examples_by_copy ON examples (copy_digest)",
    "CREATE INDEX examples_by_class ON examples (class_id)",
    """CREATE TABLE images (
        example_id INTEGER PRIMARY KEY REFERENCES examples ON DELETE CASCADE,
        file BLOB NOT NULL)""",
    """CREATE TABLE embeddings (
        example_id INTEGER PRIMARY KEY REFERENCES examples ON DELETE CASCADE,
        vector BLOB NOT NULL, patches BLOB, length REAL NOT NULL, copies BLOB)""",
    "CREATE INDEX embedded_examples ON embeddings (example_id)",  # lists them without their blobs
    "CREATE TABLE centres (class_id INTEGER NOT NULL, vector BLOB NOT NULL)",
    "CREATE INDEX centres_by_class ON centres (class_id)",
    *(
        f"""CREATE TRIGGER centres_after_{number} AFTER {event} ON examples
        BEGIN DELETE FROM centres WHERE class_id IN ({classes}); END"""
        for number, (event, classes) in enumerate(
            [
                ("INSERT", "new.class_id"),
                ("DELETE", "old.class_id"),
                ("UPDATE", "old.class_id, new.class_id"),
            ]
        )
    ),
    """CREATE TABLE history (
        id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL, reversal TEXT NOT NULL,
        tuning BLOB)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Everything read inside comes from one revision."""
    with _connection(path, create=False) as database:
        _patiently(database, "BEGIN", "PRAGMA application_id")
        _check_format(database, path)
        yield database


@contextmanager
def writing(
    path: Path, progress: Progress = silent, create: bool = False
) -> Iterator[sqlite3.Connection]:
    """All that is written inside lands as one new revision, or none of it does."""
    new = create and not os.path.lexists(path)
    with _locked(path, create, progress) as database:
        empty = create and not path.stat().st_size
        try:
            if empty:
                for statement in SCHEMA:
                    database.execute(statement)
            _check_format(database, path)
            changes = database.total_changes
            yield database
            if database.total_changes > changes:
                _advance_revision(database)
            _patiently(database, "COMMIT", progress=progress)
        except BaseException:
            if new and empty:
                _discard(database, path)
            raise


def _discard(database: sqlite3.Connection, path: Path) -> None:
    """Delete a file that was never filled, under the lock: a waiting writer may take it over."""
    with suppress(sqlite3.Error, OSError):
        database.rollback()
        database.execute("PRAGMA journal_mode = OFF")  # the next file's journal has the same name
        database.execute("BEGIN EXCLUSIVE")
        if not path.stat().st_size:
            path.unlink()


def revision(database: sqlite3.Connection) -> tuple[int, str]:
    """Its number, and a token that differs even between two galleries at the same number."""
    row = database.execute("SELECT value FROM state WHERE key = 'revision'").fetchone()
    number, token = (row[0] if row else "0 new").split()
    return int(number), token


def back_up(path: Path, destination: Path) -> None:
    if os.path.lexists(destination):
        raise SeenBeforeError(f"{destination} already exists; name a new file")
    with reading(path) as database, written_whole(destination) as partial:
        destination.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(path.stat().st_mode & 0o777 | 0o200)
        with closing(sqlite3.connect(partial)) as copy:
            try:
                database.backup(copy)
            except sqlite3.OperationalError as error:
                raise SeenBeforeError(f"cannot write {destination}: {error}") from error


def _advance_revision(database: sqlite3.Connection) -> None:
    value = f"{revision(database)[0] + 1} {secrets.token_hex(8)}"
    database.execute("REPLACE INTO state VALUES ('revision', ?)", [value])


@contextmanager
def _locked(path: Path, create: bool, progress: Progress) -> Iterator[sqlite3.Connection]:
    """Starts over if the file goes while it waits, as when another command's first add fails."""
    settings = ("foreign_keys = ON", "secure_delete = ON", f"cache_size = -{CACHE_KIB}")
    while True:
        with _connection(path, create) as database:
            opened = _inode(path)
            try:
                pragmas = (f"PRAGMA {setting}" for setting in settings)
                _patiently(database, *pragmas, "BEGIN IMMEDIATE", progress=progress)
            except sqlite3.OperationalError:
                if _inode(path) == opened:
                    raise
            if _inode(path) == opened:
                yield database
                return


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise SeenBeforeError(f"{path} is a folder; a gallery is one file, and is named first")


@contextmanager
def _connection(path: Path, create: bool) -> Iterator[sqlite3.Connection]:
    refuse_folder(path)
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not path.exists() or not path.stat().st_size:
        raise SeenBeforeError(f"there is no gallery at {path}; check the path, or make it with add")
    address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(
            sqlite3.connect(address, timeout=0.5, isolation_level=None, uri=True)
        ) as opened:
            yield opened
    except sqlite3.Error as error:
        causes = {
            sqlite3.SQLITE_NOTADB: "is not a seenbefore gallery",
            sqlite3.SQLITE_CORRUPT: "is damaged or cut short; restore it from a backup",
            sqlite3.SQLITE_BUSY: "is still being changed by another command; try again later",
            sqlite3.SQLITE_READONLY: "cannot be changed: it, or its folder, is read-only",
            sqlite3.SQLITE_FULL: "was left as it was: the disk is full",
            sqlite3.SQLITE_IOERR: "was left as it was: the disk failed or is full",
            sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its permissions and its folder's",
        }
        if (cause := causes.get(_code(error))) is None:
            raise
        raise StorageError(f"{path} {cause}") from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _patiently(database: sqlite3.Connection, *statements: str, progress: Progress = silent) -> None:
    """Waits for locks here rather than inside SQLite, where Ctrl-C is not heard."""
    deadline = time.monotonic() + WAIT_SECONDS
    for statement in statements:
        while True:
            try:
                database.execute(statement)
                break
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                progress("Waiting for another command to finish", 0, None)
                time.sleep(0.05)


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise SeenBeforeError(f"{path} is not a seenbefore gallery")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise SeenBeforeError(
            f"{path} has format {version}, and this seenbefore reads up to {FORMAT_VERSION}; "
            "upgrade seenbefore"
        )
    if version < FORMAT_VERSION:
        raise SeenBeforeError(f"{path} is from before the first release; add its images anew")
