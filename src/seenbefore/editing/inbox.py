"""Images that wait for a person, in a file of their own: a gallery never keeps queries."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.errors import ImageError, StorageError
from seenbefore.images.decode import encode, thumbnail
from seenbefore.images.duplicates import digest, miniature, same_pictures
from seenbefore.inputs.items import Item
from seenbefore.names import MAX_LENGTH, as_text
from seenbefore.parallel import ordered_map
from seenbefore.store.connection import file_uri

MOST_IMAGES = 2000  # reduced copies, of about 100 kB each


class Inbox:
    def __init__(self, path: Path, most: int = MOST_IMAGES) -> None:
        self.path, self.most = path, most

    @cached_property
    def cache(self) -> EmbeddingCache:
        """In memory, so that looking through the inbox again is quick."""
        return EmbeddingCache(None, most=2 * self.most)

    def put(self, image: Item) -> int:
        """Returns its id. When the inbox is full, the oldest image goes."""
        pixels = image.decode()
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

    def images(self, ids: Iterable[int]) -> dict[int, Item]:
        """Those that are still there."""
        query = "SELECT id, file, name FROM items WHERE id = ?"
        with self._open() as database:
            rows = (row for number in ids for row in database.execute(query, [number]))
            return {number: Item(file, name=name) for number, file, name in rows}

    def thumbnail(self, number: int) -> bytes | None:
        """A small JPEG, if the image is still there."""
        return next((thumbnail(item.decode()) for item in self.images([number]).values()), None)

    def drop(self, ids: Iterable[int]) -> int:
        with self._open() as database:
            return database.executemany(
                "DELETE FROM items WHERE id = ?", [[n] for n in ids]
            ).rowcount

    def copies_of(self, files: Iterable[bytes]) -> list[int]:
        """The ids of the images that show the same picture as one of these reduced copies."""
        waiting = self.images(self.ids()) if self.path.exists() else {}
        made = zip(waiting, ordered_map(_miniature, waiting.values()), strict=True)
        if not (readable := {number: each for number, each in made if each is not None}):
            return []
        ids, miniatures = list(readable), np.stack(list(readable.values()))
        return [
            ids[row]
            for erased in ordered_map(_miniature, map(Item, files))
            if erased is not None
            for row in same_pictures(erased, miniatures)
        ]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Makes the file if it is missing; it may be deleted at any time."""
        try:
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            address = f"{file_uri(self.path.absolute())}?mode=rw"
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
                database.execute("PRAGMA secure_delete = ON")
                database.execute(
                    """CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY AUTOINCREMENT,
                    digest BLOB NOT NULL UNIQUE, name TEXT NOT NULL, file BLOB NOT NULL)"""
                )
                yield database
        except (sqlite3.Error, UnicodeDecodeError, OSError) as error:
            cause = getattr(error, "strerror", error)
            raise StorageError(
                f"the inbox {self.path.name} cannot be used ({cause}); if it is damaged, delete it"
            ) from error


def _miniature(image: Item) -> np.ndarray | None:
    try:
        return miniature(image.decode())
    except ImageError:
        return None
