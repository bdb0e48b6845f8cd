"""A large gallery's class centres. Triggers drop those of a class whose examples change."""

from sqlite3 import Connection

import numpy as np

from seenbefore.scoring.centroids import centroids_of
from seenbefore.store import catalogue
from seenbefore.store.checksums import check_count, checked, intact


def fill(database: Connection) -> None:
    missing = """SELECT id FROM classes WHERE id NOT IN (SELECT class_id FROM centres)
        AND EXISTS (SELECT 1 FROM examples WHERE class_id = classes.id)"""
    for (label,) in database.execute(missing).fetchall():
        centres = centroids_of(
            catalogue.embedded(database, [label], patches=False, copies=False).vectors
        )
        rows = [[label, centre.astype("<f2").tobytes()] for centre in centres]
        database.executemany("INSERT INTO centres VALUES (?, ?)", rows)


def read(database: Connection) -> tuple[np.ndarray, np.ndarray]:
    """Each centre's class, and the centres in float16."""
    query = f"SELECT class_id, vector, {intact('centres')} FROM centres"
    rows = list(checked(database.execute(query), "centres"))
    check_count(database, "centres", len(rows))
    owners, blobs = zip(*rows, strict=True)
    return np.array(owners), np.frombuffer(b"".join(blobs), "<f2").reshape(len(owners), -1)
