"""Images that wait for a person, in a file of their own: a gallery never keeps queries.

One that was assigned or dismissed is only set aside, for as long as that can be taken back.
"""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from seenbefore.editing.dismissals import Dismissals, drop_empty
from seenbefore.editing.inbox_file import WAITING, opened
from seenbefore.encoders.embedding_cache import EmbeddingCache
from seenbefore.errors import ImageError
from seenbefore.images.decode import REDUCED_SIDE, THUMBNAIL_SIDE, decode, thumbnail
from seenbefore.images.duplicates import digest, fingerprint, miniature, same_pictures
from seenbefore.images.reduced import ReducedCopy
from seenbefore.inputs.items import Item
from seenbefore.names import MAX_LENGTH, as_text
from seenbefore.parallel import ordered_map
from seenbefore.store import catalogue, history
from seenbefore.store.database import reading

Row = tuple[int, bytes, str, bytes]  # of `items`
MOST_IMAGES = 2000  # reduced copies, of about 100 kB each


class Inbox:
    def __init__(self, path: Path, most: int = MOST_IMAGES) -> None:
        self.path, self.most = path, most
        self.dismissals = Dismissals(path, most)

    @cached_property
    def cache(self) -> EmbeddingCache:
        """In memory, so that looking through the inbox again is quick."""
        return EmbeddingCache(None, most=2 * self.most)

    def put(self, image: Item) -> int:
        """Returns its id. When the inbox is full, the oldest image goes. Raises ImageError."""
        if isinstance(copy := image.reduced(), ImageError):
            raise copy
        row = [copy.digest, as_text(image.path or "")[-MAX_LENGTH:], copy.file]
        with opened(self.path) as database:
            added = database.execute("INSERT OR IGNORE INTO items VALUES (NULL, ?, ?, ?)", row)
            (own,) = database.execute("SELECT id FROM items WHERE digest = ?", row[:1]).fetchone()
            if database.execute("DELETE FROM set_aside WHERE item = ?", [own]).rowcount:
                drop_empty(database)
            oldest = f"SELECT min(id) FROM ({WAITING} ORDER BY id DESC LIMIT -1 OFFSET ?)"
            if added.rowcount:  # only one goes, also where an undo has overfilled it
                database.execute(f"DELETE FROM items WHERE id IN ({oldest})", [self.most])
            return own

    def ids(self) -> list[int]:
        """Of the images that wait."""
        with opened(self.path) as database:
            return [row[0] for row in database.execute(f"{WAITING} ORDER BY id")]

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
        with opened(self.path) as database:
            query = "REPLACE INTO set_aside SELECT id, ?, NULL FROM items WHERE id = ?"
            database.executemany(query, [[change, number] for number in ids])

    def settle(self, gallery: Path) -> None:
        """Catch up with the gallery's history, whoever changed it. The images of a change that was
        taken back wait again, and those of one that has become final are erased."""
        query = "SELECT id, digest, change FROM items JOIN set_aside ON item = id WHERE change"
        with opened(self.path) as database:  # first, so that the gallery has each of these changes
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
        with opened(self.path) as database:
            database.executemany("DELETE FROM items WHERE id = ?", [[each] for each in final])
            database.executemany(
                "DELETE FROM set_aside WHERE item = ? AND change = ?", [row[::2] for row in ended]
            )
            # An earlier copy of the gallery may have been restored.
            query = "UPDATE dismissals SET after_change = :last WHERE after_change > :last"
            database.execute(query, {"last": max(changes, default=0)})

    def erase(self, ids: Iterable[int]) -> None:
        """For good."""
        with opened(self.path) as database:
            database.executemany("DELETE FROM items WHERE id = ?", [[number] for number in ids])
            drop_empty(database)

    def copies_of(self, files: Iterable[bytes]) -> list[int]:
        """The ids of all images, set aside too, that show the same picture as one of these."""
        if not self.path.exists():
            return []
        with opened(self.path) as database:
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
        with opened(self.path) as database:
            return [row for each in dict.fromkeys(ids) for row in database.execute(query, [each])]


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
