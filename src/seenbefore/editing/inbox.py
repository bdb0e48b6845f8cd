"""Images that wait for a person, in a file of their own: a gallery never keeps queries.

One that was assigned or dismissed is only set aside, for as long as that can be taken back. So are
the audit's findings that were dismissed.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.errors import ImageError, SeenBeforeError, StorageError
from seenbefore.images.decode import REDUCED_SIDE, THUMBNAIL_SIDE, decode, thumbnail
from seenbefore.images.duplicates import digest, fingerprint, miniature, same_pictures
from seenbefore.images.reduced import ReducedCopy
from seenbefore.inputs.items import Item
from seenbefore.names import MAX_LENGTH, as_text
from seenbefore.parallel import ordered_map
from seenbefore.results import Change, Finding
from seenbefore.store.connection import file_uri
from seenbefore.store.history import KEPT_CHANGES
from seenbefore.wording import count

Row = tuple[int, bytes, str, bytes]  # of `items`
MOST_IMAGES = 2000  # reduced copies, of about 100 kB each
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
_WAITING = "SELECT id FROM items WHERE id NOT IN (SELECT item FROM set_aside)"


class Inbox:
    def __init__(self, path: Path, most: int = MOST_IMAGES) -> None:
        self.path, self.most = path, most

    @cached_property
    def cache(self) -> EmbeddingCache:
        """In memory, so that looking through the inbox again is quick."""
        return EmbeddingCache(None, most=2 * self.most)

    def put(self, image: Item) -> int:
        """Returns its id. When the inbox is full, the oldest image goes. Raises ImageError."""
        if isinstance(copy := image.reduced(), ImageError):
            raise copy
        row = [copy.digest, as_text(image.path or "")[-MAX_LENGTH:], copy.file]
        with self._open() as database:
            database.execute("INSERT OR IGNORE INTO items VALUES (NULL, ?, ?, ?)", row)
            (own,) = database.execute("SELECT id FROM items WHERE digest = ?", row[:1]).fetchone()
            database.execute("DELETE FROM set_aside WHERE item = ?", [own])
            oldest = f"{_WAITING} AND id != ? ORDER BY id DESC LIMIT -1 OFFSET ?"
            database.execute(f"DELETE FROM items WHERE id IN ({oldest})", [own, self.most - 1])
            return own

    def ids(self) -> list[int]:
        """Of the images that wait."""
        with self._open() as database:
            return [row[0] for row in database.execute(f"{_WAITING} ORDER BY id")]

    def images(self, ids: Iterable[int]) -> dict[int, Item]:
        """Those that still wait."""
        return {number: Item(file, name=name) for number, _, name, file in self._rows(ids)}

    def as_examples(self, ids: Iterable[int]) -> dict[int, Item]:
        """As `images`, with their originals' digests, by which a gallery knows those again."""
        rows = self._rows(ids)
        return dict(zip((row[0] for row in rows), ordered_map(_as_example, rows), strict=True))

    def thumbnail(self, number: int, large: bool = False) -> bytes | None:
        """A JPEG, if the image still waits."""
        side = REDUCED_SIDE if large else THUMBNAIL_SIDE
        return next((thumbnail(i.decode(), side) for i in self.images([number]).values()), None)

    def set_aside(self, ids: Iterable[int], change: int) -> None:
        """That change of the gallery has made them examples."""
        with self._open() as database:
            query = "REPLACE INTO set_aside SELECT id, ?, NULL FROM items WHERE id = ?"
            database.executemany(query, [[change, number] for number in ids])
            older = "SELECT DISTINCT change FROM set_aside ORDER BY 1 DESC LIMIT -1 OFFSET ?"
            _erase_set_aside(database, f"change IN ({older})", KEPT_CHANGES)

    def give_back(self, change: int) -> None:
        """That change of the gallery was taken back."""
        if self.path.exists():
            with self._open() as database:
                database.execute("DELETE FROM set_aside WHERE change = ?", [change])

    def dismiss(self, ids: Iterable[int], last_change: int | None) -> int:
        """Counts those that were waiting. The gallery's `last_change` puts the two in order."""
        if waiting := sorted({*ids} & {*self.ids()}):
            with self._open() as database:
                what = f"dismiss {count(len(waiting), 'image')}"
                dismissal = _new_dismissal(database, what, last_change)
                query = "REPLACE INTO set_aside SELECT id, NULL, ? FROM items WHERE id = ?"
                database.executemany(query, [[dismissal, number] for number in waiting])
        return len(waiting)

    def dismiss_finding(self, kind: str, examples: list[int], last_change: int | None) -> None:
        with self._open() as database:
            row = [_key(kind, examples), _new_dismissal(database, "dismiss a finding", last_change)]
            database.execute("REPLACE INTO dismissed_findings VALUES (?, ?)", row)

    def sifted(self, findings: list[Finding], dismissed: bool) -> list[Finding]:
        """Those that were dismissed, or the others."""
        with self._open() as database:
            keys = {row[0] for row in database.execute("SELECT finding FROM dismissed_findings")}
        return [each for each in findings if (_key(each.kind, each.examples) in keys) == dismissed]

    def dismissal_since(self, change: int | None) -> Change | None:
        """The last one, unless that change of the gallery came later."""
        query = "SELECT id, description FROM dismissals WHERE after_change >= ? ORDER BY id DESC"
        with self._open() as database:
            row = database.execute(query, [change or 0]).fetchone()
        return row and Change(*row)

    def undo(self, dismissal: int) -> str:
        """Take it back, and say what it was."""
        with self._open() as database:
            database.execute("DELETE FROM dismissed_findings WHERE dismissal = ?", [dismissal])
            query = "SELECT description FROM dismissals WHERE id = ?"
            if not (row := database.execute(query, [dismissal]).fetchone()):
                raise SeenBeforeError("that dismissal can no longer be taken back")
            database.execute("DELETE FROM dismissals WHERE id = ?", [dismissal])
        return row[0]

    def dismissed(self) -> list[int]:
        """The ids of the images that an undo could bring back."""
        with self._open() as database:
            return [
                row[0] for row in database.execute("SELECT item FROM set_aside WHERE dismissal")
            ]

    def erase(self, ids: Iterable[int]) -> None:
        """For good."""
        with self._open() as database:
            database.executemany("DELETE FROM items WHERE id = ?", [[number] for number in ids])
            database.execute(
                """DELETE FROM dismissals WHERE id NOT IN (SELECT dismissal FROM set_aside WHERE
                dismissal UNION SELECT dismissal FROM dismissed_findings WHERE dismissal)"""
            )

    def copies_of(self, files: Iterable[bytes]) -> list[int]:
        """The ids of all images, set aside too, that show the same picture as one of these."""
        if not self.path.exists():
            return []
        with self._open() as database:
            rows = database.execute("SELECT id, file FROM items")
            made = ordered_map(lambda row: (row[0], _miniature(row[1])), rows)
            if not (readable := {number: each for number, each in made if each is not None}):
                return []
        ids, miniatures = list(readable), np.stack(list(readable.values()))
        return [
            ids[row]
            for erased in ordered_map(_miniature, files)
            if erased is not None
            for row in same_pictures(erased, miniatures)
        ]

    def _rows(self, ids: Iterable[int]) -> list[Row]:
        query = "SELECT * FROM items WHERE id = ? AND id NOT IN (SELECT item FROM set_aside)"
        with self._open() as database:
            return [row for each in dict.fromkeys(ids) for row in database.execute(query, [each])]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Makes the file if it is missing; it may be deleted at any time."""
        try:
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            address = f"{file_uri(self.path.absolute())}?mode=rw"
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
                database.execute("PRAGMA secure_delete = ON")
                database.execute("PRAGMA foreign_keys = ON")
                for table in TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                yield database
        except (sqlite3.Error, UnicodeDecodeError, OSError) as error:
            cause = getattr(error, "strerror", error)
            raise StorageError(
                f"the inbox {self.path.name} cannot be used ({cause}); if it is damaged, delete it"
            ) from error


def _new_dismissal(database: sqlite3.Connection, description: str, last_change: int | None) -> int:
    """The oldest becomes final, and its images are erased."""
    older = "SELECT id FROM dismissals ORDER BY id DESC LIMIT -1 OFFSET ?"
    _erase_set_aside(database, f"dismissal IN ({older})", KEPT_CHANGES - 1)
    database.execute(f"DELETE FROM dismissals WHERE id IN ({older})", [KEPT_CHANGES - 1])
    row = [description, last_change or 0]
    return database.execute("INSERT INTO dismissals VALUES (NULL, ?, ?)", row).lastrowid or 0


def _erase_set_aside(database: sqlite3.Connection, condition: str, value: int) -> None:
    chosen = f"SELECT item FROM set_aside WHERE {condition}"
    database.execute(f"DELETE FROM items WHERE id IN ({chosen})", [value])


def _key(kind: str, examples: list[int]) -> str:
    """Of a finding. It outlives a rename."""
    return f"{kind} {sorted(examples)}"


def _as_example(row: Row) -> Item:
    _, original, name, file = row
    try:
        pixels = decode(file)
    except ImageError as error:
        return Item(error, name=name)
    return Item(ReducedCopy(original, digest(pixels), fingerprint(pixels), file), name=name)


def _miniature(file: bytes) -> np.ndarray | None:
    try:
        return miniature(decode(file))
    except ImageError:
        return None
