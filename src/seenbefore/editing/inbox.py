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
from seenbefore.store import catalogue, history
from seenbefore.store.connection import file_uri
from seenbefore.store.database import reading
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
_DROP_EMPTY_DISMISSALS = """DELETE FROM dismissals WHERE id NOT IN (SELECT dismissal FROM set_aside
    WHERE dismissal UNION SELECT dismissal FROM dismissed_findings WHERE dismissal)"""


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
            new = database.execute(
                "INSERT OR IGNORE INTO items VALUES (NULL, ?, ?, ?)", row
            ).rowcount
            (own,) = database.execute("SELECT id FROM items WHERE digest = ?", row[:1]).fetchone()
            if database.execute("DELETE FROM set_aside WHERE item = ?", [own]).rowcount:
                database.execute(_DROP_EMPTY_DISMISSALS)
            oldest = f"SELECT min(id) FROM ({_WAITING} ORDER BY id DESC LIMIT -1 OFFSET ?)"
            if new:  # only one goes, also where an undo has overfilled it
                database.execute(f"DELETE FROM items WHERE id IN ({oldest})", [self.most])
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

    def settle(self, gallery: Path) -> None:
        """Catch up with the gallery's history, whoever changed it. The images of a change that was
        taken back wait again, and those of one that has become final are erased."""
        query = "SELECT id, digest, change FROM items JOIN set_aside ON item = id WHERE change"
        with self._open() as database:  # first, so that the gallery has each of these changes
            assigned = database.execute(query).fetchall()
        with reading(gallery) as stored:
            changes = history.numbers(stored)
            ended = [row for row in assigned if row[2] not in changes]
            # Changes become final from the oldest on, and are taken back from the latest.
            final = [
                number
                for number, pixels, change in ended
                if not any(other < change for other in changes)
                and catalogue.has_image(stored, pixels)
            ]
        with self._open() as database:
            database.executemany("DELETE FROM items WHERE id = ?", [[each] for each in final])
            database.executemany(
                "DELETE FROM set_aside WHERE item = ? AND change = ?", [row[::2] for row in ended]
            )
            # An earlier copy of the gallery may have been restored.
            query = "UPDATE dismissals SET after_change = :last WHERE after_change > :last"
            database.execute(query, {"last": max(changes, default=0)})

    def dismiss(self, ids: Iterable[int], last_change: int | None, verb: str = "dismiss") -> int:
        """Counts those that were waiting. The gallery's `last_change` puts the two in order."""
        if waiting := sorted({*ids} & {*self.ids()}):
            with self._open() as database:
                what = f"{verb} {count(len(waiting), 'image')}"
                dismissal = _new_dismissal(database, what, last_change)
                query = "REPLACE INTO set_aside SELECT id, NULL, ? FROM items WHERE id = ?"
                database.executemany(query, [[dismissal, number] for number in waiting])
                older = "SELECT dismissal FROM set_aside WHERE dismissal ORDER BY 1 DESC"
                _make_final(database, older, max(self.most, len(waiting)))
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
            database.execute(_DROP_EMPTY_DISMISSALS)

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
    _make_final(database, "SELECT id FROM dismissals ORDER BY id DESC", history.KEPT_CHANGES - 1)
    row = [description, last_change or 0]
    return database.execute("INSERT INTO dismissals VALUES (NULL, ?, ?)", row).lastrowid or 0


def _make_final(database: sqlite3.Connection, dismissals: str, kept: int) -> None:
    """Those in the rows of that query after the first `kept`. Their images are erased."""
    for row in set(database.execute(f"{dismissals} LIMIT -1 OFFSET ?", [kept])):
        own = "SELECT item FROM set_aside WHERE dismissal = ?"
        database.execute(f"DELETE FROM items WHERE id IN ({own})", row)
        database.execute("DELETE FROM dismissals WHERE id = ?", row)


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
