"""Boxes by their image's path, in a temporary database, so that memory does not grow with them."""

import json
import os
import sqlite3
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from seenbefore.errors import SeenBeforeError
from seenbefore.files import seen_from
from seenbefore.inputs.box_formats import read_boxes
from seenbefore.inputs.box_formats.marked import Failure, Marked

LEAST_CONFIDENCE = 0.2  # MegaDetector's advice; detectors list far less likely boxes too


class Listed(NamedTuple):
    boxes: list[Marked]
    failure: str | None


class BoxIndex:
    """An image's key is its path from the name up, so that paths with one tail lie together."""

    def __init__(self, path: Path, folder: Path, least_confidence: float | None) -> None:
        """Names in the file count from the `folder`."""
        self.folder = folder = Path(os.path.abspath(folder))
        self._database = database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, database.close)
        last_name, last_key = "", b""

        def keep(name: str, entry: Marked | Failure | None) -> None:
            nonlocal last_name, last_key
            name = name.replace("\\", "/")
            if name != last_name or not last_key:
                last_name, last_key = name, _key(os.path.join(folder, name))
                failure = entry.cause if isinstance(entry, Failure) else None
                row = last_key, not os.path.isabs(name), failure
                database.execute("INSERT OR IGNORE INTO images VALUES (?, ?, ?, NULL)", row)
            if isinstance(entry, Marked):
                box = (
                    last_key,
                    entry.label,
                    entry.confidence,
                    *entry.edges,
                    *(entry.frame or (0, 0)),
                )
                database.execute("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", box)

        try:
            database.executescript("""
                CREATE TABLE images (key PRIMARY KEY, relative, failure, taken_by) WITHOUT ROWID;
                CREATE TABLE boxes (image, label, confidence, x1, y1, x2, y2, width, height);
            """)
            self.summary = summary = read_boxes(path, keep)
            wishes = least_confidence, summary.least_confidence, LEAST_CONFIDENCE
            least = next(each for each in wishes if each is not None) * summary.full_confidence
            database.execute("DELETE FROM boxes WHERE confidence < ?", [least])
            if summary.kinds:  # MegaDetector's format counts any other category as no detection
                unnamed = "DELETE FROM boxes WHERE label NOT IN (SELECT value FROM json_each(?))"
                database.execute(unnamed, [json.dumps(list(summary.kinds))])
            database.execute("CREATE INDEX boxes_by_image ON boxes (image)")
        except sqlite3.OperationalError as error:
            raise SeenBeforeError(f"{path} needs room in the temporary folder: {error}") from error

    def labels(self, most: int) -> set[str]:
        query = "SELECT DISTINCT label FROM boxes WHERE label IS NOT NULL LIMIT ?"
        return {label for (label,) in self._database.execute(query, [most])}

    def paths(self) -> Iterator[Path]:
        """Of all the images that it lists."""
        return (_path(key) for (key,) in self._database.execute("SELECT key FROM images"))

    def has(self, path: Path, relative: bool = False) -> bool:
        query = "SELECT 1 FROM images WHERE key = ? AND relative >= ?"
        return bool(self._database.execute(query, [_key(path), relative]).fetchone())

    def with_tail(self, path: Path, least: int) -> list[Path]:
        """Up to two that share the longest end with `path`, of at least so many parts."""
        parts, found = _key(path).split(b"/")[:-1], list[Path]()
        for length in range(least, len(parts)):
            tail = b"/".join(parts[:length])
            query = "SELECT key FROM images WHERE key >= ? AND key < ? LIMIT 2"
            rows = self._database.execute(query, [tail + b"/", tail + b"0"]).fetchall()
            found = [_path(key) for (key,) in rows] or found
            if len(rows) < 2:
                break
        return found

    def name(self, path: Path) -> str:
        """Much as the file has it."""
        return str(seen_from(self.folder, path))

    def take(self, path: Path, image: Path) -> Path:
        """Notes that the `image` has the boxes of `path`, and gives the first image that had."""
        key = _key(path)
        query = "UPDATE images SET taken_by = ? WHERE key = ? AND taken_by IS NULL"
        self._database.execute(query, [os.fsencode(image), key])
        query = "SELECT taken_by FROM images WHERE key = ?"
        return Path(os.fsdecode(self._database.execute(query, [key]).fetchone()[0]))

    def listed(self, path: Path) -> Listed:
        run, key = self._database.execute, [_key(path)]
        query = "SELECT label, confidence, width, height, x1, y1, x2, y2 FROM boxes WHERE image = ?"
        boxes = [
            Marked(tuple(edges), label, confidence, (width, height) if width else None)
            for label, confidence, width, height, *edges in run(f"{query} ORDER BY rowid", key)
        ]
        return Listed(boxes, run("SELECT failure FROM images WHERE key = ?", key).fetchone()[0])

    def taken_empty(self) -> Iterator[Path]:
        query = """SELECT taken_by FROM images WHERE taken_by NOT NULL AND failure IS NULL
            AND NOT EXISTS (SELECT 1 FROM boxes WHERE image = key) ORDER BY taken_by"""
        return (Path(os.fsdecode(image)) for (image,) in self._database.execute(query))

    @property
    def untaken(self) -> int:
        """How many images with boxes nobody has asked for."""
        query = """SELECT count(*) FROM images WHERE taken_by IS NULL
            AND EXISTS (SELECT 1 FROM boxes WHERE image = key)"""
        return self._database.execute(query).fetchone()[0]


def _key(path: Path | str) -> bytes:
    """One for all spellings of an absolute path."""
    parts = os.path.normcase(os.path.normpath(path)).split(os.sep)
    return os.fsencode("/".join(reversed(parts)) + "/")


def _path(key: bytes) -> Path:
    return Path(os.sep.join(reversed(os.fsdecode(key).split("/")[:-1])))
