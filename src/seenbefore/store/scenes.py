"""The boxed scenes that a gallery keeps. What was learnt from a scene goes when the scene does."""

from collections.abc import Collection, Iterable
from sqlite3 import Connection

import numpy as np

from seenbefore import priors
from seenbefore.detection.geometry import iou
from seenbefore.images.scenes import Scene
from seenbefore.store import state
from seenbefore.store.checksums import check_count, checked, intact


def ids(database: Connection, boxed: bool = False) -> list[int]:
    """Of all, or of those that have a box."""
    query = f"SELECT id FROM scenes {'WHERE length(boxes)' * boxed} ORDER BY id"
    return [row[0] for row in database.execute(query)]


def read(database: Connection, wanted: Iterable[int]) -> list[Scene]:
    check_count(database, "scenes", len(ids(database)))
    query = f"SELECT digest, file, boxes, {intact('scenes')} FROM scenes WHERE id = ?"
    return [
        Scene(origin, file, _loaded(own))
        for number in wanted
        for origin, file, own in checked(database.execute(query, [number]), "scenes")
    ]


def boxes(database: Connection) -> dict[int, list]:
    """Each scene's."""
    rows = database.execute("SELECT id, boxes FROM scenes")
    return {number: _loaded(own).tolist() for number, own in rows}


def put(database: Connection, scene: Scene, whole: bool) -> bool:
    """True if it is new. If not, boxes that are said to be `whole` replace the earlier ones, and
    others join them."""
    row = database.execute("SELECT id FROM scenes WHERE digest = ?", [scene.origin]).fetchone()
    if not row:
        values = [scene.origin, _dumped(scene.boxes), scene.file]
        database.execute("INSERT INTO scenes VALUES (NULL, ?, ?, ?)", values)
        return True
    (earlier,) = read(database, row)
    others = [b for b in earlier.boxes if not (iou(b, scene.boxes) > priors.SAME_SUBJECT).any()]
    put_boxes(database, row[0], scene.boxes if whole else np.vstack([scene.boxes, *others]))
    return False


def put_boxes(database: Connection, scene: int, own: np.ndarray | list) -> None:
    query = (
        f"UPDATE scenes SET boxes = :own WHERE id = :id AND boxes != :own AND {intact('scenes')}"
    )
    if database.execute(query, {"own": _dumped(own), "id": scene}).rowcount:
        state.put_finder(database, None)


def put_origin(database: Connection, example: int, origin: bytes | None) -> None:
    database.execute("INSERT OR IGNORE INTO origins VALUES (NULL, ?, ?)", [example, origin])


def has_example(database: Connection, scene: Scene) -> bool:
    query = "SELECT 1 FROM origins WHERE digest = ?"
    return bool(database.execute(query, [scene.origin]).fetchone())


def showing(database: Connection, examples: Iterable[int]) -> set[int]:
    """The scenes that any of those examples came from."""
    query = "SELECT scenes.id FROM origins JOIN scenes USING (digest) WHERE example_id = ?"
    return {row[0] for each in examples for row in database.execute(query, [each])}


def delete(database: Connection, unwanted: Collection[int]) -> None:
    if unwanted:
        database.executemany("DELETE FROM scenes WHERE id = ?", [[each] for each in unwanted])
        state.put_finder(database, None)


def _dumped(own: np.ndarray | list) -> bytes:
    return np.unique(np.reshape(own, (-1, 4)), axis=0).astype("<f8").tobytes()


def _loaded(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, "<f8").reshape(-1, 4)
