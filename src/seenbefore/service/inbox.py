"""Images that wait for a person, in a file of their own: a gallery never keeps queries."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from seenbefore.errors import StorageError
from seenbefore.gallery.names import MAX_LENGTH, as_text
from seenbefore.images.decode import decode, encode
from seenbefore.images.find import Found
from seenbefore.images.likeness import digest

MOST_IMAGES = 2000  # reduced copies, of about 100 kB each


class Inbox:
    def __init__(self, path: Path, most: int = MOST_IMAGES) -> None:
        self.path, self.most = path, most
        path.touch(0o600)
        with self._open() as database:
            database.execute(
                """CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY AUTOINCREMENT,
                digest BLOB NOT NULL UNIQUE, name TEXT NOT NULL, file BLOB NOT NULL)"""
            )

    def put(self, image: Found) -> int:
        """Returns its id. When the inbox is full, the oldest image goes."""
        pixels = decode(image)
        row = [digest(pixels), as_text(image.path or "")[-MAX_LENGTH:], encode(pixels)]
        with self._open() as database:
            database.execute("INSERT OR IGNORE INTO items VALUES (NULL, ?, ?, ?)", row)
            database.execute(
                """DELETE FROM items WHERE id IN
                (SELECT id FROM items ORDER BY id DESC LIMIT -1 OFFSET ?)""",
                [self.most],
            )
            return database.execute("SELECT id FROM items WHERE digest = ?", row[:1]).fetchone()[0]

    def ids(self) -> list[int]:
        with self._open() as database:
            return [row[0] for row in database.execute("SELECT id FROM items ORDER BY id")]

    def images(self, ids: Iterable[int]) -> dict[int, Found]:
        """Those that are still there."""
        query = "SELECT id, file, name FROM items WHERE id = ?"
        with self._open() as database:
            rows = (row for number in ids for row in database.execute(query, [number]))
            return {number: Found(file, name=name) for number, file, name in rows}

    def drop(self, ids: Iterable[int]) -> int:
        with self._open() as database:
            return database.executemany(
                "DELETE FROM items WHERE id = ?", [[n] for n in ids]
            ).rowcount

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute("PRAGMA secure_delete = ON")
                yield database
        except sqlite3.Error as error:
            raise StorageError(f"the inbox {self.path.name} cannot be used: {error}") from error
