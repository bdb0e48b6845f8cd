"""The boxed scenes that a gallery keeps. What was learnt from a scene goes when the scene does."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from sqlite3 import Connection

import numpy as np

from seenbefore import priors
from seenbefore.detection.geometry import iou
from seenbefore.images.scenes import Scene
from seenbefore.store import state
from seenbefore.store.checksums import check_count, checked, intact

DIGEST_BYTES = 32


def ids(database: Connection, boxed: bool = False) -> list[int]:
    """Of all, or of those that have a box."""
    query = f"SELECT id FROM scenes {'WHERE length(boxes)' * boxed} ORDER BY id"
    return [row[0] for row in database.execute(query)]


def read(database: Connection, wanted: Iterable[int]) -> list[Scene]:
    check_count(database, "scenes", len(ids(database)))
    query = f"SELECT digest, file, boxes, crops, {intact('scenes')} FROM scenes WHERE id = ?"
    return [
        Scene(digest, file, np.frombuffer(boxes, "<f8").reshape(-1, 4), _digests(crops))
        for number in wanted
        for digest, file, boxes, crops in checked(database.execute(query, [number]), "scenes")
    ]


def put(database: Connection, scene: Scene, whole: bool) -> bool:
    """True if it is new. If not, boxes that are said to be `whole` replace the earlier ones, and
    others join them."""
    row = database.execute("SELECT id FROM scenes WHERE digest = ?", [scene.digest]).fetchone()
    if not row:
        values = [scene.digest, *_columns(scene), scene.file]
        database.execute("INSERT INTO scenes VALUES (NULL, ?, ?, ?, ?)", values)
        return True
    (earlier,) = read(database, row)
    others = [b for b in earlier.boxes if not (iou(b, scene.boxes) > priors.SAME_SUBJECT).any()]
    boxes = scene.boxes if whole else np.vstack([scene.boxes, *others])
    joined = replace(scene, boxes=boxes, crops=scene.crops | earlier.crops)
    if _columns(joined) != _columns(earlier):
        query = "UPDATE scenes SET boxes = ?, crops = ? WHERE id = ?"
        database.execute(query, [*_columns(joined), *row])
        state.put_finder(database, None)
    return False


def showing(database: Connection, examples: Collection[int]) -> list[int]:
    """The scenes that any of those examples was cut from."""
    query = "SELECT digest FROM examples WHERE id = ?"
    digests = {row[0] for each in examples for row in database.execute(query, [each])}
    rows = database.execute("SELECT id, crops FROM scenes").fetchall()
    return [number for number, crops in rows if digests & _digests(crops)]


def delete(database: Connection, unwanted: Collection[int]) -> None:
    if unwanted:
        database.executemany("DELETE FROM scenes WHERE id = ?", [[each] for each in unwanted])
        state.put_finder(database, None)


def _columns(scene: Scene) -> tuple[bytes, bytes]:
    return np.unique(scene.boxes, axis=0).astype("<f8").tobytes(), b"".join(sorted(scene.crops))


def _digests(joined: bytes) -> frozenset[bytes]:
    return frozenset(joined[n : n + DIGEST_BYTES] for n in range(0, len(joined), DIGEST_BYTES))
