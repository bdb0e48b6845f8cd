"""Match the boxes in a file to images."""

import os
import sqlite3
import weakref
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from seenbefore.errors import ImageError, SeenBeforeError
from seenbefore.inputs.box_formats import Marked, read_boxes
from seenbefore.inputs.items import Item


class Boxes:
    """They are kept in a temporary database, so memory does not grow with their number."""

    def __init__(self, path: Path, classes: Collection[str] = ()) -> None:
        self.path, self._folder = path, os.path.join(os.path.abspath(path.parent), "")
        self.boxless = 0  # images that `cut` passed over
        self._database = database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, database.close)
        labels: set[str] = set()

        def keep(name: str, marked: Marked) -> None:
            if marked.label is not None and len(labels) < 2:
                labels.add(marked.label)
            name = name.replace("\\", "/")
            row = self._key(name), os.path.isabs(name), marked.label, marked.subject, *marked.edges
            database.execute("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)", row)

        try:
            database.execute(
                "CREATE TABLE boxes (image, absolute, label, subject, x1, y1, x2, y2, matched)"
            )
            read_boxes(path, keep)
            database.execute("CREATE INDEX boxes_by_image ON boxes (image)")
        except sqlite3.OperationalError as error:
            raise SeenBeforeError(f"{path} needs room in the temporary folder: {error}") from error
        # A lone label, such as "animal", says only what was looked for, unless it is a known class.
        self.has_classes = len(labels) > 1 or any(label in classes for label in labels)

    def images(self) -> Iterator[Path]:
        """Those that the file names, counted from its own folder."""
        for (key,) in self._database.execute("SELECT DISTINCT image FROM boxes"):
            yield self.path.parent / os.fsdecode(key)

    def of(self, image: Path, trail: tuple[str, ...] | None = None) -> list[Marked]:
        """Names in the file are taken from its own folder, or else from the folder that the user
        named, from which `trail` leads to the image."""
        places = [(os.path.abspath(image), True)]
        places += [] if trail is None else [(os.path.join(*trail, image.name), False)]
        for name, may_be_absolute in places:
            where, values = "image = ? AND absolute <= ?", [self._key(name), may_be_absolute]
            query = f"SELECT x1, y1, x2, y2, label, subject FROM boxes WHERE {where} ORDER BY rowid"
            if rows := self._database.execute(query, values).fetchall():
                self._database.execute(f"UPDATE boxes SET matched = 1 WHERE {where}", values)
                return [Marked(row[:4], row[4], bool(row[5])) for row in rows]
        return []

    @property
    def unmatched(self) -> int:
        """How many images with boxes nobody has asked for."""
        query = "SELECT count(DISTINCT image) FROM boxes WHERE NOT matched"
        return self._database.execute(query).fetchone()[0]

    def cut(self, images: Iterable[Item], subjects_only: bool) -> Iterator[Item]:
        """Each box of each image. If the file names classes, a box without one is labelled ""."""
        matched = False
        for image in images:
            if not isinstance(file := image.content, Path):
                raise SeenBeforeError("boxes are matched to files; crop images in memory yourself")
            listed = self.of(file, image.folders)
            matched |= bool(listed)
            listed = [marked for marked in listed if marked.subject or not subjects_only]
            self.boxless += not listed
            for marked in listed:
                label = (marked.label or "") if self.has_classes else None
                try:
                    yield replace(image, box=marked.in_fractions(file), label=label)
                except ImageError:
                    yield replace(image, label=label)  # decoding it reports the cause
        if self.boxless and not matched:
            first = next((f"; its first is {name}" for name in self.images()), "")
            raise SeenBeforeError(f"{self.path} has no box for any of these images{first}")

    def _key(self, name: str) -> bytes:
        """One for all spellings of a path; relative to the file's folder if it lies below that."""
        place = os.path.normcase(os.path.normpath(os.path.join(self._folder, name)))
        return os.fsencode(place.removeprefix(os.path.normcase(self._folder)))
