"""The inbox's file. An inbox of an earlier release gains the tables that it lacks."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from seenbefore.errors import StorageError
from seenbefore.store.connection import file_uri

TABLES = (
    """items (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL, file BLOB NOT NULL)""",
    """dismissals (id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL,
    after_change INTEGER NOT NULL)""",
    """set_aside (item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE, change INTEGER,
    dismissal INTEGER REFERENCES dismissals ON DELETE CASCADE)""",
    """dismissed_findings (finding TEXT PRIMARY KEY,
    dismissal INTEGER REFERENCES dismissals ON DELETE SET NULL)""",
)
WAITING = "SELECT id FROM items WHERE id NOT IN (SELECT item FROM set_aside)"


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Makes the file if it is missing; it may be deleted at any time."""
    try:
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)
        address = f"{file_uri(path.absolute())}?mode=rw"
        with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("PRAGMA foreign_keys = ON")
            for table in TABLES:
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            yield database
    except (sqlite3.Error, UnicodeDecodeError, OSError) as error:
        cause = getattr(error, "strerror", error)
        raise StorageError(
            f"the inbox {path.name} cannot be used ({cause}); if it is damaged, delete it"
        ) from error
